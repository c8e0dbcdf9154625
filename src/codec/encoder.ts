// Walks a value once and writes its stream. Large buffers and handles are listed beside the stream.

import { ContainerWriter } from './containers.js';
import * as F from './format.js';
import { Identities } from './identity.js';
import { detached, HANDLE, isHandle, prototypeChain, typeOf, unsupported, visibleBytes } from './kinds.js';
import type { Handle, Kind, ValueType } from './kinds.js';
import { isStackOverflow, Refusal, tooDeep, within } from './refusal.js';
import { errorFields, isData, salvage } from './salvage.js';
import { registeredByPrototype, type Registration } from './serializers.js';
import type { Fields } from './shapes.js';

/** A level inside an error takes more stack, and what lies deeper is dropped. */
const ERROR_MAX_DEPTH = 1000;

export class Encoder extends ContainerWriter {
  /** The visible bytes of each buffer or view of `BLOB_MIN_BYTES` or more, in order. They are not copies. */
  blobs: Uint8Array[] = [];
  /** The id of each handle, in order. */
  handles: number[] = [];
  /** The handles themselves, which must not be collected while only their ids are in use. */
  handleObjects: Handle[] = [];

  private readonly identities = new Identities();
  private depth = 0;
  private insideError = false;
  /** Objects that the receiver can make only after their contents, which so cannot refer back to them. */
  private unfinished: Set<object> | undefined;
  /** Objects that lost something inside an error, and so may not also appear outside one. */
  private altered: Set<object> | undefined;
  private alterations = 0;
  private readonly fits = (object: object): boolean =>
    this.depth < ERROR_MAX_DEPTH && !this.unfinished?.has(object);

  /**
   * `rootName` starts the path in an error's message.
   * An array named `'arguments'` is taken for a call's own list, which has only items.
   */
  encode(value: unknown, rootName: string): void {
    this.reset();
    try {
      this.writeByte(F.TREE);
      if (rootName === 'arguments') this.bareArray = value;
      this.write(value);
      // Each has a fixed length, so it is empty once a getter has detached or shrunk its buffer.
      for (let i = 0; i < this.blobs.length; i++) if (this.blobs[i].length === 0) throw detached();
      this.finish();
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
    this.forgetShapes();
    this.depth = 0;
    this.insideError = false;
    this.unfinished = this.altered = this.bareArray = undefined;
  }

  protected write(value: unknown): void {
    if (typeof value === 'number') this.writeNumber(value);
    else if (typeof value === 'string') this.writeString(value);
    else if (typeof value === 'boolean') this.writeByte(value ? F.TRUE : F.FALSE);
    else if (value === undefined) this.writeByte(F.UNDEFINED);
    else if (value === null) this.writeByte(F.NULL);
    else if (typeof value !== 'object' && typeof value !== 'function') this.writeRarePrimitive(value);
    else if (this.begin(value)) {
      const kind = plainKind(value) ?? this.writeUnlessContainer(value);
      if (kind && this.insideError) this.writeSalvaged(value);
      else if (kind === 'object') this.writeObject(value as Fields);
      else if (kind === 'array') this.writeArray(value as unknown[]);
      else if (kind === 'map') this.writeMap(value as Map<unknown, unknown>);
      else if (kind === 'set') this.writeSet(value as Set<unknown>);
      else if (kind) throw unsupported(value);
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
    if (this.altered?.has(object)) {
      if (!this.insideError)
        throw new Refusal('it is not all plain data, which only an error may hold. Pass plain data.');
      this.alterations++;
    }
    this.bytes[0] = F.GRAPH;
    this.writeHeader(F.BACK_REFERENCE, number);
    return false;
  }

  /** Returns the kind of what it leaves unwritten, so that this frame is off the stack while that recurses. */
  private writeUnlessContainer(object: object): Kind | void {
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
    return type.kind;
  }

  private writeSalvaged(object: object): void {
    const alterationsBefore = this.alterations;
    const { copy, isWhole } = salvage(object, this.fits);
    if (!isWhole) this.alterations++;
    if (copy instanceof Map) this.writeMap(copy);
    else if (copy instanceof Set) this.writeSet(copy);
    else if (Array.isArray(copy)) this.writeArray(copy);
    else this.writeObject(copy as Fields);
    if (this.alterations > alterationsBefore) (this.altered ??= new Set()).add(object);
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
    if (this.insideError && (state === object || !isData(state, this.fits))) return false;
    this.writeByte(tag);
    this.writeString(name);
    this.writeState(object, state, `<${name} state>`);
    return true;
  }

  private writeState(owner: object, state: unknown, step: string): void {
    if (state === undefined) return this.write(state);
    (this.unfinished ??= new Set()).add(owner);
    try {
      this.write(state);
    } catch (thrown) {
      throw within(thrown, step);
    }
    this.unfinished.delete(owner);
  }

  private writeError(error: object, type: ValueType): void {
    const { insideError, alterations } = this;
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
      fields = fields.filter(({ key }) => key === 'message' || key === 'stack' || key === 'cause');
    }
    for (const { key, enumerable, value } of fields) {
      this.writeString(key);
      this.write(enumerable);
      this.write(value);
    }
    this.writeByte(F.END);
    this.insideError = insideError;
    this.alterations = alterations;
  }
}

/** Recognizes the two commonest kinds at little cost. */
function plainKind(value: object): Kind | undefined {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Object.prototype) return isHandle(value) ? undefined : 'object';
  return prototype === Array.prototype && Array.isArray(value) ? 'array' : undefined;
}
