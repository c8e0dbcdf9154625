// Walks a value once and writes its stream. Large buffers and handles are listed beside the stream.

import { keysAfter, mayHaveNamedKeys } from './arrays.js';
import * as F from './format.js';
import { Identities } from './identity.js';
import { detached, HANDLE, isHandle, prototypeChain, typeOf, unsupported, visibleBytes } from './kinds.js';
import type { Handle, ValueType } from './kinds.js';
import { isStackOverflow, Refusal, tooDeep } from './refusal.js';
import { errorFields, salvage } from './salvage.js';
import { registeredByPrototype, type Registration } from './serializers.js';
import { EMPTY_SHAPE, SHAPE_MAX_KEYS, shapeOf, type Fields, type Shape } from './shapes.js';
import { Writer } from './writer.js';

const UNTAGGED_MIN_ITEMS = 16;
let lastStreamId = 0;

export class Encoder extends Writer {
  /** The visible bytes of each buffer or view of `BLOB_MIN_BYTES` or more, in order. They are not copies. */
  blobs: Uint8Array[] = [];
  /** The id of each handle, in order. */
  handles: number[] = [];
  /** The handles themselves, which must not be collected while only their ids are in use. */
  handleObjects: Handle[] = [];

  private readonly identities = new Identities();
  private streamId = 0;
  private shapeCount = 0;
  private lastShape = EMPTY_SHAPE;
  private depth = 0;
  private insideError = false;
  /** Objects that the receiver can make only after their contents, which so cannot refer back to them. */
  private unfinished: Set<object> | undefined;
  private readonly fits = (object: object): boolean =>
    this.depth < F.MAX_DEPTH / 4 && !this.unfinished?.has(object);

  /** `rootName` starts the path in an error's message. */
  encode(value: unknown, rootName: string): void {
    this.reset();
    this.streamId = ++lastStreamId;
    try {
      this.writeByte(F.TREE);
      this.write(value);
      // Each has a fixed length, so it is empty once a getter has detached or shrunk its buffer.
      for (let i = 0; i < this.blobs.length; i++) if (this.blobs[i].length === 0) throw detached();
      this.settle();
    } catch (thrown) {
      this.reset();
      const reason = isStackOverflow(thrown) ? tooDeep() : thrown;
      throw reason instanceof Refusal ? reason.toError(rootName) : reason;
    }
  }

  /** Lets go of the last value, and of any buffer that it needed. */
  reset(): void {
    if (this.length === 0) return;
    this.rewind();
    this.identities.clear();
    if (this.blobs.length > 0) this.blobs = [];
    if (this.handles.length > 0) [this.handles, this.handleObjects] = [[], []];
    this.shapeCount = this.depth = 0;
    this.insideError = false;
    this.unfinished = undefined;
  }

  private write(value: unknown): void {
    if (typeof value === 'number') this.writeNumber(value);
    else if (typeof value === 'string') this.writeString(value);
    else if (typeof value === 'boolean') this.writeByte(value ? F.TRUE : F.FALSE);
    else if (value === undefined) this.writeByte(F.UNDEFINED);
    else if (value === null) this.writeByte(F.NULL);
    else if (typeof value !== 'object' && typeof value !== 'function') this.writeRarePrimitive(value);
    else if (this.begin(value)) {
      if (this.insideError) this.writeByType(value);
      else if (isPlainArray(value)) this.writeArray(value);
      else if (isPlainObject(value)) this.writeObject(value);
      else this.writeByType(value);
      this.depth--;
    }
  }

  private writeRarePrimitive(value: unknown): void {
    if (typeof value !== 'bigint') throw unsupported(value);
    this.writeByte(F.BIGINT);
    this.writeString(value.toString(16));
  }

  /** Enters an object that is new. For one that was met before, writes a back reference instead. */
  private begin(object: object): boolean {
    const number = this.identities.meet(object);
    if (number < 0) {
      if (++this.depth > F.MAX_DEPTH) throw tooDeep();
      return true;
    }
    if (this.unfinished?.has(object)) {
      throw new Refusal("it closes a cycle through a registered class. Leave it out of that class's state.");
    }
    this.bytes[0] = F.GRAPH;
    this.writeHeader(F.BACK_REFERENCE, number);
    return false;
  }

  private writeObject(object: Fields): void {
    const keys = Object.keys(object);
    if (keys.length > SHAPE_MAX_KEYS) {
      this.writeByte(F.DICTIONARY);
      return this.writeProperties(object, keys);
    }
    const values = Object.values(object);
    if (values.length !== keys.length)
      throw new Refusal('one of its getters deletes a property. Pass a copy.');
    this.writeShape(keys);
    let i = 0;
    try {
      for (; i < values.length; i++) this.write(values[i]);
    } catch (thrown) {
      throw Refusal.withinKey(thrown, keys[i]);
    }
  }

  private writeShape(keys: string[]): void {
    const shape = this.lastShape.has(keys) ? this.lastShape : (this.lastShape = shapeOf(keys));
    if (shape.streamId !== this.streamId) this.defineShape(shape);
    else if (shape.number < F.INLINE_LIMIT) this.writeByte(F.EARLY_SHAPE + shape.number);
    else this.writeHeader(F.LATE_SHAPE, shape.number);
  }

  private defineShape(shape: Shape): void {
    shape.streamId = this.streamId;
    shape.number = this.shapeCount++;
    this.writeHeader(F.NEW_SHAPE, shape.keys.length);
    for (const key of shape.keys) this.writeString(key);
  }

  private writeProperties(object: object, keys: string[]): void {
    let i = 0;
    try {
      for (; i < keys.length; i++) {
        this.writeString(keys[i]);
        this.write((object as Fields)[keys[i]]);
      }
    } catch (thrown) {
      throw Refusal.withinKey(thrown, keys[i]);
    }
    this.writeByte(F.END);
  }

  private writeArray(array: unknown[]): void {
    const count = array.length;
    if (looksNumeric(array) && !mayHaveNamedKeys(array) && this.writeNumberArray(array)) return;
    const start = this.length;
    this.writeHeader(F.ARRAY, count);
    let i = 0;
    try {
      for (; i < count; i++) {
        const item = array[i];
        if (item === undefined && !(i in array)) break;
        this.write(item);
      }
    } catch (thrown) {
      throw Refusal.withinKey(thrown, i);
    }
    if (i < count || mayHaveNamedKeys(array)) {
      this.bytes[start] = F.IRREGULAR_ARRAY;
      this.writeByte(F.END);
      this.writeProperties(array, keysAfter(array, i));
    }
  }

  private writeByType(object: object): void {
    if (isHandle(object)) return this.writeHandle(object);
    const type = typeOf(object);
    if (type.kind === 'error') return this.writeError(object, type);
    const registration = registeredByPrototype.get(Object.getPrototypeOf(object));
    if (registration && this.writeRegistered(F.REGISTERED, object, registration)) return;
    switch (type.kind) {
      case 'date':
        this.writeByte(F.DATE);
        return this.writeNumber(Date.prototype.getTime.call(object));
      case 'regexp':
        this.writeByte(F.REGEXP);
        this.writeString((object as RegExp).source);
        return this.writeString((object as RegExp).flags);
      case 'boxed':
        this.writeByte(F.BOXED);
        return this.write(Object.getPrototypeOf(object).valueOf.call(object));
      case 'binary':
        return this.writeBinary(object as ArrayBuffer | ArrayBufferView, type);
    }
    if (this.insideError) object = salvage(object, type.kind, this.fits);
    else if (type.kind === 'instance' || type.kind === 'opaque') throw unsupported(object);
    if (type.kind === 'map') this.writeMap(object as Map<unknown, unknown>);
    else if (type.kind === 'set') this.writeSet(object as Set<unknown>);
    else if (Array.isArray(object)) this.writeArray(object);
    else this.writeObject(object as Fields);
  }

  private writeMap(map: Map<unknown, unknown>): void {
    this.writeByte(F.MAP);
    const values = map.values();
    let index = 0;
    for (const key of map.keys()) {
      const value = values.next().value;
      let isKeyWritten = false;
      try {
        this.write(key);
        isKeyWritten = true;
        this.write(value);
      } catch (thrown) {
        throw Refusal.within(thrown, mapStep(key, index, isKeyWritten));
      }
      index++;
    }
    this.writeByte(F.END);
  }

  private writeSet(set: Set<unknown>): void {
    this.writeByte(F.SET);
    let index = 0;
    try {
      for (const item of set) {
        this.write(item);
        index++;
      }
    } catch (thrown) {
      throw Refusal.within(thrown, `.values()[${index}]`);
    }
    this.writeByte(F.END);
  }

  private writeBinary(value: ArrayBuffer | ArrayBufferView, type: ValueType): void {
    const bytes = visibleBytes(value);
    const { resizable, maxByteLength } = value as { resizable?: boolean; maxByteLength?: number };
    if (type.name === 'ArrayBuffer' && resizable) {
      this.writeByte(F.RESIZABLE_BUFFER);
      this.writeNumber(maxByteLength!);
    } else this.writeHeader(F.BINARY, F.BINARY_TYPES.indexOf(type.name));
    this.writeNumber(bytes.length);
    if (bytes.length >= F.BLOB_MIN_BYTES) this.blobs.push(bytes);
    else this.writeBytes(bytes);
  }

  private writeHandle(handle: Handle): void {
    const { kind, id, data } = handle[HANDLE]();
    this.writeByte(F.HANDLE_INDEX);
    this.writeHeader(kind, this.handles.length);
    this.handles.push(id);
    this.handleObjects.push(handle);
    this.writeState(handle, data, '<handle>');
  }

  /** Inside an error, returns false with nothing written if the serializer fails. */
  private writeRegistered(tag: number, object: object, { name, serializer }: Registration): boolean {
    let state;
    try {
      state = serializer.encode(object);
    } catch (error) {
      if (this.insideError) return false;
      throw new Refusal(`the encode function registered for ${name} threw. See this error's cause.`, error);
    }
    if (this.insideError && (state === object || !(0 in salvage([state], 'array', this.fits)))) return false;
    this.writeByte(tag);
    this.writeString(name);
    this.writeState(object, state, `<${name} state>`);
    return true;
  }

  private writeState(owner: object, state: unknown, step: string): void {
    if (typeof state !== 'object') return this.write(state);
    (this.unfinished ??= new Set()).add(owner);
    try {
      this.write(state);
    } catch (thrown) {
      throw Refusal.within(thrown, step);
    }
    this.unfinished.delete(owner);
  }

  private writeError(error: object, type: ValueType): void {
    const wasInsideError = this.insideError;
    this.insideError = true;
    const prototype = Object.getPrototypeOf(error);
    const nearest = prototypeChain(prototype).find((link) => registeredByPrototype.has(link));
    const registration = nearest && registeredByPrototype.get(nearest);
    let fields = errorFields(error, type.name, this.fits);
    if (!registration || !this.writeRegistered(F.REGISTERED_ERROR, error, registration)) {
      this.writeByte(F.ERROR);
      this.writeString(type.name);
    } else if (nearest === prototype) {
      // The serializer decides what its own class sends, but cannot be expected to restore these.
      fields = fields.filter(({ key }) => key === 'stack' || key === 'cause');
    }
    for (const { key, enumerable, value } of fields) {
      this.writeString(key);
      this.write(enumerable);
      this.write(value);
    }
    this.writeByte(F.END);
    this.insideError = wasInsideError;
  }
}

function isPlainArray(value: object): value is unknown[] {
  return Array.isArray(value) && Object.getPrototypeOf(value) === Array.prototype;
}

function isPlainObject(value: object): value is Fields {
  return !isHandle(value) && Object.getPrototypeOf(value) === Object.prototype;
}

/** Uses `at`, because V8 boxes a whole array of floats to index it where it also indexes other arrays. */
function looksNumeric(array: unknown[]): boolean {
  return (
    array.length >= UNTAGGED_MIN_ITEMS &&
    typeof array.at(0) === 'number' &&
    typeof array.at(-1) === 'number' &&
    typeof array.at(array.length >>> 1) === 'number'
  );
}

function mapStep(key: unknown, index: number, isValue: boolean): string {
  if (!isValue) return `.keys()[${index}]`;
  if (typeof key === 'string') return `.get(${JSON.stringify(key.slice(0, 80))})`;
  return typeof key === 'number' ? `.get(${key})` : `.values()[${index}]`;
}
