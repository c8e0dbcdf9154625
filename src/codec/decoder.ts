// Rebuilds a value from its stream. It trusts nothing in the stream, and keeps no reference to its bytes.

import { SerializationError } from '../common/errors.js';
import * as F from './format.js';
import { ERROR_CLASSES } from './kinds.js';
import { damaged, PREALLOCATED_MAX_ITEMS, Reader } from './reader.js';
import { isStackOverflow } from './refusal.js';
import { registeredByName } from './serializers.js';
import { standInFor } from './stand-ins.js';
import { cachedShape, EMPTY_SHAPE, setField, SHAPE_MAX_KEYS, shapeOf } from './shapes.js';
import type { Fields, Shape, ValueSource } from './shapes.js';

/** Supplies what travels beside a stream. What these throw reaches the caller of `decode` unchanged. */
export interface Attachments {
  /** Called once for each blob, in order. The result is exactly `byteLength` long. */
  blob(index: number, byteLength: number): ArrayBuffer;
  handle(index: number, kind: number, data: unknown): unknown;
}

const KEPT_SHAPES = 32;

class Decoder extends Reader implements ValueSource {
  isGraph = false;
  private objects: unknown[] = [];
  private readonly shapes: Shape[] = [EMPTY_SHAPE];
  private shapeCount = 0;
  private blobCount = 0;
  private depth = 0;
  /** Every item takes a byte, so the arrays of a sound stream never claim more than this in all. */
  private unclaimedItems = 0;
  private attachments: Attachments | undefined;
  private isInAttachments = false;
  private errorDepth = 0;

  run(bytes: Buffer, start: number, end: number, attachments: Attachments): unknown {
    this.open(bytes, start, end);
    this.attachments = attachments;
    this.shapeCount = this.blobCount = this.depth = 0;
    this.unclaimedItems = this.end - start;
    const flag = this.readByte();
    this.isGraph = flag === F.GRAPH;
    let value;
    try {
      value = this.read();
    } catch (thrown) {
      throw this.explain(thrown);
    }
    this.close();
    if (flag > F.GRAPH || this.at !== end) throw damaged();
    this.attachments = undefined;
    if (this.isGraph) this.objects = [];
    if (this.shapeCount > KEPT_SHAPES) this.shapes.length = KEPT_SHAPES;
    return value;
  }

  private explain(thrown: unknown): unknown {
    if (this.isInAttachments || thrown instanceof SerializationError) return thrown;
    if (!isStackOverflow(thrown)) return damaged(thrown);
    return new SerializationError('Cannot deserialize a value: it is nested too deeply. Flatten it.');
  }

  number<T>(object: T): T {
    if (this.isGraph) this.objects.push(object);
    return object;
  }

  read(): unknown {
    const tag = this.readByte();
    if (tag < F.SHORT_STRING) return tag;
    if (tag < F.EARLY_SHAPE) return this.readPooled(tag - F.SHORT_STRING);
    if (tag >= F.FIRST_PLAIN_TAG && tag < F.NEW_SHAPE) return this.readPrimitive(tag);
    // A back reference may lie one level below the deepest object.
    if (this.depth++ > F.MAX_DEPTH) throw damaged();
    let value;
    if (tag <= F.LATE_SHAPE) value = this.readShape(tag).build(this);
    else if (tag === F.ARRAY) value = this.readArray();
    else if (tag === F.MAP) value = this.readMap();
    else if (tag === F.SET) value = this.readSet();
    else value = this.readOther(tag);
    this.depth--;
    return value;
  }

  private readPrimitive(tag: number): unknown {
    if (tag === F.INT32) return this.readInt32();
    if (tag === F.FLOAT64) return this.readFloat64();
    if (tag === F.TRUE) return true;
    if (tag === F.FALSE) return false;
    if (tag === F.NULL) return null;
    if (tag === F.UNDEFINED) return undefined;
    return tag === F.BIGINT ? this.readBigInt() : this.readString(tag);
  }

  private readShape(tag: number): Shape {
    if (tag === F.NEW_SHAPE) return (this.shapes[this.shapeCount++] = this.readNewShape());
    const number = tag === F.LATE_SHAPE ? this.readCount() : tag - F.EARLY_SHAPE;
    if (number >= this.shapeCount) throw damaged();
    return this.shapes[number];
  }

  private readNewShape(): Shape {
    const slot = this.readCount();
    for (let way = 0; way < 2; way++) {
      const shape = cachedShape(slot + way);
      if (this.skipWords(shape.definition)) return shape;
    }
    const count = this.readInt32();
    if (count > SHAPE_MAX_KEYS) throw damaged();
    const keys = [];
    while (keys.length < count) keys.push(this.readKey());
    return shapeOf(keys) ?? fail();
  }

  private readArray(): unknown[] {
    const count = this.readCount();
    if ((this.unclaimedItems -= count) < 0) throw damaged();
    const array = this.number(new Array(Math.min(count, PREALLOCATED_MAX_ITEMS)));
    for (let i = 0; i < count; i++) array[i] = this.read();
    return array;
  }

  private readOther(tag: number): unknown {
    switch (tag) {
      case F.BACK_REFERENCE:
        return this.objects[this.readCount()] ?? fail();
      case F.INT32_ARRAY:
        return this.number(this.readInt32Array());
      case F.FLOAT64_ARRAY:
        return this.number(this.readFloat64Array());
      case F.DICTIONARY:
        return this.readDictionary();
      case F.IRREGULAR_ARRAY:
        return this.readIrregularArray();
      case F.DATE:
        return this.number(new Date(this.readNumber()));
      case F.REGEXP:
        return this.number(new RegExp(this.readString(), this.readString()));
      case F.BOXED:
        return this.number(Object(this.read()));
      case F.BINARY:
        return this.number(this.readBinary());
      case F.RESIZABLE_BUFFER:
        return this.number(this.readResizableBuffer());
      case F.ERROR:
        return this.readError(() => this.number(blankError(this.readString())));
      case F.REGISTERED:
        return this.readRegistered(false);
      case F.REGISTERED_ERROR:
        return this.readError(() => this.readRegistered(true));
      case F.HANDLE_INDEX:
        return this.readHandle();
    }
    throw damaged();
  }

  private readDictionary(): Fields {
    // With no prototype yet, no key is special, and V8 makes it a hash table from the start.
    const object = this.number(Object.create(null));
    while (!this.atEnd()) object[this.readString()] = this.read();
    return Object.setPrototypeOf(object, Object.prototype);
  }

  private readIrregularArray(): unknown[] {
    const count = this.readCount();
    const array = this.number<unknown[]>([]);
    while (!this.atEnd()) array.push(this.read());
    while (!this.atEnd()) setField(array, this.readString(), this.read());
    if (array.length < count) {
      // Setting the length would allocate room for every hole.
      array[count - 1] = undefined;
      delete array[count - 1];
    }
    return array;
  }

  private readMap(): Map<unknown, unknown> {
    const map = this.number(new Map());
    while (!this.atEnd()) map.set(this.read(), this.read());
    return map;
  }

  private readSet(): Set<unknown> {
    const set = this.number(new Set());
    while (!this.atEnd()) set.add(this.read());
    return set;
  }

  private readBinary(): unknown {
    const name = F.BINARY_TYPES[this.readCount()] ?? fail();
    const buffer = this.readBuffer();
    if (name === 'ArrayBuffer') return buffer;
    if (name === 'Buffer') return Buffer.from(buffer);
    const View = (globalThis as Fields)[name] as (new (buffer: ArrayBuffer) => unknown) | undefined;
    if (View) return new View(buffer);
    throw new SerializationError(`Cannot deserialize a ${name}: it needs a newer version of Node.`);
  }

  private readBuffer(): ArrayBuffer {
    const byteLength = this.readNumber();
    if (!Number.isSafeInteger(byteLength) || byteLength < 0) throw damaged();
    if (byteLength < F.BLOB_MIN_BYTES) {
      const source = new Uint8Array(
        this.bytes.buffer,
        this.bytes.byteOffset + this.take(byteLength),
        byteLength,
      );
      return source.slice().buffer;
    }
    this.isInAttachments = true;
    const blob = this.attachments!.blob(this.blobCount++, byteLength);
    this.isInAttachments = false;
    return blob;
  }

  private readResizableBuffer(): ArrayBuffer {
    const maxByteLength = this.readNumber();
    const contents = new Uint8Array(this.readBuffer());
    const buffer: ArrayBuffer = Reflect.construct(ArrayBuffer, [contents.length, { maxByteLength }]);
    new Uint8Array(buffer).set(contents);
    return buffer;
  }

  private readError(make: () => unknown): unknown {
    this.errorDepth++;
    const error = make();
    while (!this.atEnd()) {
      const key = this.readString();
      const enumerable = this.readByte() === F.TRUE;
      // A registered class may freeze its errors, which then stay as it made them.
      const attributes = { value: this.read(), enumerable, writable: true, configurable: true };
      Reflect.defineProperty(error as object, key, attributes);
    }
    this.errorDepth--;
    return error;
  }

  /** Takes the next number for an object that can be made only after its contents. */
  private reserveNumber(): number {
    return this.isGraph ? this.objects.push(undefined) - 1 : -1;
  }

  private fillNumber(number: number, object: unknown): unknown {
    if (number >= 0) this.objects[number] = object;
    return object;
  }

  private readRegistered(isError: boolean): unknown {
    const name = this.readString();
    const registration = registeredByName.get(name) ?? (this.errorDepth > 0 && standInFor(name, isError));
    if (!registration) {
      throw new SerializationError(
        `Cannot deserialize an instance of ${name}: the class is not registered in this process. Call ` +
          `registerSerializer for it in a module that both sender and receiver import.`,
      );
    }
    const number = this.reserveNumber();
    const state = this.read();
    try {
      return this.fillNumber(number, registration.serializer.decode(state));
    } catch (cause) {
      const reason = "its registered decode function threw. See this error's cause.";
      throw new SerializationError(`Cannot deserialize an instance of ${name}: ${reason}`, { cause });
    }
  }

  private readHandle(): unknown {
    const kind = this.readByte();
    const index = this.readCount();
    const number = this.reserveNumber();
    const data = this.read();
    this.isInAttachments = true;
    const handle = this.attachments!.handle(index, kind, data);
    this.isInAttachments = false;
    return this.fillNumber(number, handle);
  }
}

function fail(): never {
  throw damaged();
}

/** A real error of the class, with no field yet. No constructor but the built-in one runs. */
function blankError(className: string): object {
  if (className === 'DOMException') return new DOMException();
  const error = Object.setPrototypeOf(new Error(), (ERROR_CLASSES.get(className) ?? fail()).prototype);
  delete error.stack;
  return error;
}

let idleDecoder: Decoder | undefined;

/** Rebuilds the value in `bytes[start..end)`. */
export function decode(bytes: Buffer, start: number, end: number, attachments: Attachments): unknown {
  // A decoder that is running a user's hook is not idle, and one that has thrown is dropped.
  const decoder = idleDecoder ?? new Decoder();
  idleDecoder = undefined;
  const value = decoder.run(bytes, start, end, attachments);
  idleDecoder = decoder;
  return value;
}
