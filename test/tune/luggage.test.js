import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { kill, MB } from 'mobula';
import { remotePorter } from '#src/tune/execution/luggage.js';
import { useRuntime } from '../support/runtime.js';
import { useLab } from './support/experiments.js';
import { counter } from './support/trainables.js';

describe("a trial's files on another machine", () => {
  const lab = useLab();
  useRuntime();

  it("travel there and back through the runner's calls, without Tune's own files", async () => {
    const [trial, kept] = [join(lab.path, 'trial'), join(lab.path, 'kept')];
    const [checkpoint, weights] = [join(trial, 'checkpoint_000000'), randomBytes(2 * MB + 1)];
    for (const path of [join(checkpoint, 'nested', 'empty'), kept]) mkdirSync(path, { recursive: true });
    writeFileSync(join(checkpoint, 'nested', 'weights'), weights, { mode: 0o700 });
    for (const name of ['notes', 'result.json']) writeFileSync(join(trial, name), 'here');

    const runner = counter.recipe.runner.remote();
    const porter = remotePorter(runner);
    const there = await porter.bring(trial, { kind: 'directory', path: checkpoint });
    assert.deepEqual(readdirSync(there.directory), ['notes']);
    for (const name of ['notes', 'result.json']) writeFileSync(join(there.directory, name), 'there');
    await porter.keepDirectory(there.checkpoint.path, kept);
    await porter.bringBack();
    await kill(runner);

    assert.deepEqual(readdirSync(join(kept, 'nested')), ['empty', 'weights']);
    assert.ok(readFileSync(join(kept, 'nested', 'weights')).equals(weights));
    assert.equal(statSync(join(kept, 'nested', 'weights')).mode & 0o777, 0o700);
    assert.deepEqual(
      ['notes', 'result.json'].map((name) => readFileSync(join(trial, name), 'utf8')),
      ['there', 'here'],
    );
    assert.deepEqual([there.directory, there.checkpoint.path].filter(existsSync), []);
  });
});
