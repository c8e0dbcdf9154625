// Records the line that makes each object. A stack costs several calls' time, so in a rush only a sample gets one.
import { nowMs, setTimeout } from '../common/timers.js';
import { callSite } from '../definitions/index.js';
import type { Store } from '../store/store.js';

const BURST = 64;
const REFILL_MS = 1;
/** Reading the clock is not free either. */
const CALLS_PER_LOOK = 16;
/** So soon after a rush has ended, calls get their lines again. */
const CALM_MS = 10;
const ALWAYS_BYTES = 1024 * 1024;

export class Sites {
  readonly #store: Store;
  #tokens = BURST;
  #refilledAtMs = 0;
  #skipped = 0;
  #calm: NodeJS.Timeout | undefined;
  readonly #calledBefore = new Set<number>();
  #lastCallee = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  /** The name of the caller's line, or 0. */
  sample(sizeBytes = 0): number {
    if (this.#tokens < 1 && sizeBytes < ALWAYS_BYTES && !this.#refill()) return 0;
    this.#tokens = Math.max(0, this.#tokens - 1);
    return this.#store.name(callSite());
  }

  /** A function's first call always gets its line, or one that follows a rush of others would be without. */
  sampleCall(callee: number): number {
    if (callee === this.#lastCallee || this.#calledBefore.has((this.#lastCallee = callee)))
      return this.sample();
    this.#calledBefore.add(callee);
    return this.sample(Infinity);
  }

  #refill(): boolean {
    if (this.#skipped++ % CALLS_PER_LOOK !== 0) return false;
    this.#calm ??= setTimeout(() => ([this.#calm, this.#skipped] = [undefined, 0]), CALM_MS).unref();
    const earned = Math.floor((nowMs() - this.#refilledAtMs) / REFILL_MS);
    if (earned === 0) return false;
    this.#refilledAtMs = nowMs();
    this.#tokens = Math.min(BURST, earned);
    this.#skipped = 0;
    return true;
  }
}
