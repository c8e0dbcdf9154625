import assert from 'node:assert/strict';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { open } from 'lmdb';
import { put } from 'mobula';
import * as tune from 'mobula/tune';
import { killRepeatedly } from '../../bench/tune/kills.js';
import { range } from '../support/lists.js';
import { rejection } from '../support/rejection.js';
import { useRuntime } from '../support/runtime.js';
import { checkpointNames, loggedIterations } from './support/experiments.js';
import { startDriver, statuses, stepUntil, useLab } from './support/experiments.js';
import { counter } from './support/trainables.js';

describe('resuming an experiment', () => {
  const lab = useLab();
  useRuntime({ cpus: 2 });
  const named = { name: 'e', resume: true };
  const statePath = (...names) => join(lab.path, 'e', '.mobula', ...names);

  /** The part of a config that holds its trial before the third step, until `runTwoSteps` has stopped it. */
  const gated = () => ({ waitAt: 3, gate: join(lab.path, 'gate') });

  async function runTwoSteps(options, prepare = () => {}) {
    const controller = lab.controller(counter, { ...named, ...options });
    prepare(controller);
    await stepUntil(controller, () => controller.trials[0]?.checkpoints.length === 2);
    await controller.stop();
    writeFileSync(gated().gate, '');
    return controller;
  }

  it('ends as an unbroken run does after SIGKILLs at random moments, with either kind of checkpoint', () =>
    Promise.all(
      ['value', 'directory'].map((kind) =>
        killRepeatedly({ storagePath: join(lab.path, kind), kind, killCount: 3, trialCount: 20, seed: 2 }),
      ),
    ));

  it('saves at Ctrl-C, counts no failure, and extends the sweep with a larger numSamples', async () => {
    const gate = join(lab.path, 'gate');
    const options = { ...named, storagePath: lab.path, space: { steps: 4, waitAt: 3, gate } };
    const driver = startDriver({ ...options, numSamples: 1 });
    while ((await driver.next('savedIteration')) < 2);
    driver.pressCtrlC();
    assert.match(await driver.next('error'), /TuneError: The experiment was interrupted, and is saved/);
    await driver.exited;

    writeFileSync(gate, '');
    const { trials } = await lab.run(counter, { ...options, numSamples: 3 });
    assert.deepEqual(
      trials.map(({ numFailures, lastResult }) => [numFailures, lastResult.from]),
      [
        [0, 2],
        [0, 0],
        [0, 0],
      ],
    );
    for (const trial of trials) assert.deepEqual(loggedIterations(trial), range(1, 4));
  });

  it('exits at once at a second Ctrl-C', async () => {
    const driver = startDriver({ storagePath: lab.path, space: { act: 'spins' }, stopGraceMs: 1e6 });
    await driver.next('isRunning');
    driver.pressCtrlC();
    await once(driver.child.stderr, 'data');
    const presses = setInterval(() => driver.child.kill('SIGINT'), 50);
    assert.deepEqual(await driver.exited.finally(() => clearInterval(presses)), [130, null]);
  });

  it('is interrupted by its signal, and the error carries the reason and the results', async () => {
    const aborter = new AbortController();
    const callbacks = [{ onTrialResult: (_trial, { step }) => step === 3 && aborter.abort('enough') }];
    const error = await rejection(lab.run(counter, { ...named, signal: aborter.signal, callbacks }));
    assert.deepEqual([error.cause, statuses(error.results)], ['enough', ['PENDING']]);
    assert.ok((await tune.load(error.results.directory)).trials[0].checkpoint.iteration >= 3);
  });

  it('runs nothing again in a finished sweep, and draws what a longer one would have', async () => {
    const options = { space: { x: tune.uniform(0, 1), steps: 1 }, seed: 3 };
    const first = await lab.run(counter, { ...named, ...options, numSamples: 2 });
    const extended = await lab.run(counter, { ...named, space: options.space, numSamples: 4 });
    const unbroken = await lab.run(counter, { ...options, numSamples: 4 });
    assert.deepEqual(
      extended.trials.map(({ config }) => config),
      unbroken.trials.map(({ config }) => config),
    );
    assert.deepEqual(extended.trials[1].lastResult, first.trials[1].lastResult);
  });

  it('stays ended once a stopper has ended it, until more samples are asked for', async () => {
    const options = { ...named, maxConcurrent: 1, stop: { check: () => 'stop-all' } };
    const counts = [];
    for (const numSamples of [5, 5, 6])
      counts.push((await lab.run(counter, { ...options, numSamples })).trials.length);
    assert.deepEqual(counts, [1, 1, 2]);
  });

  it('tries failed trials again only when asked to, from their checkpoints', async () => {
    const options = { ...named, space: { steps: 4, failAt: [3] }, raiseOnFailedTrial: false };
    await lab.run(counter, options);
    assert.ok((await lab.run(counter, options)).errors[0] instanceof RangeError);
    const [trial] = (await lab.run(counter, { ...options, retryFailed: true })).trials;
    assert.deepEqual(
      [trial.status, trial.lastResult.from, loggedIterations(trial)],
      ['TERMINATED', 2, range(1, 4)],
    );
    assert.ok(!existsSync(join(trial.directory, 'error.txt')));
  });

  it('goes on in a directory that was moved and renamed', async () => {
    const space = { kind: 'directory', steps: 4, ...gated() };
    await runTwoSteps({ space });
    mkdirSync(join(lab.path, 'elsewhere'));
    renameSync(join(lab.path, 'e'), join(lab.path, 'elsewhere', 'f'));
    const options = { space, storagePath: join(lab.path, 'elsewhere'), name: 'f', resume: true };
    const [trial] = (await lab.run(counter, options)).trials;
    assert.deepEqual([trial.lastResult.from, loggedIterations(trial)], [2, range(1, 4)]);
    assert.deepEqual(readdirSync(lab.path), ['elsewhere', 'gate']);
  });

  it('binds a ref again from the new space, in a config that PBT has replaced too', async () => {
    const mutations = { x: tune.uniform(0, 1) };
    const optionsWith = (data) => ({
      ...{ ...named, space: { ...mutations, data }, numSamples: 4, metric: 'score', mode: 'max' },
      ...{ scheduler: tune.pbt({ mutations }), stop: { training_iteration: 12 } },
    });
    const [before, after] = [await put([1]), await put([1, 2])];
    const controller = lab.controller(counter, optionsWith(before));
    const wasReplaced = ({ config, lastResult }) => lastResult && lastResult.config !== config;
    await stepUntil(controller, () => controller.trials.some(wasReplaced));
    await controller.stop();
    before.release();

    for (const { config, lastResult } of (await lab.run(counter, optionsWith(after))).trials) {
      assert.deepEqual([config.data === after, lastResult.data], [true, 2]);
    }
    after.release();
  });

  it('takes a trial that is added again for the saved one, and refuses to go on without its ref', async () => {
    const [before, after] = [await put([1]), await put([1, 2])];
    await runTwoSteps({}, (controller) => controller.addTrial({ steps: 3, data: before, ...gated() }));
    await assert.rejects(
      lab.controller(counter, named).start(),
      /"data" in its config belonged to the earlier run/,
    );

    const controller = lab.controller(counter, named);
    const [fresh, again] = [{ steps: 1 }, { steps: 3, data: after, ...gated() }].map((config) =>
      controller.addTrial(config),
    );
    await stepUntil(controller);
    assert.deepEqual(
      controller.trials.map(({ id }) => id),
      [again.id, fresh.id],
    );
    assert.deepEqual([again.lastResult.from, again.lastResult.data, fresh.index], [2, 2, 1]);
    for (const ref of [before, after]) ref.release();
  });

  it('removes what a killed run wrote after its last commit, and nothing else', async () => {
    const space = { steps: 3, ...gated() };
    const [trial] = (await runTwoSteps({ space })).trials;
    const leftovers = ['checkpoint_000007', '.checkpoint_000003.tmp', '../trial_abcde_00001_x=1'];
    for (const name of [...leftovers, 'mine', '../notes']) mkdirSync(join(trial.directory, name));
    writeFileSync(join(trial.directory, 'result.json'), '{"torn', { flag: 'a' });
    await lab.run(counter, { ...named, space });
    assert.deepEqual(
      [...leftovers, 'mine', '../notes'].filter((name) => existsSync(join(trial.directory, name))),
      ['mine', '../notes'],
    );
    assert.deepEqual([loggedIterations(trial), checkpointNames(trial).length], [[1, 2, 3], 3]);
  });

  it('keeps only a snapshot of the state on shared storage, and resumes from it', async () => {
    const options = { space: { steps: 4, ...gated() }, sharedStorage: true };
    await runTwoSteps(options);
    const results = await lab.run(counter, { ...named, ...options });
    const [loaded] = (await tune.load(results.directory, { sharedStorage: true })).trials;
    assert.deepEqual(
      (await loaded.history()).map(({ from }) => from),
      [0, 0, 2, 2],
    );
    // LMDB would have left its lock file.
    assert.deepEqual(readdirSync(statePath()), ['state.mdb']);
  });

  it('leaves no copy of the state behind when it reads from shared storage', async () => {
    const { directory } = await lab.run(counter, { space: { steps: 2 } });
    const copies = () => readdirSync(tmpdir()).filter((name) => name.includes(`-${process.pid}-`));
    const before = copies();
    const [trial] = (await tune.load(directory, { sharedStorage: true })).trials;
    await assert.rejects(tune.load(lab.path, { sharedStorage: true }), /holds no experiment/);
    assert.deepEqual(copies(), before);
    assert.equal((await trial.history()).length, 2);
  });

  describe('is refused, and nothing is changed,', () => {
    const options = {
      ...named,
      space: { x: tune.uniform(0, 1), steps: 1 },
      seed: 1,
      metric: 'score',
      mode: 'max',
    };
    let resultFile, logged;

    beforeEach(async () => {
      resultFile = join((await lab.run(counter, options)).trials[0].directory, 'result.json');
      logged = readFileSync(resultFile, 'utf8');
    });

    async function assertRefused(message, changes) {
      await assert.rejects(lab.run(counter, { ...options, ...changes }), { name: 'TuneError', message });
      assert.equal(readFileSync(resultFile, 'utf8'), logged);
    }

    it('without resume, or with another space, seed or mode', async () => {
      await assertRefused(/already exists\. Continue it with "resume: true"/, { resume: false });
      await assertRefused(/ran with another space/, { space: { x: tune.uniform(0, 2), steps: 1 } });
      await assertRefused(/ran with seed 1/, { seed: 2 });
      await assertRefused(/ran with mode 'max'/, { mode: 'min' });
      assert.deepEqual(statuses(await lab.run(counter, options)), ['TERMINATED']);
    });

    it('without the scheduler that it ran with', async () => {
      await lab.run(counter, { ...options, numSamples: 2, scheduler: tune.asha() });
      await assertRefused(/ran with a scheduler that keeps state/);
      await assertRefused(/ran with asha\(\) and cannot resume with hyperBand/, {
        scheduler: tune.hyperBand(),
      });
    });

    it('while another process has it open', async () => {
      const controller = lab.controller(counter, options);
      await controller.start();
      const driver = startDriver({ ...named, storagePath: lab.path, space: {} });
      assert.match(await driver.next('error'), new RegExp(`is open in process ${process.pid}\\.`));
      await Promise.all([driver.exited, controller.stop()]);
    });

    it('while another machine has it open, until that has been silent for 30 s', async () => {
      const lease = statePath('owner-0123456789ab-7-100-abcdef');
      writeFileSync(lease, '');
      await assertRefused(/open in process 7 of another machine/);
      utimesSync(lease, new Date(), new Date(Date.now() - 31_000));
      assert.deepEqual(statuses(await lab.run(counter, options)), ['TERMINATED']);
    });

    it('when a newer version has saved it', async () => {
      const database = open({ path: statePath('state.mdb'), encoding: 'binary' });
      await database.put('version', Buffer.from('99'));
      await database.close();
      await assertRefused(/saved by a newer mobula, in format 99/);
      await assert.rejects(tune.load(join(lab.path, 'e')), /newer mobula/);
    });

    it('when its state is missing or is no database', async () => {
      writeFileSync(statePath('state.mdb'), 'not a database'.repeat(1000));
      await assertRefused(/state of .* is damaged/);
      rmSync(statePath(), { recursive: true });
      await assertRefused(/its state is missing/);
      await assert.rejects(tune.load(lab.path), /holds no experiment/);
    });
  });

  it('stops writing once another process has taken the experiment over', async () => {
    const controller = lab.controller(counter, { ...named, numSamples: 1 });
    await controller.start();
    for (const name of readdirSync(statePath())) if (name.startsWith('owner-')) rmSync(statePath(name));
    await assert.rejects(stepUntil(controller), /taken over by another process/);
  });
});
