// Records the line that makes each object. A stack costs several calls' time, so in a rush only a sample gets one.
import { nowMs } from '../common/timers.js';
import { callSite } from '../definitions/index.js';
import type { Store } from '../store/store.js';

const BURST = 64;
const REFILL_MS = 1;
/** Reading the clock is not free either. */
const CALLS_PER_LOOK = 16;
const ALWAYS_BYTES = 1024 * 1024;

export class Sites {
  readonly #store: Store;
  #tokens = BURST;
  #refilledAtMs = 0;
  #skipped = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  /** The name of the caller's line, or 0. */
  sample(sizeBytes = 0): number {
    if (this.#tokens < 1 && sizeBytes < ALWAYS_BYTES && !this.#refill()) return 0;
    this.#tokens = Math.max(0, this.#tokens - 1);
    return this.#store.name(callSite());
  }

  #refill(): boolean {
    if (this.#skipped++ % CALLS_PER_LOOK !== 0) return false;
    const earned = Math.floor((nowMs() - this.#refilledAtMs) / REFILL_MS);
    if (earned === 0) return false;
    this.#refilledAtMs = nowMs();
    this.#tokens = Math.min(BURST, earned);
    this.#skipped = 0;
    return true;
  }
}
