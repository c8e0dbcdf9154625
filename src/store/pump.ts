// Drives a process's side of the segment: delivers notices, serves calls, and decides when to spin and when to sleep.
// It steps after the microtasks that its last step set off, and gives the event loop a turn every millisecond.
import { clearTimeout, nextTick, nowMs, setImmediate, setTimeout } from '../common/timers.js';
import { Mode, type Native } from './native.js';
import { SpinCredit } from './spin-credit.js';
import type { Waits } from './waits.js';

/** A worker's executor. */
export interface CallServer {
  readonly hasRoom: boolean;
  /** Starts calls until there are none, or no room, or the time is past. Returns whether it started any. */
  serve(untilNs: number): boolean;
}

const SLICE_MS = 1;
const SPIN_US = 50;
const NAP_MS = 2;
const MAX_BATCH = 256;
const resolved = Promise.resolve();

export class Pump {
  server: CallServer | undefined;

  readonly #native: Native;
  readonly #waits: Waits;
  readonly #cores: number;
  readonly #spinCredit = new SpinCredit();
  #state: 'asleep' | 'due' | 'stopped' = 'asleep';
  #isRingable = false;
  #sliceEndMs = 0;
  #turn: Promise<void> | undefined;
  #nap: NodeJS.Timeout | undefined;
  #hasDelivered = false;
  #isAnticipating = false;

  /** With 0 cores it spins only when told to `anticipate`. */
  constructor(native: Native, waits: Waits, cores: number) {
    this.#native = native;
    this.#waits = waits;
    this.#cores = cores;
  }

  /** There is something new to wait for, or room for another call. */
  schedule(): void {
    if (this.#state !== 'asleep') return;
    this.#state = 'due';
    void resolved.then(this.#afterMicrotasks);
  }

  /** A notice is likely within microseconds, so the next sleep is worth a spin. */
  anticipate(): void {
    this.#isAnticipating = true;
    this.schedule();
  }

  /** The doorbell has rung, or a nap is over. */
  readonly wake = (): void => {
    if (this.#state !== 'asleep') return;
    this.#state = 'due';
    this.#beginSlice();
  };

  /** For operations that finish at once: a promise to await if the event loop is owed a turn. */
  breathe(): Promise<void> | undefined {
    if (nowMs() < this.#sliceEndMs) return undefined;
    return (this.#turn ??= new Promise((resolve) =>
      setImmediate(() => {
        this.#turn = undefined;
        this.#sliceEndMs = nowMs() + SLICE_MS;
        resolve();
      }),
    ));
  }

  stop(): void {
    this.#state = 'stopped';
    clearTimeout(this.#nap);
  }

  readonly #afterMicrotasks = (): void => nextTick(this.#step);

  readonly #beginSlice = (): void => {
    this.#sliceEndMs = nowMs() + SLICE_MS;
    this.#step();
  };

  readonly #step = (): void => {
    if (this.#state === 'stopped') return;
    do {
      if (this.#isRingable) this.#native.wake();
      this.#isRingable = false;
      const delivered = this.#waits.deliver();
      this.#hasDelivered ||= delivered;
      if (this.server?.serve(this.#sliceEndMs * 1e6) || delivered) {
        if (nowMs() < this.#sliceEndMs) void resolved.then(this.#afterMicrotasks);
        else setImmediate(this.#beginSlice);
        return;
      }
    } while (this.#spin() || !this.#sleep());
  };

  /** Spins only while that has lately saved more time than it has lost. */
  #spin(): boolean {
    // One watcher is always the standing request for the node's commands.
    const awaited = this.#waits.size - 1;
    const forCalls = this.server?.hasRoom === true && this.#native.isLookout();
    const isLikely = this.#cores > 0 && (forCalls || (awaited > 0 && awaited < Math.max(3, this.#cores)));
    if (!isLikely && !this.#isAnticipating) return false;
    this.#isAnticipating = false;
    if (!this.#spinCredit.allowsSpin()) return false;
    const lostUs = this.#native.spin(forCalls, SPIN_US);
    this.#spinCredit.record(lostUs);
    return lostUs === 0;
  }

  /** False if work came meanwhile. */
  #sleep(): boolean {
    // While results stream in, sleep through half of those that are due; the nap bounds the delay.
    const batch = this.#hasDelivered ? Math.max(1, Math.min(MAX_BATCH, this.#waits.size >> 1)) : 1;
    const mode = this.server?.hasRoom ? this.#native.rest() : Mode.Sleeping;
    if (mode === Mode.Searching || !this.#native.sleep(batch)) return false;
    if (batch > 1 || mode === Mode.Napping) (this.#nap ??= setTimeout(this.wake, NAP_MS).unref()).refresh();
    this.#isRingable = true;
    this.#hasDelivered = false;
    this.#state = 'asleep';
    this.#waits.settleDown();
    return true;
  }
}
