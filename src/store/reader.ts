// Turns stored objects and claimed calls' arguments back into values.
import { decode, type Attachments } from '../codec/index.js';
import { ObjectLostError, SerializationError } from '../common/errors.js';
import { Scratch } from '../common/scratch.js';
import { blobOffsetAfter } from './frame.js';
import { Dependency, formatId, Handle, HandleKind, type Holding } from './handles.js';
import { Out, Phase, type Id, type Native } from './native.js';
import { ObjectRef } from './ref.js';
import type { Store } from './store.js';

/** The object's bytes are on disk or on another node. */
export const ABSENT: unique symbol = Symbol.for('mobula.absent');

/** Makes the buffer for one large array. Without one, it is copied. */
export type Viewer = (id: Id, offset: number, sizeBytes: number) => ArrayBuffer | undefined;

export class Reader implements Attachments {
  /** The user-facing class for each kind of handle. */
  readonly makers: (((holding: Holding) => unknown) | undefined)[] = [];

  readonly #store: Store;
  readonly #native: Native;
  readonly #buffer: Buffer;
  readonly #largeBuffer = new Scratch();

  // The value being decoded.
  #id: Id = 0;
  #inArguments = false;
  #mentions: Id[] | undefined;
  #endOffset = 0;
  #viewer: Viewer | undefined;

  constructor(store: Store, buffer: Buffer) {
    this.#store = store;
    this.#native = store.native;
    this.#buffer = buffer;
    this.makers[HandleKind.Ref] = (holding) => new ObjectRef(holding);
  }

  readonly view: Viewer = (id, offset, sizeBytes) => {
    this.#store.collector.madeView(sizeBytes);
    return this.#native.view(id, offset, sizeBytes);
  };

  /** The value of a settled entry that the caller holds, or `ABSENT`. If the entry is an error, that is thrown. */
  read(id: Id, viewer: Viewer | undefined): unknown {
    if (this.#id !== 0) {
      throw new SerializationError("A serializer's decode function read another object. Do that afterwards.");
    }
    const { out } = this.#store;
    const streamBytes = this.#native.read(id);
    const phase = out[Out.Phase];
    const pin = out[Out.Hold];
    if (streamBytes === 0) {
      if (phase >= Phase.Value) return ABSENT;
      throw new ObjectLostError(`The object ${formatId(id)} is no longer in the store.`);
    }
    let value;
    try {
      const bytes = streamBytes <= this.#buffer.length ? this.#buffer : this.#copyStream(id, streamBytes);
      this.#viewer = viewer;
      value = this.#decode(id, bytes, streamBytes, false);
    } finally {
      if (pin !== 0) this.#native.release(pin);
      this.#largeBuffer.release();
    }
    if (phase === Phase.Error) throw value;
    return value;
  }

  /** The arguments that came inside a call. They are in the read buffer, unless the caller has saved them. */
  readInlineArguments(call: Id, length: number, saved: Buffer = this.#buffer): unknown[] {
    return this.#decode(call, saved, length, true) as unknown[];
  }

  /** Copies the arguments of the call just claimed, before anything else is read. */
  saveInlineArguments(length: number): Buffer {
    return Buffer.from(this.#buffer.subarray(0, length));
  }

  /** For the runtime's own calls, just taken: their arguments are never absent. */
  readControlArguments(call: Id): unknown[] {
    const length = this.#store.out[Out.ArgumentBytes];
    return length > 0
      ? this.readInlineArguments(call, length)
      : (this.read(this.#store.out[Out.Box], undefined) as unknown[]);
  }

  blob(_index: number, byteLength: number): ArrayBuffer {
    const offset = blobOffsetAfter(this.#endOffset);
    this.#endOffset = offset + byteLength;
    const view = this.#viewer?.(this.#id, offset, byteLength);
    if (view) return view;
    const copy = Buffer.allocUnsafeSlow(byteLength);
    this.#native.copy(this.#id, offset, copy);
    return copy.buffer as ArrayBuffer;
  }

  handle(index: number, kind: number): unknown {
    this.#mentions ??= this.#native.mentions(this.#id, this.#inArguments);
    if (kind === HandleKind.Dependency) return new Dependency(this.#mentions[index]);
    const holding = this.#store.hold(this.#mentions[index], kind);
    return this.makers[kind]?.(holding) ?? new Handle(holding);
  }

  #decode(id: Id, bytes: Buffer, length: number, inArguments: boolean): unknown {
    this.#id = id;
    this.#inArguments = inArguments;
    this.#endOffset = length;
    try {
      return decode(bytes, 0, length, this);
    } finally {
      this.#id = 0;
      this.#mentions = undefined;
    }
  }

  #copyStream(id: Id, streamBytes: number): Buffer {
    const buffer = this.#largeBuffer.take(streamBytes, Math.ceil(streamBytes * 1.25));
    this.#native.copy(id, 0, buffer.subarray(0, streamBytes));
    return buffer;
  }
}
