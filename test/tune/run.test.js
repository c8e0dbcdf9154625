import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import {
  ActorDiedError,
  DefinitionError,
  put,
  SerializationError,
  TaskTimeoutError,
  TuneError,
} from 'mobula';
import * as tune from 'mobula/tune';
import { range } from '../support/lists.js';
import { useProjects } from '../support/project.js';
import { rejection } from '../support/rejection.js';
import { useRuntime } from '../support/runtime.js';
import { alwaysPause, loggedIterations, loggedResults } from './support/experiments.js';
import { statuses, stepUntil, useLab } from './support/experiments.js';
import { averager, counter, counterClass, generator, player } from './support/trainables.js';

const read = (trial, name) => readFileSync(join(trial.directory, name), 'utf8');
const plays = (...configs) => tune.grid(configs);

describe('tune.run', () => {
  const lab = useLab();
  useRuntime({ cpus: 2 });

  describe('trainables', () => {
    it("finds the best config, and fills in Ray's fields and files", async () => {
      const options = {
        space: { x: tune.grid([2, 5, 3]), steps: 2 },
        metric: 'score',
        mode: 'max',
        name: 'sweep',
      };
      const results = await lab.run(counter, options);
      const best = results.best();
      assert.deepEqual([best.config.x, results.best({ mode: 'min' }).config.x], [5, 2]);
      assert.equal(results.directory, join(lab.path, 'sweep'));

      const { timestamp, time_this_iter_s, time_total_s, pid, ...fixed } = best.lastResult;
      assert.deepEqual(fixed, {
        ...{ step: 2, from: 0, score: 10, training_iteration: 2, iterations_since_restore: 2, done: true },
        ...{
          trial_id: best.id,
          checkpoint_dir_name: 'checkpoint_000001',
          hostname: hostname(),
          config: best.config,
        },
      });
      assert.ok(
        Math.abs(timestamp - Date.now() / 1000) < 60 &&
          time_this_iter_s < time_total_s &&
          pid !== process.pid,
      );
      assert.deepEqual(readdirSync(best.directory).sort(), [
        ...['checkpoint_000000', 'checkpoint_000001', 'params.json', 'progress.csv', 'result.json'],
      ]);
      assert.deepEqual(loggedResults(best), await best.history());
    });

    it('takes yields, bare numbers and a returned object as results', async () => {
      const [yielder] = (await lab.run(generator)).trials;
      assert.deepEqual(
        (await yielder.history()).map((result) => result._metric),
        range(0, 9),
      );
      const { trials } = await lab.run(player, {
        space: { act: 'returns', result: plays(7, { a: 1 }, undefined) },
      });
      assert.deepEqual(
        [trials[0].lastResult._metric, trials[1].lastResult.a, trials[2].lastResult],
        [7, 1, undefined],
      );
    });

    it('keeps the order of reports that are not awaited', async () => {
      const [trial] = (await lab.run(player, { space: { act: 'reportsWithoutAwait', results: [1, 2, 3] } }))
        .trials;
      assert.deepEqual(
        (await trial.history()).map((result) => result._metric),
        [1, 2, 3],
      );
    });

    it('hands a ref in the space to every trial', async () => {
      const data = await put(new Float64Array(1000));
      const { trials } = await lab.run(counter, { space: { data, steps: 1 }, numSamples: 2 });
      assert.deepEqual(
        trials.map(({ lastResult }) => lastResult.data),
        [1000, 1000],
      );
      data.release();
    });

    it('unwinds a function that is stopped, with its signal aborted', async () => {
      const [trial] = (await lab.run(player, { space: { act: 'unwinds' }, stop: { training_iteration: 3 } }))
        .trials;
      assert.deepEqual(
        [trial.status, read(trial, 'unwound'), loggedIterations(trial)],
        ['TERMINATED', 'true', [1, 2, 3]],
      );
    });

    it('ends a function that swallows its stop after the grace period', async () => {
      const options = { space: { act: 'swallowsStop' }, stop: { training_iteration: 1 }, stopGraceMs: 100 };
      const { trials } = await lab.run(player, { ...options, numSamples: 2, maxConcurrent: 1 });
      assert.deepEqual(
        trials.map((trial) => [trial.status, loggedIterations(trial)]),
        Array(2).fill(['TERMINATED', [1]]),
      );
    });

    it("lets a finished trial's late report land in no other trial on its worker", async () => {
      const space = { act: tune.grid(['leavesTimer', 'awaitsTimer']) };
      const { trials } = await lab.run(player, { space, maxConcurrent: 1 });
      assert.deepEqual(
        loggedResults(trials[1]).map(({ sawTimer }) => sawTimer),
        [true],
      );
      assert.deepEqual(
        loggedResults(trials[0]).map(({ late }) => late),
        [false],
      );
    });

    it('gives each trial a process of its own when told not to reuse workers', async () => {
      const { trials } = await lab.run(generator, { numSamples: 2, maxConcurrent: 1, reuseWorkers: false });
      assert.notEqual(trials[0].lastResult.pid, trials[1].lastResult.pid);
    });

    it("combines the values of a data-parallel trial's workers, through pauses", async () => {
      const [trial] = (await lab.run(averager, { space: { steps: 4 }, scheduler: alwaysPause })).trials;
      const seen = (await trial.history()).map(({ total, rank, worldSize }) => [total, rank, worldSize]);
      assert.deepEqual(
        seen,
        [3, 9, 18, 30].map((total) => [total, 0, 3]),
      );
    });

    it('fails a data-parallel trial, rather than hang, when one worker throws or leaves early', async () => {
      const space = plays({ steps: 2, thrower: 2 }, { steps: 2, quitter: 1 });
      const { errors } = await lab.run(averager, { space, raiseOnFailedTrial: false });
      assert.match(errors[0].message, /rank 2 broke/);
      assert.match(errors[1].message, /waits for rank 1, which has returned/);
    });

    it('says where to define a trainable that no worker can reach', async () => {
      await assert.rejects(
        lab.run(
          tune.trainable(() => 1),
          { numSamples: 100 },
        ),
        DefinitionError,
      );
    });
  });

  describe('failures', () => {
    it('rejects with the results and the first error once the other trials have finished', async () => {
      const error = await rejection(lab.run(counter, { space: { steps: 3, failAt: plays([2], []) } }));
      assert.ok(error instanceof TuneError && error.cause instanceof RangeError);
      assert.match(error.message, /1 of 2 trials failed\. .*RangeError: broke at 2/);
      assert.deepEqual(statuses(error.results), ['ERROR', 'TERMINATED']);
      assert.match(read(error.results.trials[0], 'error.txt'), /broke at 2[^]*trainables\.js/);
    });

    it('with maxFailures 2, passes after two failures or ten pauses, and fails after three', async () => {
      const space = { steps: 10, every: 2, failAt: plays([2, 6], [], [2, 4, 6]) };
      const { trials } = await lab.run(counter, {
        space,
        maxFailures: 2,
        scheduler: alwaysPause,
        raiseOnFailedTrial: false,
      });
      assert.deepEqual(
        trials.map((trial) => [trial.status, trial.numFailures]),
        [
          ['TERMINATED', 2],
          ['TERMINATED', 0],
          ['ERROR', 3],
        ],
      );
      assert.equal(trials[0].error, undefined);
      assert.ok(!readdirSync(trials[0].directory).includes('error.txt'));
      assert.deepEqual(loggedIterations(trials[0]), range(1, 10));
      assert.deepEqual(
        (await trials[0].history()).map(({ step }) => step),
        range(1, 10),
      );
    });

    it('turns an exit, a thrown string and a result that cannot be stored into errors of their trials', async () => {
      const space = plays(
        { act: 'exits' },
        { act: 'throws', thrown: 'oops' },
        { act: 'reportsFunction' },
        { act: 'returns', result: 'text' },
      );
      const { errors } = await lab.run(player, { space, raiseOnFailedTrial: false });
      assert.ok(errors[0] instanceof ActorDiedError && errors[2] instanceof SerializationError);
      assert.equal(errors[1].message, 'oops');
      assert.match(errors[3].message, /must be an object of metrics or a number/);
    });

    it('ends a trial that spins without reporting under a 1 s limit, and finishes the rest', async () => {
      const space = { act: tune.grid(['spins', 'returns', 'returns']) };
      const results = await lab.run(player, {
        space,
        trialTimeoutMs: 1000,
        maxFailures: 3,
        raiseOnFailedTrial: false,
      });
      assert.deepEqual(statuses(results), ['ERROR', 'TERMINATED', 'TERMINATED']);
      assert.ok(results.errors[0] instanceof TaskTimeoutError);
    });

    it('makes no more trials after a failure with failFast', async () => {
      const options = { space: { failAt: [1] }, numSamples: 50, maxConcurrent: 1, failFast: true };
      assert.deepEqual(statuses((await rejection(lab.run(counter, options))).results), ['ERROR']);
    });

    it('terminates an endless experiment when its time budget is spent', async () => {
      const results = await lab.run(counter, {
        space: { every: 100 },
        numSamples: Infinity,
        timeBudgetMs: 500,
      });
      assert.deepEqual(new Set(statuses(results)), new Set(['TERMINATED']));
    });

    for (const [who, optionsWith] of Object.entries({
      callback: (hook) => ({ callbacks: [{ onTrialResult: async (...args) => hook(...args) }] }),
      scheduler: (hook) => ({ scheduler: { onTrialResult: hook } }),
    })) {
      it(`rethrows the error of a ${who}, and can be resumed`, async () => {
        const options = { name: 'broken', resume: true, space: { steps: 6 } };
        const thrown = new SyntaxError('mine');
        const hook = (_trial, { step }) => (step === 3 ? assert.fail(thrown) : 'continue');
        assert.equal(await rejection(lab.run(counter, { ...options, ...optionsWith(hook) })), thrown);
        assert.deepEqual(loggedIterations((await lab.run(counter, options)).trials[0]), range(1, 6));
      });
    }
  });

  describe('experiments', () => {
    it('calls the callbacks in order', async () => {
      const calls = [];
      const hooks = [
        'Start',
        'TrialStart',
        'TrialResult',
        'Checkpoint',
        'TrialPause',
        'TrialError',
        'TrialComplete',
        'End',
      ];
      const callback = Object.fromEntries(hooks.map((hook) => [`on${hook}`, () => void calls.push(hook)]));
      const options = { space: { steps: 1, failAt: [1] }, maxFailures: 1, scheduler: alwaysPause };
      await lab.run(counter, { ...options, callbacks: [callback], checkpoints: { writeBehind: false } });
      assert.equal(
        calls.join(' '),
        'Start TrialStart TrialError TrialStart TrialResult Checkpoint TrialPause TrialStart TrialComplete End',
      );
    });

    it('takes in at most one result a step', async () => {
      let resultCount = 0;
      const controller = lab.controller(generator, {
        numSamples: 4,
        callbacks: [{ onTrialResult: () => resultCount++ }],
      });
      for (let before = 0; !controller.isFinished(); before = resultCount) {
        await controller.step();
        assert.ok(resultCount - before <= 1);
      }
      assert.equal(resultCount, 40);
    });

    it('makes no trial of its own step by step without a space, and takes one at any time', async () => {
      const controller = lab.controller(counterClass, { stop: { training_iteration: 3 } });
      const first = controller.addTrial();
      await stepUntil(controller, () => first.lastResult);
      controller.addTrial({ late: true });
      await stepUntil(controller);
      assert.deepEqual(statuses(controller), ['TERMINATED', 'TERMINATED']);
      assert.throws(() => controller.addTrial(), /has ended/);
    });

    it('can be stopped from a callback that awaits the stop', async () => {
      let stopped;
      const onTrialResult = async () => await (stopped ??= controller.stop());
      const controller = lab.controller(counter, { numSamples: 1, callbacks: [{ onTrialResult }] });
      const { trials } = controller;
      await stepUntil(controller, () => stopped !== undefined);
      await stopped;
      assert.deepEqual([controller.isFinished(), statuses({ trials })], [true, ['PENDING']]);
    });

    it('runs side by side with another', async () => {
      const both = await Promise.all(
        [1, 2].map((x) => lab.run(counter, { space: { x, steps: 5 }, numSamples: 3 })),
      );
      assert.deepEqual(
        both.map(({ trials }) => trials.map(({ lastResult }) => lastResult.score)),
        [
          [5, 5, 5],
          [10, 10, 10],
        ],
      );
    });

    it('brings every trial to a final state under HyperBand, with one that throws and one that ends early', async () => {
      const space = plays({ failAt: [2] }, { steps: 1 }, ...range(1, 13).map((x) => ({ x })));
      const options = { space, metric: 'score', mode: 'max', scheduler: tune.hyperBand({ maxT: 9 }) };
      const results = await lab.run(counter, { ...options, raiseOnFailedTrial: false });
      assert.deepEqual(statuses(results), ['ERROR', ...Array(14).fill('TERMINATED')]);
      assert.equal(results.trials.at(-1).lastResult.training_iteration, 9);
    });

    it('never calls a NaN, a null or a missing metric best, after loading too', async () => {
      const space = {
        act: 'returns',
        result: plays({ loss: NaN }, { loss: null }, {}, { loss: 0.1 }, { loss: -Infinity }),
      };
      const results = await lab.run(player, { space, metric: 'loss', mode: 'min' });
      const loaded = await tune.load(results.directory);
      assert.deepEqual(
        [results.best().index, loaded.best().index, loaded.trials[0].lastResult.loss],
        [3, 3, NaN],
      );
      assert.throws(() => results.best({ metric: 'lsos' }), /none .* has a finite "lsos"/);
    });

    it('gives odd config values short, unique directories inside the experiment, and text in the CSV', async () => {
      const values = ['x'.repeat(500), '🦈', 'a:b/c', '../x', '..', 'Case', 'case', '=1+1'];
      const results = await lab.run(player, {
        space: { value: tune.grid(values), act: 'returns', result: 1 },
      });
      const names = readdirSync(results.directory).filter((name) => name.startsWith('trial_'));
      assert.equal(new Set(names.map((name) => name.toLowerCase())).size, values.length);
      for (const name of names) assert.match(name, /^[\w=,.+-]{1,100}$/);
      for (const trial of results.trials) assert.equal(dirname(trial.directory), results.directory);
      assert.match(read(results.trials.at(-1), 'progress.csv'), /,'=1\+1,/);
    });

    it('writes one CSV header with every key, whenever it first came', async () => {
      const space = { act: 'reports', results: [{ a: 1 }, { b: 2 }, { a: 3, c: { d: 4 } }] };
      const [header, ...rows] = read((await lab.run(player, { space })).trials[0], 'progress.csv')
        .trim()
        .split('\n');
      assert.match(header, /^a,.*,b,c\/d$/);
      assert.equal(rows.length, 3);
    });

    it('runs 5,000 trivial trials with a bounded number of open files', async () => {
      const openFiles = [];
      const onTrialComplete = ({ index }) =>
        index % 500 === 499 && openFiles.push(readdirSync('/proc/self/fd').length);
      const options = {
        space: { act: 'returns', result: 1 },
        numSamples: 5000,
        callbacks: [{ onTrialComplete }],
      };
      assert.equal(
        (await lab.run(player, options)).trials.filter(({ lastResult }) => lastResult).length,
        5000,
      );
      assert.ok(Math.max(...openFiles) - Math.min(...openFiles) < 20, `open files: ${openFiles}`);
    });

    it('names the option that is wrong, before it has written anything', async () => {
      const wrong = [
        [{ numSample: 2 }, /tune\.run\(\): unknown option "numSample"/],
        [{ name: '../x' }, /option "name" must be the name of a directory/],
        [{ resume: true }, /"resume" needs "name"/],
        [{ resources: { cpu: 1 } }, /unknown option "resources\.cpu"/],
        [{ resources: { memory: 'lots' } }, /option "resources\.memory" must be/],
        [{ checkpoints: { keep: 0 } }, /option "checkpoints\.keep" must be/],
        [{ stop: { loss: 'low' } }, /option "stop\.loss" must be a number/],
        [{ scheduler: tune.asha }, /option "scheduler" must be a scheduler/],
        [{ storagePath: 'gs://bucket' }, /not under gs:\/\//],
      ];
      for (const [options, message] of wrong) await assert.rejects(lab.run(counter, options), message);
      await assert.rejects(
        lab.run(() => 1),
        /needs a trainable/,
      );
      assert.deepEqual(readdirSync(lab.path), []);
    });
  });
});

describe('a script that runs an experiment', () => {
  const project = useProjects();

  it('says nothing of the other ranks when a data-parallel trial fails', async () => {
    const { start } = project({
      'main.js': `import { init } from 'mobula'; import * as tune from 'mobula/tune'; import { show } from './show.cjs';
        const train = tune.dataParallel(async (_, ctx) => {
          await ctx.allReduce(1);
          if (ctx.rank === 0) process.exit(1);
          const sum = ctx.allReduce(1);
          // Busy as the error arrives, so that a prompt kill would leave it unread.
          for (const endMs = Date.now() + 150; Date.now() < endMs; );
          await sum;
        }, { workers: 2, resources: { cpus: 0.5 } });
        await init({ cpus: 1 });
        await show(() => tune.run(train, { verbose: false }));`,
    });
    const { shown, stderr } = await start().ended;
    assert.match(shown[0], /1 of 1 trials failed.*exited with code 1/);
    assert.equal(stderr, '');
  });
});
