// Encodes values and settles entries with them, waiting for room when the store has none.
import { encodableError, Encoder } from '../codec/index.js';
import { ObjectStoreFullError, SerializationError, TaskCancelledError } from '../common/errors.js';
import { KB } from '../common/sizes.js';
import { forEachPart, frameBytes, type Payload } from './frame.js';
import { HandleKind, type Holding } from './handles.js';
import { Charge, Outcome, Refusal, type Id, type Native } from './native.js';
import type { Store } from './store.js';

/** What an entry lacks room for. */
export interface Need {
  id: Id;
  sizeBytes: number;
  charge: Charge;
}

/** An error up to this size is stored even in a full store. */
const OVERDRAFT_BYTES = 256 * KB;

/** A cancellation is not reported if nobody reads it. */
export const outcomeOf = (error: unknown): Outcome =>
  error instanceof TaskCancelledError ? Outcome.QuietError : Outcome.Error;

export class Writer {
  /** Resolves when another try is worth it, or rejects with `ObjectStoreFullError`. */
  makeRoom!: (need: Need) => Promise<void>;

  readonly #store: Store;
  readonly #native: Native;
  readonly #buffer: Buffer;
  readonly #encoder: Encoder;
  readonly #capacityBytes: number;
  #isEncoding = false;
  /** Those that wait for room take turns. */
  #line: Promise<unknown> = Promise.resolve();

  constructor(store: Store, buffer: Buffer) {
    this.#store = store;
    this.#native = store.native;
    this.#buffer = buffer;
    this.#encoder = new Encoder(buffer);
    this.#capacityBytes = store.native.usage().capacityBytes;
  }

  /** The result is valid until the next call, and holds on to the value until its `reset()`. */
  encode(value: unknown, rootName: string): Encoder {
    if (this.#isEncoding) {
      throw new SerializationError(
        'A getter or serializer used the runtime while a value was being serialized. Do that beforehand.',
      );
    }
    this.#isEncoding = true;
    try {
      this.#encoder.encode(value, rootName);
    } finally {
      this.#isEncoding = false;
    }
    return this.#encoder;
  }

  /** Settles a claimed entry, at once if there is room. If the promise rejects, the entry is still pending. */
  fill(id: Id, encoder: Encoder, charge: Charge): Promise<void> | undefined {
    try {
      return this.trySettle(id, encoder, Outcome.Value, charge)
        ? undefined
        : this.#fillLater(id, encoder, charge);
    } catch (error) {
      return Promise.reject(error);
    } finally {
      encoder.reset();
    }
  }

  /** Settles claimed entries with what was thrown. It never waits. */
  fail(ids: readonly Id[], thrown: unknown, outcome: Outcome): void {
    let encoder = this.encode(encodableError(thrown), 'error');
    for (const id of ids) {
      const charge = frameBytes(encoder) <= OVERDRAFT_BYTES ? Charge.Overdraft : Charge.Pool;
      if (this.trySettle(id, encoder, outcome, charge)) continue;
      encoder = this.encode(abridged(thrown), 'error');
      this.trySettle(id, encoder, outcome, Charge.Overdraft);
    }
    encoder.reset();
  }

  trySettle(id: Id, payload: Payload, outcome: Outcome, charge: Charge): boolean {
    const { bytes, length, blobs, handles } = payload;
    if (bytes === this.#buffer && blobs.length === 0 && handles.length === 0) {
      return this.#native.settle(id, length, outcome, charge) === Refusal.None;
    }
    if (this.#native.allocate(id, frameBytes(payload), length, charge) !== Refusal.None) return false;
    this.#publish(id, payload, outcome);
    return true;
  }

  /** Puts arguments that are encoded already where `submit` looks for them. */
  stage(bytes: Uint8Array): void {
    this.#buffer.set(bytes);
  }

  /** Gives an entry its bytes, unwritten. */
  async allocate(need: Need, streamBytes: number): Promise<void> {
    const attempt = (): boolean =>
      this.#store.open().allocate(need.id, need.sizeBytes, streamBytes, need.charge) === Refusal.None;
    if (attempt()) return;
    const turn = this.#line.then(async () => {
      while (!attempt()) await this.makeRoom(need);
    });
    this.#line = turn.catch(() => {});
    await turn;
  }

  /** Frees an entry that this process made, if it cannot be filled. */
  async abandonIfFails(holding: Holding, filling: Promise<void>): Promise<void> {
    try {
      await filling;
    } catch (error) {
      if (!this.#store.ended) this.fail([holding.id], undefined, Outcome.QuietError);
      holding.release();
      // The node made it, and the line that asked says more than the node's own.
      if (error instanceof ObjectStoreFullError) Error.captureStackTrace(error);
      throw error;
    }
  }

  #publish(id: Id, payload: Payload, outcome: Outcome): void {
    forEachPart(payload, (offset, bytes) => this.#native.write(id, offset, bytes));
    this.#native.publish(id, outcome, payload.handles.length > 0 ? payload.handles : undefined);
  }

  async #fillLater(id: Id, { bytes, length, blobs, handles }: Payload, charge: Charge): Promise<void> {
    const need = { id, sizeBytes: frameBytes({ bytes, length, blobs, handles }), charge };
    // What can never fit is refused without being copied.
    if (need.sizeBytes > this.#capacityBytes) return this.makeRoom(need);
    const copy = (part: Uint8Array): Uint8Array => new Uint8Array(part);
    // The encoder reuses all of these for its next value.
    const snapshot = {
      bytes: copy(bytes.subarray(0, length)),
      length,
      blobs: blobs.map(copy),
      handles: [...handles],
    };
    const holdings = handles.map((handle) => this.#store.hold(handle, HandleKind.Ref));
    try {
      await this.allocate(need, length);
      this.#store.open();
      this.#publish(id, snapshot, Outcome.Value);
    } finally {
      for (const holding of holdings) holding.release();
    }
  }
}

/** An error without the fields for which the store has no room. */
function abridged(thrown: unknown): Error {
  const { name = 'Error', message = thrown, stack = '' } = Object(thrown) as Partial<Error>;
  const cut = (text: unknown): string => (typeof text === 'string' ? text.slice(0, 4 * KB) : '');
  const error = new Error(`${cut(message)} (its fields were dropped: the object store is full)`);
  return Object.assign(error, { name: cut(name), stack: cut(stack) });
}
