import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { availableResources, MB, OutOfMemoryError, TuneError } from 'mobula';
import * as tune from 'mobula/tune';
import { rejection } from '../support/rejection.js';
import { useRuntime } from '../support/runtime.js';
import { statuses, stepUntil, useLab } from './support/experiments.js';
import { counterClass, generator, player, rollouts, sized, stalledGenerator } from './support/trainables.js';

const stalled = { waitAt: 1, gate: '/never' };

describe("Tune's resources", () => {
  describe('on 4 CPUs, 2 GPUs and 2 of a custom resource', () => {
    const lab = useLab();
    useRuntime({ cpus: 4, gpus: 2, resources: { a: 2 } });

    /** Runs two trials to their end, and gives the most that ran at once. */
    async function mostRunning(resources, iterations = 1) {
      let most = 0;
      const onTrialStart = () =>
        (most = Math.max(most, statuses(controller).filter((s) => s === 'RUNNING').length));
      const controller = lab.controller(counterClass, { callbacks: [{ onTrialStart }] });
      for (let i = 0; i < 2; i++)
        controller.addTrial({}, { resources, stop: { training_iteration: iterations } });
      await stepUntil(controller);
      assert.deepEqual(statuses(controller), ['TERMINATED', 'TERMINATED']);
      for (const trial of controller.trials) assert.equal(trial.lastResult.training_iteration, iterations);
      return most;
    }

    it('testExtraResources: further bundles count against the cluster', async () => {
      assert.equal(await mostRunning([{ cpus: 1 }, { cpus: 3, gpus: 1 }]), 1);
    });

    it('testCustomResources: a trial that takes all of a custom resource runs alone', async () => {
      assert.equal(await mostRunning([{ cpus: 1, resources: { a: 2 } }]), 1);
    });

    it('testExtraCustomResources: so does one that takes it in a further bundle', async () => {
      assert.equal(await mostRunning([{ cpus: 1 }, { resources: { a: 2 } }]), 1);
    });

    it('testMultiStepRun: trials with a GPU each run all their iterations', async () => {
      assert.ok((await mostRunning({ cpus: 1, gpus: 1 }, 5)) <= 2);
    });

    it('testExperimentTagTruncation: long keys and values give a short directory name', async () => {
      const space = {
        ['a'.repeat(50)]: tune.sampleFrom(() => 5 / 7),
        ['b'.repeat(50)]: tune.sampleFrom(() => 'long'.repeat(40)),
      };
      const [trial] = (await lab.run(generator, { space })).trials;
      assert.match(basename(trial.directory), /^trial_\w{5}_00000_a{16}=0\.7143,b{16}=(long){4}$/);
    });

    it('testQueueFilling: of 100 samples, only one waits beside those that run', async () => {
      const space = { a: tune.sampleFrom(() => 5 / 7), b: tune.sampleFrom(() => 'long'.repeat(40)) };
      const options = { space, numSamples: 100, resources: { cpus: 2 }, maxPending: 1 };
      const controller = lab.controller(stalledGenerator, options);
      await stepUntil(controller, () => controller.trials.filter((trial) => trial.lastResult).length === 2);
      await controller.step();
      await controller.step();
      assert.deepEqual(statuses(controller), ['RUNNING', 'RUNNING', 'PENDING']);
    });

    it("runs a trial's own actors in its bundles, and ends them with it", async () => {
      const resources = [{ cpus: 3 }, { cpus: 1, gpus: 2 }];
      const { trials } = await lab.run(player, { space: { act: 'usesHelper' }, numSamples: 2, resources });
      assert.deepEqual(
        trials.map(({ lastResult }) => lastResult.gpuIds.length),
        [1, 1],
      );
    });

    it('derives each request from its config, and frees one size for the next', async () => {
      const { trials } = await lab.run(sized, { space: { cpus: tune.grid([1, 4, 2, 4]) } });
      assert.deepEqual(
        trials.map(({ resources }) => resources.cpus),
        [1, 4, 2, 4],
      );
    });

    it('fails only the trial that can never fit, when failures do not raise', async () => {
      const results = await lab.run(sized, { space: { cpus: tune.grid([5, 1]) }, raiseOnFailedTrial: false });
      assert.deepEqual(statuses(results), ['ERROR', 'TERMINATED']);
      assert.match(results.errors[0].message, /Insufficient cluster resources/);
    });

    it('resumes an experiment that asked for too much with a smaller request', async () => {
      const options = { name: 'big', numSamples: 3, resume: true };
      await assert.rejects(
        lab.run(generator, { ...options, resources: { cpus: 5 } }),
        /Insufficient cluster resources/,
      );
      assert.deepEqual(statuses(await lab.run(generator, options)), Array(3).fill('TERMINATED'));
    });

    it('stops a trial that takes more memory than it asked for', async () => {
      const options = { space: { act: 'allocates', sizeMb: 300 }, resources: { memory: '50MB' } };
      assert.ok((await rejection(lab.run(player, options))).cause instanceof OutOfMemoryError);
    });
  });

  describe('on 4 CPUs and 1 GPU', () => {
    const lab = useLab();
    useRuntime({ cpus: 4, gpus: 1 });

    async function settle(resources, trialCount, runningCount) {
      const controller = lab.controller(counterClass);
      for (let i = 0; i < trialCount; i++) controller.addTrial(stalled, { resources });
      await stepUntil(
        controller,
        () => statuses(controller).filter((s) => s === 'RUNNING').length === runningCount,
      );
      await controller.step();
      return controller;
    }

    it('testFractionalGpus: two halves run and two wait', async () => {
      assert.deepEqual(statuses(await settle({ cpus: 1, gpus: 0.5 }, 4, 2)), [
        'RUNNING',
        'RUNNING',
        'PENDING',
        'PENDING',
      ]);
    });

    it('testResourceScheduler: one GPU runs one trial at a time', async () => {
      const controller = lab.controller(counterClass, {
        resources: { cpus: 1, gpus: 1 },
        stop: { training_iteration: 1 },
      });
      for (let i = 0; i < 2; i++) controller.addTrial();
      await stepUntil(controller, () => {
        assert.notDeepEqual(statuses(controller), ['RUNNING', 'RUNNING']);
        return controller.isFinished();
      });
      assert.deepEqual(statuses(controller), ['TERMINATED', 'TERMINATED']);
    });
  });

  describe('on 0.99 of each resource', () => {
    const lab = useLab();
    useRuntime({ cpus: 0.99, gpus: 1, resources: { a: 0.99 } });

    it('testResourceNumericalError: three trials of 0.33 fit exactly', async () => {
      const controller = lab.controller(counterClass, {
        resources: { cpus: 0.33, gpus: 0.33, resources: { a: 0.33 } },
      });
      for (let i = 0; i < 3; i++) controller.addTrial(stalled);
      await stepUntil(controller, () => statuses(controller).every((status) => status === 'RUNNING'));
      const { cpus, gpus, a } = await availableResources();
      assert.deepEqual([cpus, gpus, a], [0, 0.01, 0]);
    });
  });

  describe('on 1 CPU', () => {
    const lab = useLab();
    useRuntime({ cpus: 1 });

    it('testMultiStepRun2: a step after the end throws', async () => {
      const controller = lab.controller(counterClass);
      const trial = controller.addTrial(
        {},
        { stop: { training_iteration: 2 }, resources: { cpus: 1, gpus: 0 } },
      );
      await stepUntil(controller);
      assert.equal(trial.status, 'TERMINATED');
      await assert.rejects(controller.step(), TuneError);
    });

    it('completes trials that await a 1-CPU task, one trial at a time', async () => {
      const { trials } = await lab.run(player, { space: { act: 'awaitsTask' }, numSamples: 5 });
      assert.deepEqual(
        trials.map(({ lastResult }) => lastResult.doubled),
        Array(5).fill(42),
      );
      assert.equal(new Set(trials.map(({ lastResult }) => lastResult.pid)).size, 1);
    });
  });

  describe('on 2 CPUs and a 500 MB store', () => {
    const lab = useLab();
    useRuntime({ cpus: 2, objectStoreMemory: 500 * MB });

    it('testChangeResources: a paused trial resumes with its new request', async () => {
      const scheduler = {
        onTrialResult(trial, result) {
          if (result.training_iteration > 1) return;
          controller.pause(trial);
          controller.updateResources(trial, { cpus: 2 });
        },
      };
      const controller = lab.controller(counterClass, { scheduler });
      const trial = controller.addTrial({ waitAt: 2, gate: '/never' }, { resources: { cpus: 1 } });
      await stepUntil(controller, () => trial.status === 'RUNNING');
      assert.equal((await availableResources()).cpus, 1);
      assert.throws(() => controller.updateResources(trial, { cpus: 2 }), /cannot change while it runs/);

      await stepUntil(controller, () => trial.status === 'PAUSED');
      await stepUntil(controller, () => trial.status === 'RUNNING');
      assert.equal((await availableResources()).cpus, 0);
      assert.equal(trial.lastResult.training_iteration, 1);
    });

    it('testTuneObjectLimitApplied: a put larger than the store fails its trial', async () => {
      const options = { resources: { objectStoreMemory: 150 * MB }, raiseOnFailedTrial: false };
      const [trial] = (await lab.run(player, { ...options, space: { act: 'puts', sizeMb: 1600 } })).trials;
      assert.equal(trial.status, 'ERROR');
      assert.match(String(trial.error), /^ObjectStoreFullError: Failed to put/);
    });

    it('fails the trial that puts more than its quota, and not its neighbour', async () => {
      const options = { resources: { objectStoreMemory: 150 * MB }, raiseOnFailedTrial: false };
      const results = await lab.run(player, {
        ...options,
        space: { act: 'puts', sizeMb: tune.grid([200, 100]) },
      });
      assert.deepEqual(statuses(results), ['ERROR', 'TERMINATED']);
      assert.match(String(results.errors[0]), /^ObjectStoreFullError: Failed to put/);
    });
  });

  describe('on 100 MB of memory and of store', () => {
    const lab = useLab();
    useRuntime({ cpus: 4, memory: 100 * MB, objectStoreMemory: 100 * MB });
    const refusal = { name: 'TuneError', message: /Insufficient cluster resources/ };

    it("testTuneDriverStoreLimit: the trial's own bundle is too large", () =>
      assert.rejects(lab.run(rollouts, { space: { objectStoreMemory: 10_000 * MB } }), refusal));

    it("testTuneWorkerStoreLimit: a worker's bundle is too large", () =>
      assert.rejects(
        lab.run(rollouts, { space: { numWorkers: 1, objectStoreMemoryPerWorker: 10_000 * MB } }),
        refusal,
      ));
  });
});
