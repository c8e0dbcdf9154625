// Times the codec's encode and decode beside v8.serialize and v8.deserialize.
// Usage: node bench/codec.js [pattern for the names of the rows to run]
import { deserialize, serialize } from 'node:v8';
import Benchmark from 'benchmark';
import { decode, Encoder } from '#src/codec/index.js';
import { formatSize, KB, MB } from '#src/common/sizes.js';

const TARGET_RATIO = 3;
const SIZES_BYTES = [100, KB, 100 * KB, 10 * MB, 100 * MB];

const list = (count, make) => Array.from({ length: Math.ceil(count) }, (_, i) => make(i));
const record = (i) => ({ id: i, name: `user ${i}`, score: i / 7, active: i % 2 === 0, tags: ['a', 'bc'] });
const tree = (nodes) =>
  nodes < 2
    ? { value: nodes, left: null, right: null }
    : { value: nodes, left: tree(nodes >> 1), right: tree((nodes - 1) >> 1) };

const smallValues = {
  undefined: undefined,
  number: 1234.5,
  '[]': [],
  '[1]': [1],
  'small object': { id: 1, name: 'small', values: [1, 2, 3] },
};

/** Each makes a value that v8.serialize writes in about so many bytes. */
const families = {
  records: (bytes) => list(bytes / 70, record),
  tree: (bytes) => tree(Math.ceil(bytes / 30)),
  'short strings': (bytes) => list(bytes / 12, (i) => `word-${i}`),
  'short two-byte strings': (bytes) => list(bytes / 20, (i) => `単語-${i}`),
  'long string': (bytes) => 'abcdefghié'.repeat(bytes / 10),
  'long two-byte string': (bytes) => 'abcd€'.repeat(bytes / 10),
  integers: (bytes) => list(bytes / 4, (i) => i * 7),
  floats: (bytes) => list(bytes / 9, (i) => i + 0.5),
  map: (bytes) => new Map(list(bytes / 15, (i) => [`key-${i}`, i])),
  dictionary: (bytes) => Object.fromEntries(list(bytes / 15, (i) => [`key-${i}`, i])),
};

const encoder = new Encoder(Buffer.allocUnsafeSlow(64 * KB));

function codecRoundTrip(value) {
  encoder.encode(value, 'value');
  const copy = decode(encoder.bytes, 0, encoder.length, {});
  encoder.reset();
  return copy;
}

/** The fastest sample, which a busy machine disturbs least. */
function seconds(fn) {
  const { stats, error } = new Benchmark(fn, { maxTime: 0.15, minTime: 0.02, minSamples: 3 }).run();
  if (error) throw error;
  return Math.min(...stats.sample);
}

function formatTime(time) {
  const [scale, unit] = time < 1e-6 ? [1e9, 'ns'] : time < 1e-3 ? [1e6, 'µs'] : [1e3, 'ms'];
  return `${(time * scale).toFixed(1)} ${unit}`.padStart(10);
}

function compare(name, make) {
  if (!new RegExp(process.argv[2] ?? '').test(name)) return;
  const value = make();
  const ours = seconds(() => codecRoundTrip(value));
  const theirs = seconds(() => deserialize(serialize(value)));
  const ratio = theirs / ours;
  const verdict = ratio < TARGET_RATIO ? `  below ${TARGET_RATIO}x` : '';
  console.log(
    `${name.padEnd(32)}${formatTime(ours)}${formatTime(theirs)}${ratio.toFixed(1).padStart(7)}x${verdict}`,
  );
}

// A real process has met many kinds of value, so V8 must not specialize for the first row.
for (const make of Object.values(families)) for (let i = 0; i < 200; i++) codecRoundTrip(make(KB));

console.log(`${'Encode and decode'.padEnd(32)}${'mobula'.padStart(10)}${'v8'.padStart(10)}`);
for (const [name, value] of Object.entries(smallValues)) compare(name, () => value);
for (const bytes of SIZES_BYTES) {
  for (const [name, make] of Object.entries(families))
    compare(`${name}, ${formatSize(bytes)}`, () => make(bytes));
}
