// Round trips through the codec, and a strict comparison of what comes back.
import assert from 'node:assert/strict';
import { types } from 'node:util';
import fc from 'fast-check';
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

function partsOf(object) {
  if (ArrayBuffer.isView(object))
    return [Buffer.from(object.buffer, object.byteOffset, object.byteLength).toString('hex')];
  if (types.isArrayBuffer(object)) return [Buffer.from(object).toString('hex'), object.maxByteLength];
  if (types.isMap(object)) return [...object.keys(), ...object.values()];
  if (types.isSet(object)) return [...object];
  if (types.isDate(object) || types.isBoxedPrimitive(object)) return [object.valueOf()];
  return Reflect.ownKeys(object)
    .flatMap((key) => [key, object[key]])
    .concat(types.isRegExp(object) ? String(object) : []);
}

const unit = (max) => fc.integer({ min: 0, max }).map((code) => String.fromCharCode(code));
const text = fc.oneof(
  fc.string({ unit: unit(0xff) }),
  fc.string({ unit: unit(0xffff) }),
  fc.tuple(unit(0x17f), fc.nat(400)).map(([char, count]) => char.repeat(count)),
);
const key = fc.oneof(
  fc.constantFrom('a', 'b', '', '0', '7', '-1', '1.5', '__proto__', 'toString', 'x"y\n'),
  text,
);
const number = fc.oneof(fc.integer({ min: -2, max: 70 }), fc.integer(), fc.double());
const primitive = fc.oneof(number, text, fc.bigInt(), fc.constantFrom(true, false, null, undefined));

function withProperties(target, entries) {
  for (const [name, value] of entries) {
    Object.defineProperty(target, name, { value, enumerable: true, writable: true, configurable: true });
  }
  return target;
}

const { value: tree } = fc.letrec((tie) => {
  const entries = (keys) => fc.array(fc.tuple(keys, tie('value')), { maxLength: 5 });
  const list = fc.oneof(
    fc.array(tie('value'), { maxLength: 5 }),
    fc.sparseArray(tie('value'), { maxLength: 3000, maxNumElements: 4 }),
    fc.array(fc.integer(), { minLength: 14, maxLength: 150 }),
    fc.array(fc.oneof({ arbitrary: number, weight: 30 }, primitive), { minLength: 14, maxLength: 40 }),
  );
  return {
    value: fc.oneof(
      { maxDepth: 4 },
      primitive,
      fc.oneof(fc.date(), fc.float64Array(), fc.uint8Array(), fc.bigInt64Array(), primitive.map(Object)),
      list,
      fc.tuple(list, entries(key)).map(([array, named]) => withProperties(array, named)),
      entries(key).map((named) => withProperties({}, named)),
      entries(key).map((named) => withProperties(Object.create(null), named)),
      entries(tie('value')).map((pairs) => new Map(pairs)),
      fc.array(tie('value'), { maxLength: 5 }).map((items) => new Set(items)),
    ),
  };
});

/** Trees, with links added between their objects to make cycles and sharing. */
export const anyValue = fc
  .tuple(fc.array(tree, { maxLength: 8 }), fc.array(fc.tuple(fc.nat(), fc.nat()), { maxLength: 4 }))
  .map(([trees, links]) => {
    const objects = new Set([trees]);
    for (const object of objects) {
      for (const part of partsOf(object)) if (Object(part) === part) objects.add(part);
    }
    const all = [...objects];
    for (const [from, to] of links.map((link) => link.map((index) => all[index % all.length]))) {
      if (from instanceof Map) from.set('link', to);
      else if (from instanceof Set) from.add(to);
      else if (Array.isArray(from) || Object.getPrototypeOf(from) === Object.prototype) from.link = to;
    }
    return trees;
  });
