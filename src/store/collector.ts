// Collects this process's garbage on the store's behalf: V8 does not feel a large object behind a small handle.
import { nextTurn, nowMs, within } from '../common/timers.js';
import type { Finalizers } from './handles.js';
import { addon } from './native.js';

type Gc = (options?: { type: 'minor' }) => void;

/** Collections that are not urgent take at most one part in so many of the time. */
const PAUSE_FACTOR = 10;
const FINALIZER_DEADLINE_MS = 1000;

let gc: Gc | undefined;

function exposeGc(): Gc {
  const { setFlagsFromString } = process.getBuiltinModule('node:v8');
  setFlagsFromString('--expose-gc');
  const exposed = process.getBuiltinModule('node:vm').runInNewContext('gc') as Gc;
  setFlagsFromString('--no-expose-gc');
  return exposed;
}

/** Frees short-lived objects and buffers, at a cost that does not grow with the heap. */
export function collectYoung(): void {
  gc ??= exposeGc();
  gc({ type: 'minor' });
  // This one waits until the buffers that the first found have been swept.
  gc({ type: 'minor' });
}

export class Collector {
  /** The size of the views made since the last collection. */
  newViewBytes = 0;
  lastDurationMs = 0;
  readonly #finalizers: Finalizers;
  #lastEndMs = 0;
  #hasMadeViews = false;

  constructor(finalizers: Finalizers) {
    this.#finalizers = finalizers;
  }

  madeView(sizeBytes: number): void {
    this.#hasMadeViews = true;
    this.newViewBytes += sizeBytes;
  }

  /** Resolves once the unreachable handles and views have let go, to the size of the heap that was traced. */
  async collect(urgency: 'paced' | 'urgent' | 'heap'): Promise<number> {
    const mayHold = this.#finalizers.flush() || this.#hasMadeViews;
    if (!mayHold && urgency !== 'heap') return 0;
    if (urgency === 'paced' && nowMs() - this.#lastEndMs < PAUSE_FACTOR * this.lastDurationMs) return 0;
    gc ??= exposeGc();
    this.newViewBytes = 0;
    // What the current job has touched may still be on its stack.
    await nextTurn();
    const startMs = nowMs();
    const finalized = this.#finalizers.nextBatch();
    gc();
    // Buffers are swept on another thread, and the next collection of any kind waits for that.
    gc({ type: 'minor' });
    this.#lastEndMs = nowMs();
    this.lastDurationMs = this.#lastEndMs - startMs;
    if (urgency === 'heap') addon().trimHeap();
    await within(FINALIZER_DEADLINE_MS, finalized);
    // A view's finalizer takes two turns to reach the main thread.
    await nextTurn();
    await nextTurn();
    return process.getBuiltinModule('node:v8').getHeapStatistics().used_heap_size;
  }
}
