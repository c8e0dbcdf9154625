// Times how long a request has been too large for every node: it is first warned of, and then refused.
import { InsufficientResourcesError } from '../common/errors.js';
import { nowMs } from '../common/timers.js';
import type { Cluster } from './cluster.js';

const WARN_AFTER_MS = 1000;

export class InfeasibleTimer {
  readonly #timeoutMs: number;
  #sinceMs: number | undefined;
  #hasWarned = false;

  constructor({ jobs }: Cluster, job: string) {
    this.#timeoutMs = jobs.get(job)?.infeasibleTimeoutMs ?? Infinity;
  }

  /** `problem` says why no node can hold it, if none can. */
  check(problem: string | undefined): Error | undefined {
    this.#sinceMs = problem === undefined ? undefined : (this.#sinceMs ?? nowMs());
    if (this.#sinceMs === undefined) return undefined;
    const waitedMs = nowMs() - this.#sinceMs;
    if (waitedMs >= this.#timeoutMs) {
      this.#sinceMs = undefined;
      return new InsufficientResourcesError(
        `${problem} No such node joined within the infeasibleTimeoutMs of ${this.#timeoutMs} ms.`,
      );
    }
    if (waitedMs >= WARN_AFTER_MS && !this.#hasWarned) {
      this.#hasWarned = true;
      console.error(
        `mobula: ${problem} Waiting up to ${this.#timeoutMs} ms (infeasibleTimeoutMs) for one to join.`,
      );
    }
    return undefined;
  }
}
