// Times the codec's encode and decode beside v8.serialize with v8.deserialize, and beside structuredClone.
// Usage: node bench/codec.js [sizes, such as 1KB,100MB] [pattern for the names of the rows to run]
import { deserialize, serialize } from 'node:v8';
import Benchmark from 'benchmark';
import { decode, Encoder } from '#src/codec/index.js';
import { KB, parseSize } from '#src/common/sizes.js';
import { families, tinyValues } from './support/values.js';

const [sizes = '100B,1KB,100KB,10MB', pattern = ''] = process.argv.slice(2);
const TARGET_OVER_V8 = 3;
const TARGET_OVER_CLONE = 2;

const encoder = new Encoder(Buffer.allocUnsafeSlow(64 * KB));

function codecRoundTrip(value) {
  encoder.encode(value, 'value');
  const copy = decode(encoder.bytes, 0, encoder.length, {});
  encoder.reset();
  return copy;
}

/** The fastest sample, which a busy machine disturbs least. */
function seconds(fn) {
  const { stats, error } = new Benchmark(fn, { maxTime: 0.1, minTime: 0.004, minSamples: 3 }).run();
  if (error) throw error;
  return Math.min(...stats.sample);
}

function formatTime(time) {
  const [scale, unit] = time < 1e-6 ? [1e9, 'ns'] : time < 1e-3 ? [1e6, 'µs'] : [1e3, 'ms'];
  return `${(time * scale).toFixed(1)} ${unit}`.padStart(10);
}

function formatRatio(ratio, target) {
  return `${ratio.toFixed(1)}x${ratio < target ? '*' : ' '}`.padStart(10);
}

function compare(name, make) {
  if (!new RegExp(pattern).test(name)) return;
  const value = make();
  // The peers go first: a use by optimized JavaScript can turn arrays into a kind that slows them.
  const v8 = seconds(() => deserialize(serialize(value)));
  const clone = seconds(() => structuredClone(value));
  const ours = seconds(() => codecRoundTrip(value));
  const ratios = formatRatio(v8 / ours, TARGET_OVER_V8) + formatRatio(clone / ours, TARGET_OVER_CLONE);
  console.log(name.padEnd(32) + formatTime(ours) + ratios);
}

// A real process has met many kinds of value, so V8 must not specialize for the first row.
for (const make of Object.values(families)) for (let i = 0; i < 200; i++) codecRoundTrip(make(KB));

console.log(`${'Encode and decode'.padEnd(32)}      time    vs. v8 vs. clone  (* is below the target)`);
for (const [name, value] of Object.entries(tinyValues)) compare(name, () => value);
for (const size of sizes.split(',')) {
  const bytes = parseSize(size);
  for (const [name, make] of Object.entries(families)) compare(`${name}, ${size}`, () => make(bytes));
}
