// Times the codec's encode and decode beside v8.serialize with v8.deserialize, and beside structuredClone.
// Usage: node bench/codec.js [sizes, such as 1KB,100MB] [pattern for the names of the rows to run]
import { deserialize, serialize } from 'node:v8';
import { decode, Encoder } from '#src/codec/index.js';
import { KB, parseSize } from '#src/common/sizes.js';
import { families, tinyValues } from './support/values.js';

const [sizes = '100B,1KB,100KB,10MB', pattern = ''] = process.argv.slice(2);
const ROUNDS = 5;
const BATCH_SECONDS = 0.02;
const TARGET_OVER_V8 = 3;
const TARGET_OVER_CLONE = 2;

const encoder = new Encoder(Buffer.allocUnsafeSlow(64 * KB));

function codecRoundTrip(value) {
  encoder.encode(value, 'value');
  const copy = decode(encoder.bytes, 0, encoder.length, {});
  encoder.reset();
  return copy;
}

/** Processor time counts the collector's threads, and leaves out the other processes of a busy machine. */
function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function secondsPerCall(fn, value) {
  const start = cpuSeconds();
  for (let calls = 0, step = 1; ; step *= 2) {
    for (let i = 0; i < step; i++) fn(value);
    calls += step;
    const elapsed = cpuSeconds() - start;
    if (elapsed >= BATCH_SECONDS) return elapsed / calls;
  }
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
  // Each has its own value, and they take turns, so that none gains from what another did.
  const runs = [codecRoundTrip, (value) => deserialize(serialize(value)), structuredClone].map((fn) => {
    const value = make();
    // This flattens its strings, which the peers would otherwise do only in their first call.
    serialize(value);
    return { fn, value, samples: [] };
  });
  for (let round = 0; round < ROUNDS; round++) {
    for (const { fn, value, samples } of runs) samples.push(secondsPerCall(fn, value));
  }
  const [ours, v8, clone] = runs.map(({ samples }) => samples.sort((a, b) => a - b)[ROUNDS >> 1]);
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
