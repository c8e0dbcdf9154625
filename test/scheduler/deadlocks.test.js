// A deadlock is reported when there is one, and only then.

import assert from 'node:assert/strict';
import { findWorkerCycle } from '#src/scheduler/index.js';
import { times } from '../support/lists.js';
import { Shell } from './shell.js';

const MB = 2 ** 20;
const HALF = { cpus: 1, memory: 100 * MB };

/** A 200 MB node, and a way to submit 100 MB parents that each await a 100 MB child. */
function family() {
  const shell = new Shell({ cpus: 2, memory: 200 * MB });
  const [parents, children] = [shell.demand(HALF), shell.demand(HALF, { depth: 1 })];
  const parent = () =>
    shell.submit(parents, function* () {
      yield 100;
      yield [shell.submit(children, 1)];
    });
  return { shell, parent, children };
}

describe('deadlock detection', () => {
  it('names the holders and waiters when two 100 MB parents each await a 100 MB child', () => {
    const { shell, parent, children } = family();
    const calls = times(3, parent);
    shell.run(1000);
    const workers = calls
      .slice(0, 2)
      .map((call) => shell.workerOf(call).id)
      .sort();
    const { holders, waiters, ...rest } = shell.deadlock();
    assert.deepEqual(rest, {
      subject: { demand: children.id },
      waitingFor: '100 MB of memory (0 B free of 200 MB)',
    });
    assert.deepEqual([holders.sort(), waiters.sort()], [workers, workers]);
  });

  it('reports none while a worker is slow to start', () => {
    const { shell, parent } = family();
    const call = parent();
    shell.run(70);
    shell.start = () => ({ ms: 20_000, fails: false });
    const urgent = shell.submit(shell.demand(HALF, { workerKey: 'slow', priority: 1 }), 1);
    shell.afterPlan = () => assert.equal(shell.deadlock(), undefined);
    shell.run(10_000);
    assert.equal(call.outcome, undefined);
    shell.run(20_000);
    assert.deepEqual([urgent.outcome, call.outcome], ['done', 'done']);
  });

  for (const [what, hold] of [
    ['a task at work', (shell) => shell.submit(shell.demand(HALF), 1e6)],
    [
      'a task that something else may wake',
      (shell) => shell.submit(shell.demand(HALF), () => [[shell.gate()]].values()),
    ],
    ['an actor', (shell) => shell.actor(HALF)],
    ['a placement group', (shell) => shell.addGroup([HALF])],
  ]) {
    it(`reports none while ${what} holds some of what is needed`, () => {
      const { shell, parent, children } = family();
      hold(shell);
      parent();
      shell.run(5000);
      assert.deepEqual([children.queue.length, shell.deadlock()], [1, undefined]);
    });
  }

  it('finds one while an endless stream also keeps the CPUs busy', () => {
    const { shell, parent, children } = family();
    times(2, parent);
    shell.run(300);
    shell.stream(shell.demand({ cpus: 1 }), 20);
    shell.run(1000);
    assert.deepEqual(shell.deadlock().subject, { demand: children.id });
  });

  it('follows a wait through a call that holds nothing, and spares those who only queue behind the cycle', () => {
    const shell = new Shell({ cpus: 4, licence: 1 });
    const awaiting = (demand, next) => shell.submit(demand, () => [[next()]].values());
    const [needed, behind] = [2, 5].map((depth) => shell.demand({ licence: 1 }, { depth }));
    const holder = awaiting(
      shell.demand({ licence: 1 }),
      () => (middle = awaiting(shell.demand({}, { depth: 1 }), () => shell.submit(needed, 1))),
    );
    let middle;
    shell.run(500);
    awaiting(shell.demand({}, { depth: 4 }), () => shell.submit(behind, 1));
    shell.run(500);
    const { subject, holders, waiters } = shell.deadlock();
    assert.deepEqual(
      [subject, holders, waiters],
      [{ demand: needed.id }, [shell.workerOf(holder).id], [shell.workerOf(middle).id]],
    );
  });

  it('finds a task that awaits a group, or a call placed in it, which needs what the task holds', () => {
    const shell = new Shell({ cpus: 2, licence: 1 });
    const holder = shell.submit(shell.demand({ licence: 1 }), () => [[shell.gate()]].values());
    shell.run(100);
    const group = shell.addGroup([{ licence: 1 }]).id;
    const { demand } = shell.submit(shell.demand({ licence: 1 }, { depth: 1, placement: { group } }), 1);
    shell.run(100);
    const worker = shell.workerOf(holder).id;
    for (const awaited of [{ group }, { demand: demand.id }]) {
      const { subject, waiters } = shell.scheduler.deadlock([{ worker, on: [awaited] }]);
      assert.deepEqual([subject, waiters], [{ group }, [worker]]);
    }
  });
});

describe('a cycle of workers', () => {
  const awaits = (worker, ...others) => ({ worker, on: others.map((other) => ({ worker: other })) });

  it('holds those that await each other or themselves, and not those that only wait behind them', () => {
    assert.deepEqual(findWorkerCycle([awaits(1, 2), awaits(2, 1), awaits(3, 1), awaits(4, 4)]), [1, 2, 4]);
  });

  it('is none if one of them also awaits a worker that is not stuck, or a queued task', () => {
    assert.deepEqual(findWorkerCycle([awaits(1, 2), awaits(2, 1, 3)]), []);
    assert.deepEqual(findWorkerCycle([awaits(1, 2), { worker: 2, on: [{ worker: 1 }, { demand: 7 }] }]), []);
  });
});
