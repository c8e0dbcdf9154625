// The experiment that gets killed: `kill-subject.js STORAGE_PATH NAME KIND TRIALS`. It says on standard output what it
// has been told is saved. Seeded, and one trial at a time, so that its outcome can be compared with an unbroken run's.
import { mkdirSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { init } from 'mobula';
import * as tune from 'mobula/tune';

const PADDING_BYTES = 200_000;
const say = (message) => writeSync(1, `${JSON.stringify(message)}\n`);

async function restore({ checkpoint }, kind) {
  if (!checkpoint) return { step: 0, sum: 0 };
  if (kind === 'value') return checkpoint.load();
  return JSON.parse(readFileSync(join(await checkpoint.asDirectory(), 'state.json'), 'utf8'));
}

function capture({ directory }, kind, state) {
  const padding = new Uint8Array(PADDING_BYTES).fill(state.step);
  if (kind === 'value') return { ...state, padding };
  const path = join(directory, 'work');
  mkdirSync(path, { recursive: true });
  writeFileSync(join(path, 'state.json'), JSON.stringify(state));
  writeFileSync(join(path, 'padding'), padding);
  return tune.Checkpoint.fromDirectory(path);
}

const train = tune.trainable(async ({ kind, x }, ctx) => {
  for (let { step, sum } = await restore(ctx, kind); ;) {
    await new Promise((resolve) => setTimeout(resolve, 1));
    [step, sum] = [step + 1, sum + Math.sin(7 * x + step / 9)];
    await ctx.report({ step, sum }, step % 2 ? { checkpoint: capture(ctx, kind, { step, sum }) } : {});
  }
});

await init({ cpus: 2, objectStoreMemory: '100MB' });
const [storagePath, name, kind, trials] = process.argv.slice(2);
await tune.run(train, {
  ...{ storagePath, name, resume: true, seed: 5, verbose: false, maxConcurrent: 1 },
  ...{ space: { kind, x: tune.uniform(0, 1) }, numSamples: Number(trials), metric: 'sum', mode: 'max' },
  searcher: tune.tpe(),
  scheduler: tune.asha({ maxT: 27, gracePeriod: 3, reductionFactor: 3, promote: true }),
  checkpoints: { keep: 2 },
  callbacks: [
    {
      onStart: () => say({ type: 'started' }),
      onCheckpoint: ({ index }, { iteration }) => say({ type: 'saved', index, iteration }),
    },
  ],
});
