// One class of tasks: reports its backlog, lends its queue to workers, and retries or fails what a dead one was running.
import { nowMs } from '../common/timers.js';
import { openQueue, type TaskSpec } from '../protocol/specs.js';
import { hasRetries, Verdict, type EntryInfo, type Id } from '../store/native.js';
import { outcomeOf } from '../store/writer.js';
import { crashError, overrunError, timeoutError, type Death } from './deaths.js';
import { Work } from './work.js';
import type { Worker } from './workers.js';

/** A queue that has workers and flickers between empty and not may signal only this often. */
const QUIET_MS = 5;

export class TaskQueue extends Work<TaskSpec> {
  /** Its workers, each with its count of finished calls at the last tick. */
  readonly #leases = new Map<Worker, number>();
  #quietUntilMs = 0;

  get isInUse(): boolean {
    return this.node.native.load(this.id) > 0;
  }

  attend(): void {
    const error = this.infeasibility();
    if (error) this.refuse(error);
    this.#quietUntilMs = nowMs() + QUIET_MS;
    this.node.planner.follow(this);
  }

  /** Tells the scheduler what waits. Returns whether the queue needs looking at again without a signal. */
  refresh(): boolean {
    const { native, planner } = this.node;
    const rearm = this.#leases.size === 0 || nowMs() >= this.#quietUntilMs;
    const backlog = native.backlog(this.id, rearm);
    const waiting = Math.max(0, backlog.waiting - backlog.idleWorkers);
    planner.scheduler.apply({
      type: 'backlog',
      demand: this.id,
      waiting,
      hasConsumers: backlog.hasConsumers,
    });
    if (waiting === 0) this.#discardIfUnused();
    return waiting > 0 || !rearm;
  }

  granted(worker: Worker): void {
    this.#leases.set(worker, -1);
    this.#quietUntilMs = 0;
    this.node.native.grant(worker.slot!, this.id);
  }

  leaseEnded(worker: Worker): void {
    this.#leases.delete(worker);
    this.node.planner.follow(this);
  }

  /** A lease outlasts its calls, so that the next ones need no admission; but not for long. */
  tick(): void {
    for (const [worker, countBefore] of this.#leases) {
      const { running, finishedCalls } = this.node.native.process(worker.slot!);
      this.#leases.set(worker, finishedCalls);
      if (running === 0 && finishedCalls === countBefore) this.node.planner.recall(worker, 'idle');
    }
    this.#discardIfUnused();
  }

  refuse(error: Error): void {
    this.node.refuseAll(this.id, error, outcomeOf(error));
  }

  workerDied(death: Death, calls: Id[]): void {
    for (const id of calls) {
      const error = this.#retry(death, this.node.native.describe(id)!);
      if (error) this.node.store.writer.fail([id], error, outcomeOf(error));
    }
    this.leaseEnded(death.worker);
  }

  /** Returns the call's error if it is not to run again. */
  #retry(death: Death, call: EntryInfo): Error | undefined {
    const { worker, info } = death;
    const name = this.nameOf(call);
    const cancellation = worker.cancelled.get(call.id);
    if (cancellation) return cancellation;
    const isJudged = info?.verdictCall === call.id;
    if (isJudged && info.verdict === Verdict.Timeout) return timeoutError(name, call.timeoutMs);
    const overrun =
      isJudged || info?.verdict === Verdict.Heap
        ? overrunError(death, `The call of ${name}`, this.spec)
        : undefined;
    if (overrun) return info?.verdict === Verdict.Memory && this.#retryLarger(call.id) ? undefined : overrun;

    if (!hasRetries(call) || worker.ending?.isRetriable === false)
      return worker.ending?.error ?? crashError(death, name, call.attempt + 1);
    this.node.native.retry(call.id, this.id);
    return undefined;
  }

  #retryLarger(call: Id): boolean {
    const { resources, maxMemory = 0 } = this.spec;
    const memory = Math.min(2 * resources.memory, maxMemory, this.node.config.resources.memory);
    if (!(memory > resources.memory)) return false;
    const larger = openQueue(this.node.store, { ...this.spec, resources: { ...resources, memory } });
    this.node.native.retry(call, larger.id);
    larger.release();
    return true;
  }

  #discardIfUnused(): void {
    if (this.#leases.size > 0 || !this.node.discard(this.id)) return;
    this.node.planner.unfollow(this);
    this.withdrawDemand();
  }
}
