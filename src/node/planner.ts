// The shell around the pure scheduler: tells it what the segment shows, and carries out what it decides.
import { TaskCancelledError } from '../common/errors.js';
import { clearTimeout, nowMs, setTimeout } from '../common/timers.js';
import type { ResourceTotals } from '../protocol/records.js';
import { createScheduler, type Event, type Instruction, type Scheduler } from '../scheduler/index.js';
import { Recall } from '../store/native.js';
import type { Group } from './group.js';
import type { Node } from './node.js';
import { TaskQueue } from './task-queue.js';
import type { Work } from './work.js';
import { workerKeyOf, type Worker } from './workers.js';

export const RESERVABLE_STORE_SHARE = 0.7;
/** A queue signals only once, so while it has a backlog it is looked at this often. */
const POLL_MS = 5;
const CONTENDED_POLL_MS = 10;

export class Planner {
  readonly scheduler: Scheduler;
  /** Something waits for resources. */
  isContended = false;
  isStopped = false;

  readonly #node: Node;
  readonly #followed = new Set<TaskQueue>();
  /** Workers whose leases include CPUs, which they may lend. */
  readonly #lenders = new Set<Worker>();
  readonly #recalled = new Set<Worker>();
  #isRequested = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(node: Node, warmJob: string | undefined) {
    const { resources, gpuIds } = node.config;
    const total = {
      ...resources,
      objectStoreMemory: Math.floor(resources.objectStoreMemory * RESERVABLE_STORE_SHARE),
    };
    this.#node = node;
    this.scheduler = createScheduler({ total, gpuIds, spareKey: warmJob && workerKeyOf({ job: warmJob }) });
  }

  apply(event: Event): void {
    this.scheduler.apply(event);
    this.request();
  }

  /** Plans once, after all that is happening now. */
  request(): void {
    if (this.#isRequested) return;
    this.#isRequested = true;
    queueMicrotask(() => this.#isRequested && this.plan());
  }

  follow(queue: TaskQueue): void {
    this.#followed.add(queue);
    this.request();
  }

  unfollow(queue: TaskQueue): void {
    this.#followed.delete(queue);
  }

  plan(): void {
    if (this.isStopped) return;
    this.#observe();
    this.#isRequested = false;
    const { instructions, contended, wakeAtMs = Infinity } = this.scheduler.plan(nowMs());
    if (contended !== this.isContended) {
      this.#node.native.setContended((this.isContended = contended));
      // A worker that began to lend just before did not say so.
      if (contended) this.request();
    }
    for (const instruction of instructions) this.#carryOut(instruction);

    const pollMs = this.#followed.size === 0 ? Infinity : contended ? CONTENDED_POLL_MS : POLL_MS;
    const delayMs = Math.min(wakeAtMs - nowMs(), pollMs);
    clearTimeout(this.#timer);
    if (delayMs < Infinity) this.#timer = setTimeout(() => this.plan(), Math.max(1, Math.ceil(delayMs)));
  }

  recall(worker: Worker, when: keyof typeof Recall): void {
    if (!(worker.work instanceof TaskQueue) || worker.ending) return;
    if (this.#node.native.recall(worker.slot!, Recall[when])) this.#leaseReturned(worker);
    else this.#recalled.add(worker);
  }

  /** The worker has exited. */
  forget(worker: Worker): void {
    this.#lenders.delete(worker);
    this.#recalled.delete(worker);
    this.apply({ type: 'workerExited', worker: worker.id });
  }

  /** A lease that only lingers counts as free. */
  available(): ResourceTotals {
    const { native, workers, config } = this.#node;
    this.plan();
    const isIdle = ({ work, slot }: Worker): boolean =>
      work instanceof TaskQueue && native.process(slot!).running === 0;
    const free = this.scheduler.available([...workers.all.values()].filter(isIdle).map(({ id }) => id));
    const { objectStoreMemory } = config.resources;
    const unreservable = objectStoreMemory - Math.floor(objectStoreMemory * RESERVABLE_STORE_SHARE);
    return { ...config.resources, ...free, objectStoreMemory: free.objectStoreMemory + unreservable };
  }

  stop(): void {
    this.isStopped = true;
  }

  #observe(): void {
    const { native } = this.#node;
    for (const worker of this.#recalled)
      if (!native.hasLease(worker.slot!) && !worker.ending) this.#leaseReturned(worker);
    for (const worker of this.#lenders) {
      const lending = native.isLending(worker.slot!);
      if (lending !== worker.isLending) this.scheduler.apply({ type: 'lending', worker: worker.id, lending });
      worker.isLending = lending;
    }
    for (const queue of this.#followed) if (!queue.refresh()) this.#followed.delete(queue);
  }

  #leaseReturned(worker: Worker): void {
    const queue = worker.work as TaskQueue;
    worker.work = undefined;
    this.#recalled.delete(worker);
    this.#lenders.delete(worker);
    this.apply({ type: 'leaseReturned', worker: worker.id });
    queue.leaseEnded(worker);
  }

  #carryOut(instruction: Instruction): void {
    const { tenants, workers } = this.#node;
    const worker = ('worker' in instruction && workers.all.get(instruction.worker)) as Worker;
    const work = ('demand' in instruction && tenants.get(instruction.demand)) as Work;
    const group = ('group' in instruction && tenants.get(instruction.group)) as Group;
    switch (instruction.type) {
      case 'spawn':
        return workers.spawn(instruction.worker, instruction.workerKey, instruction.gpuIds);
      case 'grant':
        Object.assign(worker, { work, isLending: false });
        if (work.spec.resources.cpus) this.#lenders.add(worker);
        return work.granted(worker);
      case 'recall':
        return this.recall(worker, instruction.when);
      case 'stop':
        return void workers.end(worker);
      case 'evict': {
        const error = new TaskCancelledError('Its placement group was removed.');
        return void workers.end(worker, { error, isRetriable: false });
      }
      case 'refuse':
        return work.refusedBy(instruction);
      case 'groupReady':
        return group.reserved();
      case 'groupRefused':
        return group.refused(instruction.message);
    }
  }
}
