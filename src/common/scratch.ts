// The buffer through which a large value passes on its way into or out of the store.
import { MB } from './sizes.js';

/** A weak reference keeps its target until the event loop turns, so under a memory limit only small buffers get one. */
const REUSED_UNDER_LIMIT_BYTES = 2 * MB;

export class Scratch {
  /** Set while the process is held to a memory request, which the runtime's own use of memory must not count against. */
  static excuse: ((isInUse: boolean) => void) | undefined;

  /** Fresh pages cost more than filling them, so a buffer is reused until it is collected. */
  #last: WeakRef<Buffer> | undefined;
  #isInUse = false;

  /** A buffer of at least `neededBytes`; if it must be a new one, of `newBytes`. */
  take(neededBytes: number, newBytes: number): Buffer {
    this.#isInUse = true;
    Scratch.excuse?.(true);
    const last = this.#last?.deref();
    if (last && last.length >= neededBytes) return last;
    const buffer = Buffer.allocUnsafeSlow(newBytes);
    this.#last = Scratch.excuse && newBytes > REUSED_UNDER_LIMIT_BYTES ? undefined : new WeakRef(buffer);
    return buffer;
  }

  release(): void {
    if (this.#isInUse) Scratch.excuse?.(false);
    this.#isInUse = false;
  }
}
