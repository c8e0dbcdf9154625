// Kills an experiment's driver again and again, and checks after each kill, and at the end, that nothing was lost.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import * as tune from 'mobula/tune';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

const SUBJECT = fileURLToPath(new URL('kill-subject.js', import.meta.url));
/** One kill in this many falls while the driver starts and recovers, and the others while it runs trials. */
const EARLY_EVERY = 5;
const RUNNING_WINDOW_MS = 700;

/** Resolves to whether it was killed before it could finish. `savedIterations` learns what it announces. */
async function runSubject(args, savedIterations, { afterSpawnMs, afterStartMs } = {}) {
  const child = spawn(process.execPath, [SUBJECT, ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
  const spawnedMs = performance.now();
  const killIn = (delayMs) =>
    delayMs === undefined ? undefined : setTimeout(() => child.kill('SIGKILL'), delayMs);
  let [timer, startupMs] = [killIn(afterSpawnMs), undefined];
  createInterface(child.stdout).on('line', (line) => {
    const { type, index, iteration } = JSON.parse(line);
    if (type === 'saved') return savedIterations.set(index, iteration);
    startupMs = performance.now() - spawnedMs;
    timer ??= killIn(afterStartMs);
  });
  const [code, signal] = await once(child, 'close');
  clearTimeout(timer);
  assert.ok(code === 0 || signal === 'SIGKILL', `the driver ended with ${code ?? signal}`);
  return { wasKilled: code !== 0, startupMs };
}

async function stepOf(checkpoint, kind) {
  if (kind === 'value') return (await checkpoint.load()).step;
  return JSON.parse(readFileSync(join(await checkpoint.asDirectory(), 'state.json'), 'utf8')).step;
}

/** Every checkpoint that the state names is whole, and no trial is behind one that was announced. */
async function checkSaved(directory, kind, savedIterations) {
  if (savedIterations.size === 0) return;
  const { trials } = await tune.load(directory);
  for (const [index, iteration] of savedIterations) {
    assert.ok(
      trials[index]?.checkpoint?.iteration >= iteration,
      `trial ${index} lost its checkpoint of ${iteration}`,
    );
  }
  for (const checkpoint of trials.flatMap(({ checkpoints }) => checkpoints)) {
    assert.equal(await stepOf(checkpoint, kind), checkpoint.iteration);
  }
}

/** What must be the same as in an unbroken run. Also checks the files against the state. */
async function outcomeOf(directory) {
  const { trials } = await tune.load(directory);
  assert.equal(readdirSync(directory).filter((name) => name.startsWith('trial_')).length, trials.length);
  const describe = async (trial) => {
    const lines = (name) => readFileSync(join(trial.directory, name), 'utf8').trimEnd().split('\n');
    const curve = (results) =>
      results.map(({ training_iteration, step, sum }) => [training_iteration, step, sum]);
    const history = curve(await trial.history());
    assert.deepEqual(curve(lines('result.json').map((line) => JSON.parse(line))), history);
    assert.equal(lines('progress.csv').length, 1 + history.length);
    const onDisk = readdirSync(trial.directory).filter((name) => name.includes('checkpoint_'));
    assert.deepEqual(
      onDisk.sort(),
      trial.checkpoints.map(({ name }) => name),
    );
    const { config, status, numFailures } = trial;
    return { config, status, numFailures, history, newest: trial.checkpoint.iteration };
  };
  return Promise.all(trials.map(describe));
}

/** Resolves to how many experiments it took to spend the kills. */
export async function killRepeatedly({ storagePath, kind, killCount, trialCount, seed, onKill = () => {} }) {
  const generator = xoroshiro128plus(seed);
  const argsOf = (name) => [storagePath, `${kind}-${name}`, kind, String(trialCount)];
  const { startupMs } = await runSubject(argsOf('unbroken'), new Map());
  const expected = await outcomeOf(join(storagePath, `${kind}-unbroken`));

  let [kills, experimentCount] = [0, 0];
  while (kills < killCount) {
    const [args, savedIterations] = [argsOf(experimentCount++), new Map()];
    const directory = join(storagePath, args[1]);
    for (;;) {
      const share = uniformFloat64(generator);
      const isEarly = kills % EARLY_EVERY === EARLY_EVERY - 1;
      const moment = isEarly
        ? { afterSpawnMs: (0.5 + share / 2) * startupMs }
        : { afterStartMs: share * RUNNING_WINDOW_MS };
      if (!(await runSubject(args, savedIterations, kills < killCount ? moment : {})).wasKilled) break;
      await checkSaved(directory, kind, savedIterations);
      onKill(++kills);
    }
    await checkSaved(directory, kind, savedIterations);
    assert.deepEqual(await outcomeOf(directory), expected);
  }
  return experimentCount;
}
