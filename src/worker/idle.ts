// Collects in a worker that has gone idle: what a finished call still points at would otherwise stay in the store.
import { MB } from '../common/sizes.js';
import { nowMs, setTimeout } from '../common/timers.js';
import type { Collector } from '../store/collector.js';
import { addon } from '../store/native.js';

const IDLE_COLLECTION_MS = 100;
/** Collections of an idle worker take at most one part in so many of its time. */
const IDLE_PAUSE_FACTOR = 50;

/** An actor that is never idle collects after a call once it has mapped this much. A task worker reuses its views. */
const VIEW_BYTES_PER_COLLECTION = 64 * MB;

/** A worker that is never idle returns its free heap pages this often. */
const TRIM_MS = 3000;

export class IdleCollection {
  isActor = false;
  readonly #collector: Collector;
  readonly #isIdle: () => boolean;
  #timer: NodeJS.Timeout | undefined;
  #lastServedMs = 0;
  #lastTrimMs = nowMs();

  constructor(collector: Collector, isIdle: () => boolean) {
    this.#collector = collector;
    this.#isIdle = isIdle;
  }

  /** The worker has just done some work. */
  served(): void {
    this.#lastServedMs = nowMs();
    if (this.#lastServedMs - this.#lastTrimMs > TRIM_MS) this.#trim();
    const hasManyViews = this.isActor && this.#collector.newViewBytes > VIEW_BYTES_PER_COLLECTION;
    if (hasManyViews && this.#isIdle()) void this.#collector.collect('paced');
    if (this.#timer) return;
    const delayMs = Math.max(IDLE_COLLECTION_MS, IDLE_PAUSE_FACTOR * this.#collector.lastDurationMs);
    this.#timer = setTimeout(() => {
      if (nowMs() - this.#lastServedMs < delayMs / 2) return void this.#timer!.refresh();
      this.#timer = undefined;
      if (this.#isIdle()) void this.#collector.collect('urgent').then(() => this.#trim());
    }, delayMs).unref();
  }

  #trim(): void {
    this.#lastTrimMs = nowMs();
    addon().trimHeap();
  }
}
