import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { parse } from 'node:querystring';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { decode } from '#src/codec/index.js';
import { anyValue, VIEW_TYPES } from './arbitraries.js';
import { assertSameGraph, encode, roundTrip, SEED } from './helpers.js';

const list = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const assertClones = (value) => assertSameGraph(roundTrip(value), structuredClone(value));

const examples = {
  numbers: [0, -0, 63, 64, -1, 2 ** 31 - 1, 2 ** 31, -(2 ** 31), 0.1, NaN, -Infinity, 5e-324],
  'big integers': [0n, -1n, 2n ** 64n, -(7n ** 5000n)],
  'strings of every length': list(1100, (i) => ['é'.repeat(i), '€'.repeat(i)]),
  'lone surrogates': ['\ud800', 'a\udc00b', '\udfff'.repeat(500), { '\ud800': 1 }],
  'only empty strings': list(10, () => ''),
  'holes and sparse arrays': [
    new Array(3),
    Object.assign([1], { 2: undefined }),
    Object.assign([], { 4_000_000_000: 1 }),
  ],
  'named properties of arrays': [0, 3, 20, 127, 128, 5000].flatMap((count) => [
    Object.assign(list(count, Number), { unit: 'ms' }),
    Object.assign(list(count, String), { '-1': 1, 4294967295: 2 }),
  ]),
  'arrays that are nearly all numbers': [-0, 0.5, 2 ** 31, '1', null, undefined].map((odd) =>
    list(200, Number).with(7, odd),
  ),
  'a hole that a named property makes up for': [20, 200].map((count) => {
    const array = Object.assign(list(count, Number), { extra: 1 });
    delete array[3];
    return array;
  }),
  'objects with many keys': Object.fromEntries([...list(600, (i) => [`k${i}`, i]), ['__proto__', { a: 1 }]]),
  'more shapes than the cache holds': list(12_000, (i) => ({ [`key${i % 6000}`]: i, [`${i % 6000}k`]: 0 })),
  'shapes that recur late, with wide and long keys': list(2000, (i) => ({
    [`列${i % 300}`]: i,
    ['k'.repeat(i % 150)]: 0,
  })),
  'long arrays of numbers that change type late': [1, 0.5, 'text'].map((odd) =>
    list(10_000, Number).with(9000, odd),
  ),
  'arrays that hide their methods': [
    Object.assign(list(20, Number), { at: 1, slice: 2, constructor: 3 }),
    Object.setPrototypeOf(list(20, Number), null),
  ],
  'objects with no prototype': [Object.assign(Object.create(null), { a: 1 }), parse('a=1&b=2')],
  'getters, hidden keys and symbol keys': Object.defineProperties(
    { [Symbol('s')]: 1 },
    { shown: { get: () => 2, enumerable: true }, hidden: { value: 3 } },
  ),
  'dates, patterns and boxes': [
    new Date(),
    new Date(NaN),
    /a\/[€]/dgimsuy,
    ...[1, -0, 's', true, 2n].map(Object),
  ],
  'every kind of view': VIEW_TYPES.map((View) => new View(Uint8Array.from(list(16, Number)).buffer)),
  buffers: [new ArrayBuffer(0), Uint8Array.of(1, 2).buffer, new ArrayBuffer(4, { maxByteLength: 64 })],
  'values from another realm': runInNewContext(
    '({ a: [1, , 2], m: new Map([[1, new Set([{}])]]), d: new Date(5), r: /x/g, b: Object(1n), f: new Float32Array(2), u: new ArrayBuffer(2) })',
  ),
};

describe('The codec gives what structuredClone gives', () => {
  for (const [name, value] of Object.entries(examples)) it(`for ${name}`, () => assertClones(value));

  it('for random graphs', () => {
    fc.assert(fc.property(anyValue, assertClones), { seed: SEED, numRuns: 1000 });
  });

  it('for random values sent one after another, by one encoder, often enough to compile their shapes', () => {
    const encoder = encode(null);
    const property = fc.property(anyValue, (value) => {
      const expected = structuredClone(value);
      let copy;
      for (let i = 0; i < 210; i++) {
        encoder.encode(value, 'value');
        copy = decode(encoder.bytes, 0, encoder.length, {});
      }
      assertSameGraph(copy, expected);
    });
    fc.assert(property, { seed: SEED, numRuns: 40 });
  });

  it('for objects that are shared, early or late in a large value', () => {
    const objects = list(1000, (i) => [{ i }, new Date(i), list(20, Number), new Uint8Array(1)][i % 4]);
    assertClones([objects, list(1000, (i) => objects[(i * 7) % 1000])]);
  });

  it('for hostile keys, once their shapes are compiled, in trees and in cycles', () => {
    const keys = ['__proto__', 'constructor', '"});throw 1;//', '\\', '\u2028', '${x}', '*/', '\0', '1', ''];
    const records = keys.flatMap((key) => list(300, (i) => ({ [key]: { i }, other: i })));
    assertClones(records);
    for (const record of records) record.other = record;
    assertClones(records);
  });

  it('for a getter that deletes a later property, or adds to the set that holds it', () => {
    const deleting = () => ({
      get a() {
        return delete this.b;
      },
      b: 1,
      c: 2,
    });
    assertSameGraph(roundTrip(deleting()), structuredClone(deleting()));
    const set = new Set();
    const adding = () => ({
      get size() {
        return set.add(adding()).size;
      },
    });
    assert.deepEqual(roundTrip(set.add(adding())), new Set([{ size: 2 }]));
  });

  it('in a new process, even one that forbids generated code and has frozen Object.prototype', () => {
    const value = list(500, (i) => ({ id: i, name: `n${i}`, more: { toString: i } }));
    const { bytes, length } = encode(value);
    const program = `
      import { readFileSync } from 'node:fs';
      import { decode } from '#src/codec/index.js';
      const bytes = readFileSync(0);
      Object.freeze(Object.prototype);
      console.log(JSON.stringify(decode(bytes, 0, bytes.length, {})));`;
    const flags = ['--disallow-code-generation-from-strings', '--input-type=module', '-e', program];
    const output = execFileSync(process.execPath, flags, { input: bytes.subarray(0, length) });
    assert.deepEqual(JSON.parse(output), value);
  });
});
