// Tune's speed, with file logging on: npm run bench:tune -- [--seconds 15] [CASE ...]
// With MOBULA_BENCH_PYTHON, a Python that has Ray, the same work is measured on Ray Tune with its actors reused.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { sampleProcessTree } from './support/process-tree.js';
import { isolatedPeer, python } from './support/ray.js';

const MB = 1e6;
const SAMPLE_INTERVAL_MS = 500;
/** Each case's variants, with the multiple of Ray's rate that each is to reach. */
const CASES = {
  trials_per_s: { '': 20 },
  results_per_s: { '': 10 },
  pause_small_per_s: { value: 50, directory: 50 },
  pause_80mb_per_s: { value: 4, directory: 2 },
  long_sweep: { first: undefined, last: undefined },
};

const { values, positionals } = parseArgs({
  options: { seconds: { type: 'string', default: '15' } },
  allowPositionals: true,
});
const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const rounded = (value) => Number(value.toPrecision(3));

/** The lines of JSON that a program prints, and the most memory that it and its descendants held. */
async function measure(command, args, stderr) {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', stderr] });
  let peakBytes = 0;
  const sample = () => (peakBytes = Math.max(peakBytes, sampleProcessTree(child.pid).memoryBytes));
  const timer = setInterval(sample, SAMPLE_INTERVAL_MS);
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  clearInterval(timer);
  if (code !== 0) throw new Error(`This failed: ${command} ${args.join(' ')}`);
  return {
    lines: output
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
    peakMb: Math.round(peakBytes / MB),
  };
}

async function measureRay(name) {
  const { lines, peakMb } = await measure(
    ...isolatedPeer('ray_tune_peer.py', [name, values.seconds]),
    'ignore',
  );
  return { rate: lines[0].value, peakMb };
}

const rows = {};
for (const name of positionals.length > 0 ? positionals : Object.keys(CASES)) {
  if (!Object.hasOwn(CASES, name)) throw new Error(`The cases are: ${Object.keys(CASES).join(', ')}`);
  const ray = python && name !== 'long_sweep' ? await measureRay(name) : undefined;
  for (const [variant, target] of Object.entries(CASES[name])) {
    const args = [pathOf('tune/workloads.js'), name, variant, values.seconds];
    const { lines, peakMb } = await measure(process.execPath, args, 'inherit');
    const [, rate] = lines[0].sort((a, b) => a - b);
    const comparison = ray && {
      'Ray/s': ray.rate,
      'Ray peak MB': ray.peakMb,
      times: rounded(rate / ray.rate),
      target,
    };
    rows[`${name} ${variant}`.trim()] = { 'mobula/s': rounded(rate), 'peak MB': peakMb, ...comparison };
    console.error(`${name} ${variant}: ${lines[0].map(rounded).join(', ')}`);
  }
}
console.table(rows);
