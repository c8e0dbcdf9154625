// A scheduler with 200 idle actors and a long queue, driven with no bookkeeping that would itself grow with the queue.

import { createScheduler } from '#src/scheduler/index.js';

/** What the nth waiter asks for. */
export const CROWDS = {
  'equal actors': () => ({ kind: 'actor', resources: { cpus: 1 } }),
  'actors of different sizes': (n) => ({ kind: 'actor', resources: { memory: 4e8 + n } }),
  'classes of different sizes': (n) => ({ resources: { cpus: 1, memory: 1e6 + n } }),
  'classes of different priorities': (n) => ({ resources: { cpus: 1 }, priority: -n }),
};

/** Returns a step, which ends the oldest lease, adds one more waiter and plans until the lease has a successor. */
export function crowd(shapeOf, waiting) {
  const scheduler = createScheduler({ total: { cpus: 2, memory: 1e9 }, gpuIds: [], spareKey: 'key' });
  const kinds = [];
  const grants = [];
  let nowMs = 0;
  const add = (shape) => {
    const demand = { id: kinds.length, kind: 'tasks', priority: 0, depth: 0, workerKey: 'key', ...shape };
    kinds.push(demand.kind);
    scheduler.apply({ type: 'demandAdded', demand });
    scheduler.apply({ type: 'backlog', demand: demand.id, waiting: 1, hasConsumers: false });
  };
  const settle = () => {
    for (let instructions; (instructions = scheduler.plan(nowMs).instructions).length > 0;) {
      for (const instruction of instructions) {
        if (instruction.type === 'spawn')
          scheduler.apply({ type: 'workerReady', worker: instruction.worker });
        if (instruction.type === 'grant') grants.push(instruction);
      }
    }
  };
  while (kinds.length < 200) add({ kind: 'actor', resources: { memory: 1000 } });
  settle();
  grants.length = 0;
  while (kinds.length < 200 + waiting) add(shapeOf(kinds.length));
  settle();
  return () => {
    const { worker, demand } = grants.shift();
    scheduler.apply({ type: kinds[demand] === 'actor' ? 'workerExited' : 'leaseReturned', worker });
    scheduler.apply({ type: 'demandRemoved', demand });
    add(shapeOf(kinds.length));
    nowMs++;
    settle();
    return demand - 200;
  };
}
