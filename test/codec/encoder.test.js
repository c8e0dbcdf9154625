import assert from 'node:assert/strict';
import { BLOB_MIN_BYTES, decode, Encoder, HANDLE, registerSerializer } from '#src/codec/index.js';
import { ReleasedRefError } from '#src/common/errors.js';
import { assertRefused, attachmentsOf, encode, makeHandle, roundTrip } from './helpers.js';

const decodeFrom = (encoder) => decode(encoder.bytes, 0, encoder.length, attachmentsOf(encoder));
const detach = (buffer) => structuredClone(buffer, { transfer: [buffer] });
const runsWhenRead = (action) => ({
  get value() {
    return action();
  },
});

describe('An encoder', () => {
  it('stays in its scratch buffer exactly when the stream fits', () => {
    const value = [1, 'one', 'two', 'three', 2];
    const { length } = encode(value);
    for (let size = 0; size < length + 3; size++) {
      const scratch = Buffer.alloc(size);
      const encoder = new Encoder(scratch);
      encoder.encode(value, 'value');
      assert.equal(encoder.bytes === scratch, size >= length);
      assert.deepEqual(decodeFrom(encoder), value);
      encoder.reset();
      assert.equal(encoder.bytes, scratch);
    }
  });

  it('starts afresh after a value, and after a throw', () => {
    const shared = { a: 'x', b: 'y', c: 'z' };
    const encoder = encode([shared, makeHandle(1, 2), new Uint8Array(BLOB_MIN_BYTES)]);
    assert.throws(() => encoder.encode([shared, () => {}], 'value'), { name: 'SerializationError' });
    encoder.encode([shared], 'arguments');
    assert.deepEqual([decodeFrom(encoder), encoder.blobs, encoder.handles], [[shared], [], []]);
  });

  it('may run inside another', () => {
    const value = [{ a: 1 }, runsWhenRead(() => roundTrip([{ b: 0 }, { a: 2 }])), { a: 3 }, { b: 4 }];
    assert.deepEqual(roundTrip(value), [{ a: 1 }, { value: [{ b: 0 }, { a: 2 }] }, { a: 3 }, { b: 4 }]);
  });

  it("lets a getter's error through", () => {
    assert.throws(() => encode([runsWhenRead(() => JSON.parse('{'))]), SyntaxError);
  });
});

describe('Binary data', () => {
  it('keeps a Buffer a Buffer, and gives each view its own copy of only its visible bytes', () => {
    const shared = new Int16Array(new SharedArrayBuffer(8)).fill(5);
    const views = [Buffer.from('secret-public').subarray(7), Float64Array.of(1, 2, 3).subarray(1, 2), shared];
    const copies = roundTrip(views);
    assert.deepEqual(copies, [Buffer.from('public'), Float64Array.of(2), Int16Array.of(5, 5, 5, 5)]);
    assert.deepEqual(
      copies.map(({ buffer }) => buffer.byteLength),
      [6, 8, 8],
    );
  });

  it('is listed beside the stream, once and uncopied, from the blob size up', () => {
    const large = new Float64Array(BLOB_MIN_BYTES).fill(3).subarray(1, 1 + BLOB_MIN_BYTES / 8);
    const value = [large, new Uint8Array(BLOB_MIN_BYTES - 1), large, Buffer.alloc(BLOB_MIN_BYTES + 1, 1)];
    const encoder = encode(value);
    assert.deepEqual(
      encoder.blobs.map(({ length }) => length),
      [BLOB_MIN_BYTES, BLOB_MIN_BYTES + 1],
    );
    assert.equal(encoder.blobs[0].buffer, large.buffer);
    assert.deepEqual(decodeFrom(encoder), value);
  });

  it('may be over 2 GB', () => {
    const { bytes, length, blobs } = encode(new Uint8Array(2 ** 31 + 1));
    const blob = (index, byteLength) => (byteLength === 2 ** 31 + 1 ? blobs[index].buffer : assert.fail());
    assert.equal(decode(bytes, 0, length, { blob }).length, 2 ** 31 + 1);
  });

  it('is refused if it is detached or shrunk, beforehand or by a getter', () => {
    const view = new Uint8Array(BLOB_MIN_BYTES);
    assertRefused([view, runsWhenRead(() => void detach(view.buffer))], /detached/);
    assertRefused({ view }, /value\.view: .*detached/);
    assertRefused(view.buffer, /detached/);
    const buffer = new ArrayBuffer(2 * BLOB_MIN_BYTES, { maxByteLength: 2 * BLOB_MIN_BYTES });
    assertRefused([new Uint8Array(buffer), runsWhenRead(() => buffer.resize(BLOB_MIN_BYTES))], /shrunk/);
  });
});

describe('Handles', () => {
  it('are listed by id, keep their identity, and carry their data, at any depth', () => {
    const ref = makeHandle(255, 2 ** 50);
    const actor = new Proxy(() => {}, { get: (_, key) => makeHandle(1, 7, { name: 'a', ref })[key] });
    const value = { ref, inner: new Map([[1, [actor, ref]]]) };
    assert.deepEqual(encode(value).handles, [2 ** 50, 7]);
    const copy = roundTrip(value);
    assert.deepEqual(copy.ref, { id: 2 ** 50, kind: 255, data: undefined });
    assert.deepEqual(copy.inner.get(1)[0], { id: 7, kind: 1, data: { name: 'a', ref: copy.ref } });
    assert.equal(copy.inner.get(1)[1], copy.ref);
  });

  it('may throw, on either side', () => {
    const fail = () => {
      throw new ReleasedRefError('released');
    };
    assert.throws(() => encode([{ [HANDLE]: fail }]), ReleasedRefError);
    const { bytes, length } = encode([makeHandle(0, 1)]);
    assert.throws(() => decode(bytes, 0, length, { handle: fail }), ReleasedRefError);
  });
});

describe('What would arrive changed', () => {
  class Model {}
  const cases = {
    'a function': [() => {}, /function/],
    'a symbol': [Symbol('s'), /symbol/],
    'an instance': [new Model(), /instance of Model.*registerSerializer\(Model/],
    'a subclass of Map': [new (class Cache extends Map {})(), /instance of Cache/],
    'a subclass of Array': [new (class Row extends Array {})(), /instance of Row/],
    'a class that is only named Date': [new (class Date {})(), /instance of Date/],
    'a false Map': [Object.create(Map.prototype), /instance of Map/],
    'an object that inherits data': [Object.create({ a: 1 }), /instance/],
    'a URL': [new URL('file:///a'), /instance of URL/],
    'a SharedArrayBuffer': [new SharedArrayBuffer(1), /SharedArrayBuffer.*typed array/],
    'a promise': [Promise.resolve(), /Await/],
    'a WeakMap': [new WeakMap(), /WeakMap/],
  };
  for (const [name, [value, message]] of Object.entries(cases)) {
    it(`is refused: ${name}`, () => assertRefused({ value }, message));
  }

  it('is named by its path', () => {
    const fn = () => {};
    assertRefused([{ model: { fn } }], /serialize arguments\[0\]\.model\.fn: /, 'arguments');
    assertRefused(
      { 'a b': new Map([['k', new Set([1, fn])]]) },
      /value\["a b"\]\.get\("k"\)\.values\(\)\[1\]: /,
    );
    assertRefused(new Map([[fn, 1]]), /value\.keys\(\)\[0\]: /);
    assertRefused(Object.assign([], { 9: Object.assign([1], { fn }) }), /value\[9\]\.fn: /);
  });
});

describe('registerSerializer', () => {
  class Box {
    constructor(content) {
      this.content = content;
    }
  }
  const boxes = { encode: ({ content }) => ({ content }), decode: ({ content }) => new Box(content) };
  before(() => registerSerializer(Box, boxes));

  it('keeps the class and identity of instances, and the handles in them', () => {
    const shared = {};
    const box = new Box(new Box([shared, makeHandle(1, 9)]));
    const [first, second, third] = roundTrip([box, box, shared]);
    assert.deepEqual(first, new Box(new Box([{}, { id: 9, kind: 1, data: undefined }])));
    assert.equal(first, second);
    assert.equal(first.content.content[0], third);
  });

  it('lets a hook decode', () => {
    class Packed {}
    registerSerializer(Packed, { encode: () => 0, decode: () => roundTrip([{ z: 'x' }, 'y', 'z', 'w']) });
    const copy = roundTrip(['a', 'b', { c: 'c' }, new Packed(), { c: 'd' }]);
    assert.deepEqual(copy, ['a', 'b', { c: 'c' }, [{ z: 'x' }, 'y', 'z', 'w'], { c: 'd' }]);
  });

  it('refuses a subclass, a cycle through the state, and state that is not data', () => {
    assertRefused(new (class Crate extends Box {})(), /instance of Crate/);
    const box = new Box();
    box.content = [box];
    assertRefused(box, /value<Box state>\.content\[0\]: .*cycle/);
    assertRefused(new Box(() => {}), /value<Box state>\.content: it is a function/);
  });

  it('reports a hook that throws, with its error as the cause', () => {
    class Fragile {}
    const cause = new Error('broken');
    const fail = () => {
      throw cause;
    };
    registerSerializer(Fragile, { encode: fail, decode: fail });
    assert.throws(() => encode(new Fragile()), { name: 'SerializationError', cause });
    registerSerializer(Fragile, { encode: () => 1, decode: fail });
    assert.throws(() => roundTrip(new Fragile()), { name: 'SerializationError', cause });
  });

  it('gives the remedy to a receiver that lacks the class', () => {
    const encoder = encode(new Box(1));
    encoder.bytes.write('Bag', encoder.bytes.indexOf('Box'));
    assert.throws(() => decodeFrom(encoder), {
      name: 'SerializationError',
      message: /Bag.*registerSerializer/,
    });
  });

  it('refuses a second class under one name, and what is not a class or a serializer', () => {
    const invalid = (message) => ({ name: 'InvalidArgumentError', message });
    assert.throws(() => registerSerializer(class Box {}, boxes), invalid(/already registered as "Box"/));
    assert.throws(() => registerSerializer(class {}, boxes), invalid(/needs a name/));
    assert.throws(() => registerSerializer(Object, boxes), invalid(/needs a class/));
    assert.throws(() => registerSerializer(Box, {}), invalid(/encode function/));
  });
});
