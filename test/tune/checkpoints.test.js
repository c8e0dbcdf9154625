import assert from 'node:assert/strict';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { MB, SerializationError, storeStats } from 'mobula';
import * as tune from 'mobula/tune';
import { range } from '../support/lists.js';
import { rejection } from '../support/rejection.js';
import { useRuntime } from '../support/runtime.js';
import { alwaysPause, checkpointNames, loggedIterations } from './support/experiments.js';
import { statuses, stepUntil, useLab, warningsOf } from './support/experiments.js';
import { counter, counterClass, parallelCounter, player, readState } from './support/trainables.js';

describe("Tune's checkpoints", () => {
  const lab = useLab();
  useRuntime({ cpus: 2, objectStoreMemory: 64 * MB });

  const trainables = { class: counterClass, function: counter, data_parallel: parallelCounter };
  for (const [type, train] of Object.entries(trainables)) {
    for (const patchIter of [false, true]) {
      it(`test_checkpoint_freq_dir_name[${type}, ${patchIter ? 'with' : 'without'} the index hook]`, async () => {
        const controller = lab.controller(train, {
          checkpoints: { index: patchIter ? ({ step }) => step : undefined },
        });
        const checkpoints = type === 'class' ? { frequency: 3 } : {};
        const trial = controller.addTrial({ steps: 9, every: 3, kind: 'directory' }, { checkpoints });
        const names = (patchIter ? [3, 6, 9] : [0, 1, 2]).map((index) => `checkpoint_00000${index}`);
        for (const count of [1, 2, 3]) {
          await stepUntil(controller, () => trial.checkpoints.length === count);
          assert.equal(trial.lastResult.training_iteration, 3 * count);
          assert.equal(trial.lastResult.checkpoint_dir_name, names[count - 1]);
          assert.deepEqual(checkpointNames(trial), names.slice(0, count));
        }
      });
    }
  }

  for (const kind of ['value', 'directory']) {
    describe(`as a ${kind}`, () => {
      it('carry a trial through a pause after every result, and only the kept ones remain', async () => {
        const space = { kind, steps: 12, paddingBytes: 4 * MB };
        const { trials } = await lab.run(counter, {
          space,
          numSamples: 3,
          scheduler: alwaysPause,
          checkpoints: { keep: 2 },
        });
        for (const trial of trials) {
          const history = await trial.history();
          assert.deepEqual(
            history.map(({ from }) => from),
            range(0, 11),
          );
          assert.ok(history.every((result) => result.iterations_since_restore === 1));
          assert.deepEqual(checkpointNames(trial), ['checkpoint_000010', 'checkpoint_000011']);
          assert.equal((await readState(trial.checkpoint, kind)).step, 12);
        }
        assert.ok(
          new Set(trials.map(({ lastResult }) => lastResult.pid)).size <= 2,
          'workers were not reused',
        );
      });

      it('are on disk and in the saved state by the time that they are announced', async () => {
        const announced = [];
        const onCheckpoint = async (trial, { name, path }) => {
          assert.ok(existsSync(path));
          const [saved] = (await tune.load(join(trial.directory, '..'))).trials;
          announced.push(saved.checkpoints.find((checkpoint) => checkpoint.name === name).iteration);
        };
        await lab.run(counter, { space: { kind, steps: 12 }, callbacks: [{ onCheckpoint }] });
        assert.deepEqual(new Set(announced), new Set(range(1, 12)));
      });

      const damages = {
        'cut short': (path) =>
          readdirSync(path)
            .filter((name) => name !== 'empty')
            .forEach((name) => truncateSync(join(path, name), 5)),
        gone: (path) => rmSync(path, { recursive: true }),
      };
      for (const [how, damage] of Object.entries(damages)) {
        it(`fall back to the one before, and say so, when one is ${how}`, async () => {
          const gate = join(lab.path, 'gate');
          const options = { name: 'damaged', resume: true, space: { kind, steps: 5, waitAt: 4, gate } };
          const controller = lab.controller(counter, options);
          await stepUntil(controller, () => controller.trials[0]?.checkpoints.length === 3);
          await controller.stop();
          const [trial] = controller.trials;
          damage(trial.checkpoint.path);
          writeFileSync(gate, '');

          const warnings = await warningsOf(() => lab.run(counter, options));
          assert.match(
            warnings.join(),
            /checkpoint_000002 is damaged or missing\. .* goes back to checkpoint_000001/,
          );
          const [resumed] = (await tune.load(join(lab.path, 'damaged'))).trials;
          assert.deepEqual(
            [resumed.lastResult.from, resumed.lastResult.score, resumed.numFailures],
            [2, 5, 0],
          );
          assert.deepEqual(loggedIterations(trial), range(1, 5));
        });
      }

      it('stay bounded under PBT with 8 trials, 50 exploits and 1 kept by score', async () => {
        const scheduler = tune.pbt({ quantile: 0.5, mutations: { x: tune.uniform(0, 1) } });
        let [exploits, mostKept] = [0, 0];
        const previous = new Map();
        const onTrialResult = (trial, { config, step, score }) => {
          exploits += Number(previous.has(trial) && previous.get(trial) !== config);
          previous.set(trial, config);
          mostKept = Math.max(mostKept, trial.checkpoints.length);
          assert.ok(score <= step);
        };
        const space = { kind, x: tune.uniform(0, 1) };
        const results = await lab.run(counter, {
          ...{
            space,
            scheduler,
            seed: 1,
            numSamples: 8,
            metric: 'score',
            mode: 'max',
            callbacks: [{ onTrialResult }],
          },
          checkpoints: { keep: 1, scoreBy: 'score' },
          stop: () => exploits >= 50,
        });
        assert.ok(mostKept <= 2);
        for (const trial of results.trials) {
          assert.deepEqual(
            checkpointNames(trial),
            trial.checkpoints.map(({ name }) => name),
          );
          assert.ok(
            (await trial.history()).slice(1).every(({ from }) => from > 0),
            'a trial lost its state',
          );
        }
      });

      it("give a trial that exploits another and then crashes the other's state and its own new config", async () => {
        const orders = [];
        const scheduler = {
          onTrialResult(trial, { training_iteration: iteration }) {
            if (trial === b) return iteration === 4 ? 'stop' : 'continue';
            const config = { kind, x: 1000, failAt: [5], steps: 6 };
            if (iteration === 10) orders.push({ type: 'exploit', trialId: a.id, sourceId: b.id, config });
            return 'continue';
          },
          takeInstructions: () => orders.splice(0),
        };
        const controller = lab.controller(counter, {
          scheduler,
          maxConcurrent: 1,
          maxFailures: 1,
          checkpoints: { keep: 1 },
        });
        const [b, a] = [10, 1].map((x) => controller.addTrial({ kind, x }));
        await stepUntil(controller);
        assert.deepEqual([a.status, a.numFailures, a.config.x], ['TERMINATED', 1, 1000]);
        assert.deepEqual(
          (await a.history()).slice(9).map(({ score }) => score),
          [10, 1040, 2040],
        );
      });
    });
  }

  it('lets a pause wait for a checkpoint that comes only with every fifth result', async () => {
    const [trial] = (await lab.run(counter, { space: { steps: 15, every: 5 }, scheduler: alwaysPause }))
      .trials;
    assert.deepEqual(
      (await trial.history()).map(({ from }) => from),
      [0, 5, 10].flatMap((from) => Array(5).fill(from)),
    );
  });

  it('keeps the best by score on disk, and the newest besides', async () => {
    const checkpoints = { keep: 2, scoreBy: 'score' };
    const [trial] = (await lab.run(counter, { space: { steps: 4, x: -1 }, checkpoints })).trials;
    assert.deepEqual(checkpointNames(trial), ['checkpoint_000000', 'checkpoint_000001', 'checkpoint_000003']);
  });

  it('saves a class at its end and for a pause, and cleans it up each time', async () => {
    const scheduler = { onTrialResult: (_trial, { step }) => (step === 2 ? 'pause' : 'continue') };
    const options = { scheduler, stop: { training_iteration: 5 }, checkpoints: { atEnd: true } };
    const [trial] = (await lab.run(counterClass, options)).trials;
    assert.deepEqual(await Promise.all(trial.checkpoints.map((each) => each.load())), [
      { step: 2 },
      { step: 5 },
    ]);
    assert.equal(readFileSync(join(trial.directory, 'cleanups'), 'utf8'), '..');
  });

  it('writes more checkpoints than the store holds, and leaves it empty', async () => {
    const results = await lab.run(counter, { space: { steps: 5, paddingBytes: 20 * MB }, numSamples: 2 });
    assert.deepEqual(
      results.trials.map((trial) => checkpointNames(trial).length),
      [5, 5],
    );
    assert.equal((await storeStats()).objectCount, 0);
  });

  it("does not charge a checkpoint to the trial's objectStoreMemory", async () => {
    const options = { space: { steps: 2, paddingBytes: 8 * MB }, resources: { objectStoreMemory: MB } };
    assert.deepEqual(statuses(await lab.run(counter, options)), ['TERMINATED']);
  });

  it('says how to read a checkpoint of the other kind', async () => {
    const [trial] = (await lab.run(counter, { space: { steps: 1 } })).trials;
    await assert.rejects(trial.checkpoint.asDirectory(), /is a value\. Read it with load\(\)/);
  });

  it("leaves alone a directory of the trial's own that has a checkpoint's name", async () => {
    const gate = join(lab.path, 'gate');
    const controller = lab.controller(counter);
    const trial = controller.addTrial({ kind: 'directory', steps: 1, waitAt: 1, gate });
    await stepUntil(controller, () => trial.status === 'RUNNING');
    const own = join(trial.directory, 'checkpoint_000000');
    mkdirSync(own, { recursive: true });
    for (const file of [join(own, 'mine'), gate]) writeFileSync(file, '');
    await stepUntil(controller);
    assert.match(trial.error.message, /exists already/);
    assert.deepEqual(readdirSync(own), ['mine']);
  });

  it('fails the trial whose checkpoint cannot be taken, with the reason', async () => {
    const acts = ['checkpointsFunction', 'checkpointsOwnDirectory', 'checkpointsMissingDirectory'];
    const { errors, trials } = await lab.run(player, {
      space: { act: tune.grid(acts) },
      raiseOnFailedTrial: false,
    });
    assert.ok(errors[0] instanceof SerializationError);
    assert.match(errors[1].message, /checkpoints are kept inside it/);
    assert.match(errors[2].message, /ENOENT.*absent/);
    assert.deepEqual(trials.flatMap(checkpointNames), []);
  });

  it('refuses a checkpoint that holds a ref, which could not outlive the run', async () => {
    const error = await rejection(lab.run(player, { space: { act: 'checkpointsRef' } }));
    assert.match(error.message, /checkpoint_000000 cannot be written/);
    assert.ok(error.cause instanceof SerializationError);
  });
});
