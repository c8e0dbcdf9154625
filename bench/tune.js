// Tune's speed, with file logging on: npm run bench:tune -- [--seconds 30] [CASE ...]
// With MOBULA_BENCH_PYTHON, a Python that has Ray, the same work is measured on Ray Tune with its actors reused.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { sampleProcessTree } from './support/process-tree.js';
import { isolatedPeer, python } from './support/ray.js';

const WORKLOADS = fileURLToPath(new URL('tune/workloads.js', import.meta.url));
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
  options: { seconds: { type: 'string', default: '30' } },
  allowPositionals: true,
});
const rounded = (value) => Number(value.toPrecision(3));

/** The lines of JSON that a program prints, and the most memory that it and its descendants held. */
async function measure(name, command, args, stderr) {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', stderr] });
  let peakBytes = 0;
  const sample = () => (peakBytes = Math.max(peakBytes, sampleProcessTree(child.pid).memoryBytes));
  // Sampling takes processor time from what it measures.
  const timer = name === 'pause_80mb_per_s' ? setInterval(sample, SAMPLE_INTERVAL_MS) : undefined;
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  clearInterval(timer);
  if (code !== 0) throw new Error(`This failed: ${command} ${args.join(' ')}`);
  return {
    lines: output
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
    peakMb: timer ? Math.round(peakBytes / MB) : '',
  };
}

async function measureRay(name) {
  const { lines, peakMb } = await measure(
    name,
    ...isolatedPeer('ray_tune_peer.py', [name, values.seconds]),
    'ignore',
  );
  console.error(`${name} Ray: ${lines[0].min}, ${lines[0].value}, ${lines[0].max}`);
  return { rate: lines[0].value, peakMb };
}

const rows = {};
for (const name of positionals.length > 0 ? positionals : Object.keys(CASES)) {
  if (!Object.hasOwn(CASES, name)) throw new Error(`The cases are: ${Object.keys(CASES).join(', ')}`);
  const ray = python && name !== 'long_sweep' ? await measureRay(name) : undefined;
  for (const [variant, target] of Object.entries(CASES[name])) {
    const args = [WORKLOADS, name, variant, values.seconds];
    const { lines, peakMb } = await measure(name, process.execPath, args, 'inherit');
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
