// Round trips through the codec, and a strict comparison of what comes back.
import assert from 'node:assert/strict';
import { types } from 'node:util';
import { decode, Encoder, HANDLE } from '#src/codec/index.js';

export const SEED = 20270102;

export const makeHandle = (kind, id, data) => ({ [HANDLE]: () => ({ kind, id, data }) });

export function encode(value, rootName = 'value') {
  const encoder = new Encoder(Buffer.alloc(256));
  encoder.encode(value, rootName);
  return encoder;
}

export function attachmentsOf({ blobs, handles }) {
  return {
    blob: (index) => blobs[index].slice().buffer,
    handle: (index, kind, data) => ({ id: handles[index], kind, data }),
  };
}

/** Decodes from an odd offset, and then overwrites the bytes, as the runtime does. */
export function roundTrip(value) {
  const encoder = encode(value);
  const bytes = Buffer.alloc(encoder.length + 6, 0xd8);
  encoder.bytes.copy(bytes, 3, 0, encoder.length);
  const copy = decode(bytes, 3, 3 + encoder.length, attachmentsOf(encoder));
  bytes.fill(0xaa);
  return copy;
}

export function assertRefused(value, message, rootName) {
  assert.throws(() => encode(value, rootName), { name: 'SerializationError', message });
}

/** Unlike deepStrictEqual, it also compares order and which objects are the same one. */
export function assertSameGraph(actual, expected) {
  const expectedOf = new Map();
  const matched = new Set();
  const pending = [[actual, expected]];
  while (pending.length > 0) {
    const [a, e] = pending.pop();
    if (Object(e) !== e) assert.equal(a, e);
    else if (expectedOf.has(a) || matched.has(e)) assert.ok(expectedOf.get(a) === e, 'identity differs');
    else {
      expectedOf.set(a, e);
      matched.add(e);
      assert.equal(Object.getPrototypeOf(a), Object.getPrototypeOf(e));
      const [partsA, partsE] = [partsOf(a), partsOf(e)];
      assert.equal(partsA.length, partsE.length);
      partsA.forEach((part, i) => pending.push([part, partsE[i]]));
    }
  }
}

export function partsOf(object) {
  if (ArrayBuffer.isView(object))
    return [Buffer.from(object.buffer, object.byteOffset, object.byteLength).toString('hex')];
  if (types.isArrayBuffer(object)) return [Buffer.from(object).toString('hex'), object.maxByteLength];
  if (types.isMap(object)) return [...object.keys(), ...object.values()];
  if (types.isSet(object)) return [...object];
  if (types.isDate(object) || types.isBoxedPrimitive(object)) return [object.valueOf()];
  if (types.isNativeError(object)) return [object.message, object.stack, 'cause' in object, object.cause];
  return Reflect.ownKeys(object)
    .flatMap((key) => [key, object[key]])
    .concat(types.isRegExp(object) ? String(object) : []);
}
