import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { getHeapStatistics } from 'node:v8';
import fc from 'fast-check';
import * as F from '#src/codec/format.js';
import { decode } from '#src/codec/index.js';
import { anyValue, WRAPPERS } from './arbitraries.js';
import { assertRefused, assertSameGraph, encode, makeHandle, roundTrip, SEED } from './helpers.js';

const DAMAGED = { name: 'SerializationError', message: /damaged/ };
const attachments = { blob: () => new ArrayBuffer(8), handle: () => ({}) };
const decodeBytes = (bytes) => decode(Buffer.from(bytes), 0, bytes.length, attachments);

function assertValueOrRefusal(bytes) {
  try {
    decodeBytes(bytes);
  } catch (thrown) {
    assert.equal(thrown.name, 'SerializationError');
  }
}

function streamOf(value) {
  const { bytes, length } = encode(value);
  return bytes.subarray(0, length);
}

function nest(depth, wrap) {
  let value = null;
  for (let i = 0; i < depth; i++) value = wrap(value);
  return value;
}

describe('Nesting', () => {
  for (const [name, wrap] of Object.entries(WRAPPERS)) {
    it(`of ${name} works up to the limit, and is refused past it`, () => {
      assertSameGraph(roundTrip(nest(F.MAX_DEPTH, wrap)), nest(F.MAX_DEPTH, wrap));
      assertRefused(nest(F.MAX_DEPTH + 1, wrap), /^.{0,400}nested too deeply/);
    });
  }

  it('is refused without a crash when the stack ends first, while V8 has yet to optimize the refusal', () => {
    const program = `
      import { Encoder } from '#src/codec/index.js';
      let value = null;
      for (let i = 0; i < 2000; i++) value = { next: value };
      for (const refused of [{ symbol: Symbol() }, value]) {
        try {
          new Encoder(Buffer.alloc(64)).encode(refused, 'value');
        } catch (error) {
          console.log(error.message);
        }
      }`;
    const flags = ['--stack-size=300', '--input-type=module', '-e', program];
    assert.match(execFileSync(process.execPath, flags, { encoding: 'utf8' }), /nested too deeply/);
  });

  it('is refused in the same way when the caller has used most of the stack', () => {
    const value = nest(F.MAX_DEPTH, WRAPPERS.objects);
    const stream = streamOf(value);
    for (const action of [() => encode(value), () => decodeBytes(stream)]) {
      const descend = (depth) => (depth % 200 === 0 && action(), descend(depth + 1));
      assert.throws(() => descend(0), { name: 'SerializationError', message: /nested too deeply/ });
    }
  });
});

describe('Damaged bytes', () => {
  it('are refused when cut short or padded', () => {
    const stream = streamOf([{ a: 1.5, b: ['x', 'y€', 'z', 'w'] }, new Map([[1n, Buffer.from('abc')]])]);
    for (let end = 0; end < stream.length; end++) assert.throws(() => decode(stream, 0, end, {}), DAMAGED);
    assert.throws(() => decodeBytes([...stream, 0]), DAMAGED);
  });

  it('cannot claim more items, or more depth, than they hold', () => {
    const huge = [0xff, 0xff, 0xff, 0x0f];
    for (const tag of [F.ARRAY, F.INT32_ARRAY, F.FLOAT64_ARRAY, F.LATIN1_STRING, F.UTF16_STRING]) {
      assert.throws(() => decodeBytes([F.TREE, tag, ...huge, 0]), DAMAGED);
    }
    assert.throws(() => decodeBytes([F.TREE, ...new Array(100_000).fill(F.SET)]), DAMAGED);
  });

  it('take no memory for the holes of an array', () => {
    const before = process.memoryUsage().heapUsed;
    const array = decodeBytes([F.TREE, F.IRREGULAR_ARRAY, 0xff, 0xff, 0xff, 0x0f, F.END, F.END]);
    assert.equal(array.length, 2 ** 25 - 1);
    assert.ok(process.memoryUsage().heapUsed - before < 2 ** 25);
  });

  it('made at random give a value in proportion to their length, or a SerializationError', () => {
    const byte = fc.oneof(fc.nat(3), fc.nat(255), fc.integer({ min: 0xc0, max: 0xea }), fc.constant(0xff));
    const property = fc.property(fc.nat(1), fc.array(byte, { maxLength: 24, size: 'max' }), (flag, rest) => {
      const before = getHeapStatistics().used_heap_size;
      assertValueOrRefusal([flag, ...rest]);
      assert.ok(getHeapStatistics().used_heap_size - before < 2 ** 22);
    });
    fc.assert(property, { seed: SEED, numRuns: 20_000 });
  });

  it('give some value or a SerializationError, and change no prototype', () => {
    const prototypes = [Object, Array, Error].map(({ prototype }) => prototype);
    const before = prototypes.map(Reflect.ownKeys);
    const error = Object.assign(new TypeError('bad'), { stack: 's', ref: makeHandle(1, 1, {}) });
    const rare = [error, /a/g, new ArrayBuffer(2, { maxByteLength: 4 }), { ['__proto__']: { polluted: 1 } }];
    const edits = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.integer({ min: 0xc0, max: 0xea }))), {
      minLength: 1,
      maxLength: 3,
    });
    const property = fc.property(
      anyValue,
      fc.array(edits, { minLength: 40, maxLength: 40 }),
      (value, trials) => {
        const streams = [streamOf(value), streamOf(rare)];
        for (const [i, trial] of trials.entries()) {
          const bytes = Buffer.from(streams[i % 2]);
          for (const [at, byte] of trial) bytes[at % bytes.length] = byte;
          assertValueOrRefusal(bytes);
        }
      },
    );
    fc.assert(property, { seed: SEED, numRuns: 150 });
    assert.deepEqual(prototypes.map(Reflect.ownKeys), before);
  });
});
