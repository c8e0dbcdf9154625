// mobula's side of bench/tune.js, in a driver of its own: `workloads.js CASE KIND SECONDS`. It prints its rates as JSON.
// The work is that of bench/peers/ray_tune_peer.py.
import assert from 'node:assert/strict';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { init } from 'mobula';
import * as tune from 'mobula/tune';

const MB = 1e6;
const ROUNDS = 3;

const trivial = tune.trainable(() => ({ score: 1 }));

const chatty = tune.trainable(async (_config, ctx) => {
  for (let step = 0; step < 2000; step++) await ctx.report({ score: step });
});

const withValues = tune.trainable(async ({ sizeBytes }, ctx) => {
  const firstEpoch = ctx.checkpoint ? (await ctx.checkpoint.load()).epoch + 1 : 0;
  for (let epoch = firstEpoch; ; epoch++) {
    await ctx.report({ epoch, firstEpoch }, { checkpoint: { epoch, data: new Float64Array(sizeBytes / 8) } });
  }
});

const withDirectories = tune.trainable(async ({ sizeBytes }, ctx) => {
  const saved = await ctx.checkpoint?.asDirectory();
  const firstEpoch = saved ? readFileSync(join(saved, 'state')).readDoubleLE() + 1 : 0;
  for (let epoch = firstEpoch; ; epoch++) {
    const path = mkdtempSync(join(tmpdir(), 'mobula-bench-'));
    try {
      const file = openSync(join(path, 'state'), 'w');
      for (const part of [Float64Array.of(epoch), new Float64Array(sizeBytes / 8)]) writeSync(file, part);
      closeSync(file);
      await ctx.report({ epoch, firstEpoch }, { checkpoint: tune.Checkpoint.fromDirectory(path) });
    } finally {
      rmSync(path, { recursive: true });
    }
  }
});

await init({ cpus: 2, objectStoreMemory: 1000 * MB });
const [name, kind, seconds] = process.argv.slice(2);
const storagePath = mkdtempSync(join(tmpdir(), 'mobula-bench-'));

/** Runs one experiment, and gives the time at which each result reached the driver. */
async function fit(train, options, decide = () => 'continue') {
  const arrivalsMs = [];
  const onTrialResult = (_trial, result) => (arrivalsMs.push(performance.now()), decide(result));
  await tune.run(train, {
    ...options,
    storagePath,
    verbose: false,
    scheduler: { onTrialResult },
    checkpoints: { keep: 2 },
  });
  return arrivalsMs;
}

const steadyRate = (arrivalsMs) => ((arrivalsMs.length - 1) * 1000) / (arrivalsMs.at(-1) - arrivalsMs[0]);

async function rounds(measure) {
  const rates = [];
  while (rates.length < ROUNDS) rates.push(await measure());
  return rates;
}

async function trialRate(numSamples) {
  const startMs = performance.now();
  await fit(trivial, { numSamples });
  return (numSamples * 1000) / (performance.now() - startMs);
}

async function pauseRates(sizeBytes) {
  const pause = ({ epoch, firstEpoch, training_iteration }) => {
    // Each result must come from a fresh start of the function, at the right epoch.
    assert.ok(epoch === firstEpoch && epoch === training_iteration - 1);
    return 'pause';
  };
  const options = { space: { sizeBytes }, numSamples: 2, timeBudgetMs: seconds * 1000 };
  const arrivalsMs = (await fit(kind === 'value' ? withValues : withDirectories, options, pause)).slice(4);
  const third = Math.floor((arrivalsMs.length - 1) / 6) * 2;
  assert.ok(third > 0, 'Too few pauses to time. Give it more --seconds.');
  return [0, 1, 2].map((part) => steadyRate(arrivalsMs.slice(part * third, (part + 1) * third + 1)));
}

const CASES = {
  trials_per_s: () => trialRate(2).then(() => rounds(() => trialRate(100))),
  results_per_s: () => rounds(async () => steadyRate((await fit(chatty, { numSamples: 2 })).slice(200))),
  pause_small_per_s: () => pauseRates(1000),
  pause_80mb_per_s: () => pauseRates(80 * MB),
  long_sweep: () =>
    rounds(async () => {
      const arrivalsMs = await fit(trivial, { numSamples: 5000 });
      return steadyRate(arrivalsMs.slice(kind === 'first' ? 0 : -500).slice(0, 500));
    }),
};
console.log(JSON.stringify(await CASES[name]()));
rmSync(storagePath, { recursive: true });
