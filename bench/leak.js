// Pauses two trials after every result, each with an 80 MB checkpoint, and fails if anything grows.
//
//   npm run bench:leak -- [--minutes 10] [--checkpoints value|directory] [--checkpoint-mb 80] [--leak] [--out DIR]
//
// Without --checkpoints it runs each kind in turn. With --leak it holds on to refs on purpose, and must fail.
// The npm script fixes the size of V8's young generation, whose swings of up to 32 MB a process would drown the trend.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { init, MB, put, shutdown, storeStats } from 'mobula';
import * as tune from 'mobula/tune';
import { formatSize } from '#src/common/sizes.js';
import { plot } from './leak/plot.js';
import { CHECKPOINT_KINDS, checkpointer } from './leak/trainable.js';
import { CEILING_BYTES, judge, WARM_UP_SHARE } from './leak/verdict.js';
import { diskBytes, sampleProcessTree } from './support/process-tree.js';

const SAMPLE_INTERVAL_MS = 100;
/** However short the run and busy the machine, a trend needs this many. */
const MIN_SAMPLES = 20;
/** V8 goes on compiling, and growing by it, for thousands of pauses. Each trial gets those over with small checkpoints. */
const REHEARSALS_PER_MINUTE = 400;
const PROGRESS_INTERVAL_MS = 10_000;
const LEAKED_PER_SAMPLE = Array(8).fill(new Uint8Array(MB / 8));

function readOptions() {
  const { values } = parseArgs({
    options: {
      minutes: { type: 'string', default: '10' },
      checkpoints: { type: 'string' },
      'checkpoint-mb': { type: 'string', default: '80' },
      leak: { type: 'boolean', default: false },
      out: { type: 'string', default: fileURLToPath(new URL('out', import.meta.url)) },
    },
  });
  const positive = (name) => {
    if (values[name] > 0) return Number(values[name]);
    throw new RangeError(`--${name} must be a number above 0, but is "${values[name]}".`);
  };
  const kinds = values.checkpoints ? [values.checkpoints.toLowerCase()] : CHECKPOINT_KINDS;
  if (!CHECKPOINT_KINDS.includes(kinds[0])) {
    throw new RangeError(
      `--checkpoints must be ${CHECKPOINT_KINDS.join(' or ')}, but is "${values.checkpoints}".`,
    );
  }
  const checkpointBytes = 8 * Math.ceil((positive('checkpoint-mb') * 1e6) / 8);
  return { kinds, minutes: positive('minutes'), checkpointBytes, leak: values.leak, out: values.out };
}

/** Runs the experiment until `signal` aborts, counting its results in `tally`. */
async function pauseOften(config, tally, signal) {
  const pauseAlways = {
    onTrialResult(trial, { epoch, firstEpoch, training_iteration: iteration }) {
      if (epoch !== iteration || firstEpoch !== iteration) {
        throw new Error(`${trial.id} reported epoch ${epoch} from ${firstEpoch} at iteration ${iteration}.`);
      }
      if (iteration > config.rehearsals) tally.results++;
      return signal.aborted ? 'stop' : 'pause';
    },
  };
  await tune.run(checkpointer, {
    name: 'frequent_pausing',
    storagePath: config.scratch,
    space: config,
    numSamples: 2,
    scheduler: pauseAlways,
    checkpoints: { keep: 2 },
    verbose: false,
  });
}

function progressLine({ minutes, results, memoryBytes, storeBytes, descriptors, diskBytes }) {
  return (
    `${minutes.toFixed(1).padStart(5)} min: ${results} pauses, memory ${formatSize(memoryBytes)}, ` +
    `store ${formatSize(storeBytes)}, ${descriptors} descriptors, disk ${formatSize(diskBytes)}`
  );
}

/** Samples until the time is up, the ceiling is passed or `signal` aborts. */
async function watch({ minutes, leak }, scratch, tally, signal) {
  const samples = [];
  // The clock starts at the first result, so that a short run on a slow machine still measures the workload.
  while (tally.results === 0 && !signal.aborted) await sleep(SAMPLE_INTERVAL_MS);
  const startMs = performance.now();
  for (let progressLines = 1; !signal.aborted; await sleep(SAMPLE_INTERVAL_MS)) {
    if (leak) tally.leaked.push(...(await Promise.all(LEAKED_PER_SAMPLE.map((value) => put(value)))));
    const elapsedMs = performance.now() - startMs;
    const { usedBytes, objectCount } = await storeStats();
    const sample = {
      minutes: elapsedMs / 60_000,
      results: tally.results,
      ...sampleProcessTree(),
      storeBytes: usedBytes,
      objects: objectCount,
      diskBytes: diskBytes(scratch),
    };
    samples.push(sample);
    const isOver = sample.minutes >= minutes && samples.length >= MIN_SAMPLES;
    if (isOver || sample.memoryBytes > CEILING_BYTES) break;
    if (elapsedMs < progressLines * PROGRESS_INTERVAL_MS) continue;
    console.log(progressLine(sample));
    progressLines++;
  }
  return samples;
}

async function measure(kind, options) {
  const { checkpointBytes } = options;
  const rehearsals = Math.floor(REHEARSALS_PER_MINUTE * Math.min(10, options.minutes));
  const scratch = mkdtempSync(join(tmpdir(), 'mobula-leak-'));
  const tally = { results: 0, leaked: [] };
  const end = new AbortController();
  await init();
  try {
    const [samples] = await Promise.all([
      watch(options, scratch, tally, end.signal).finally(() => end.abort()),
      pauseOften({ kind, checkpointBytes, rehearsals, scratch }, tally, end.signal).finally(() =>
        end.abort(),
      ),
    ]);
    return { samples, storeBytesAtEnd: (await storeStats()).usedBytes, tally };
  } finally {
    await shutdown();
    rmSync(scratch, { recursive: true, force: true });
  }
}

const options = readOptions();
for (const kind of options.kinds) {
  const size = `${options.checkpointBytes / 1e6} MB`;
  const title = `Frequent pausing with ${size} ${kind} checkpoints${options.leak ? ', leaking on purpose' : ''}`;
  console.log(`${title}, for ${options.minutes} minutes`);

  const { samples, storeBytesAtEnd } = await measure(kind, options);
  const checks = judge(samples, { storeBytesAtEnd, checkpointBytes: options.checkpointBytes });
  for (const { name, value, limit, passed } of checks) {
    console.log(`${passed ? 'ok  ' : 'FAIL'}  ${name.padEnd(36)}${value.padStart(10)}   (at most ${limit})`);
  }

  const { minutes, results } = samples.at(-1);
  const passed = checks.every((check) => check.passed);
  const subtitle = `${passed ? 'Passed' : 'FAILED'}: ${results} pauses, ${(results / minutes / 60).toFixed(1)} a second`;
  const path = join(options.out, `leak-${kind}${options.leak ? '-on-purpose' : ''}`);
  mkdirSync(options.out, { recursive: true });
  writeFileSync(`${path}.svg`, plot(samples, { title, subtitle, warmUpMinutes: WARM_UP_SHARE * minutes }));
  writeFileSync(`${path}.json`, JSON.stringify(samples));
  console.log(`${subtitle}. Plot: ${path}.svg\n`);
  if (!passed) process.exitCode = 1;
}
