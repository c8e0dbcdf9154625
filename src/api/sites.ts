// Records the line that makes each object. A stack costs twenty calls' time, so in a rush only a sample gets one.
import { nowMs, setTimeout } from '../common/timers.js';
import { callSite } from '../definitions/index.js';
import type { Store } from '../store/store.js';

const BURST = 64;
const REFILL_MS = 1;
/** Calls closer together than this earn no tokens by time, which on a busy machine passes while this process waits. */
const RUSH_CALL_MS = 0.2;
/** The calls between samples start here and grow while a rush lasts. Odd, so that two lines in turn both get some. */
const FIRST_GAP = 2039;
const LAST_GAP = 65_521;
/** So long after any rush, calls get their lines again. */
const MAX_DEBT_MS = 2000;
/** Reading the clock is not free either. */
const CALLS_PER_LOOK = 32;
/** After a pause this long, the next call reads it. */
const CALM_MS = 250;
const ALWAYS_BYTES = 1024 * 1024;

export class Sites {
  readonly #store: Store;
  #tokens = BURST;
  #refilledAtMs = 0;
  #skipped = 0;
  #gap = FIRST_GAP;
  #untilLook = 0;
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
    if (++this.#skipped === this.#gap) return this.#grant(1, Math.min(LAST_GAP, 2 * this.#gap + 1));
    if (this.#untilLook-- > 0) return false;
    this.#untilLook = CALLS_PER_LOOK;
    if (!this.#calm) this.#calm = setTimeout(this.#onCalm, CALM_MS).unref();
    const spareMs = nowMs() - this.#refilledAtMs - Math.min(MAX_DEBT_MS, this.#skipped * RUSH_CALL_MS);
    return spareMs >= REFILL_MS && this.#grant(Math.min(BURST, Math.floor(spareMs / REFILL_MS)), FIRST_GAP);
  }

  readonly #onCalm = (): void => {
    this.#calm = undefined;
    this.#untilLook = 0;
  };

  #grant(tokens: number, gap: number): true {
    this.#gap = gap;
    [this.#tokens, this.#refilledAtMs, this.#skipped, this.#untilLook] = [tokens, nowMs(), 0, 0];
    return true;
  }
}
