// Tune on a cluster whose nodes come and go: counterparts of the tests in Ray Tune's test_cluster.py.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { availableResources, clusterResources, init, shutdown, TuneError } from 'mobula';
import { Cluster } from 'mobula/testing';
import { writeFileSync } from 'node:fs';
import { statuses, stepUntil, useLab } from '../tune/support/experiments.js';
import { counter, counterClass } from '../tune/support/trainables.js';
import { SMALL } from './support/cluster.js';

const cpus = async () => (await clusterResources()).cpus;
const count = (controller, status) => statuses(controller).filter((each) => each === status).length;

describe('Tune on a cluster', () => {
  const lab = useLab();
  let cluster;
  const add = () => cluster.addNode({ ...SMALL, cpus: 1 });
  const gate = () => join(lab.path, 'gate');
  const openGate = () => writeFileSync(gate(), '');

  async function start(driverCpus) {
    cluster = await Cluster.start();
    await init({ ...SMALL, address: cluster.address, cpus: driverCpus });
  }

  async function stop() {
    await shutdown();
    await cluster.stop();
  }

  afterEach(stop);

  it('test_counting_resources: as many trials run as the nodes of the moment have CPUs', async () => {
    await start(1);
    assert.equal(await cpus(), 1);
    const controller = lab.controller(counterClass, { stop: { training_iteration: 10 } });
    for (let i = 0; i < 2; i++) controller.addTrial({ waitAt: 1, gate: gate() });
    await stepUntil(controller, () => count(controller, 'RUNNING') > 0);
    assert.deepEqual(statuses(controller), ['RUNNING', 'PENDING']);
    assert.equal((await availableResources()).cpus, 0);

    const node = await add();
    assert.equal(await cpus(), 2);
    await cluster.removeNode(node);
    assert.equal(await cpus(), 1);
    await controller.step();
    assert.equal(count(controller, 'RUNNING'), 1);

    await Promise.all(Array.from({ length: 5 }, add));
    assert.equal(await cpus(), 6);
    await stepUntil(controller, () => count(controller, 'PENDING') === 0);
    assert.deepEqual(statuses(controller), ['RUNNING', 'RUNNING']);
  });

  it('test_trial_processed_after_node_failure: a trial fails when its node dies', async () => {
    await start(0);
    const node = await add();
    const failed = [];
    const controller = lab.controller(counterClass, {
      callbacks: [{ onTrialError: (trial) => failed.push(trial.id) }],
    });
    const trial = controller.addTrial({ waitAt: 1, gate: gate() });
    await stepUntil(controller, () => trial.status === 'RUNNING');
    assert.deepEqual(failed, []);
    await cluster.removeNode(node);
    await stepUntil(controller, () => failed.length > 0);
    assert.deepEqual([failed, trial.status], [[trial.id], 'ERROR']);
  });

  it('test_remove_node_before_result: a trial that had reported nothing starts again elsewhere', async () => {
    await start(0);
    const node = await add();
    const controller = lab.controller(counterClass, {
      stop: { training_iteration: 3 },
      checkpoints: { frequency: 2 },
      maxFailures: 2,
    });
    const trial = controller.addTrial({ waitAt: 1, gate: gate() });
    await stepUntil(controller, () => trial.status === 'RUNNING');
    assert.equal(trial.lastResult, undefined);
    await cluster.removeNode(node);
    const second = await add();
    assert.equal(await cpus(), 1);
    openGate();
    await stepUntil(controller, () => trial.lastResult);
    assert.equal(trial.lastResult.training_iteration, 1);
    await stepUntil(controller);
    assert.deepEqual(
      [trial.status, trial.lastResult.training_iteration, trial.lastResult.nodeId],
      ['TERMINATED', 3, second.id],
    );
    await assert.rejects(controller.step(), TuneError);
  });

  it('test_trial_requeue: with the last node gone, its trial waits again', async () => {
    await start(0);
    const node = await add();
    const options = {
      stop: { training_iteration: 5 },
      checkpoints: { frequency: 1 },
      maxFailures: 1,
      maxPending: 1,
    };
    const controller = lab.controller(counterClass, options);
    const [first] = [0, 1].map(() => controller.addTrial({ waitAt: 3, gate: gate() }));
    await stepUntil(controller, () => first.lastResult?.training_iteration === 2);
    assert.deepEqual(statuses(controller), ['RUNNING', 'PENDING']);
    await cluster.removeNode(node);
    await stepUntil(controller, () => first.numFailures === 1);
    assert.deepEqual(statuses(controller), ['PENDING', 'PENDING']);
  });

  for (const kind of ['value', 'directory']) {
    it(`test_migration_checkpoint_removal: a trial moves to another node with its ${kind} checkpoint`, async () => {
      await start(0);
      const node = await add();
      const controller = lab.controller(counter, { maxFailures: 2 });
      const trial = controller.addTrial({
        steps: 4,
        every: 2,
        kind,
        waitAt: 3,
        gate: gate(),
        paddingBytes: 3_000_000,
      });
      await stepUntil(controller, () => trial.checkpoint);
      await add();
      await cluster.removeNode(node);
      openGate();
      await stepUntil(controller);
      const { from, score } = trial.lastResult;
      assert.deepEqual([trial.status, trial.numFailures, from, score], ['TERMINATED', 1, 2, 4]);
    });
  }

  it('test_cluster_down_full: experiments resume on a new cluster, finished or not', async () => {
    const stop3 = { stop: { training_iteration: 3 }, raiseOnFailedTrial: false, resume: true };
    const experiments = [{}, { failAt: [2] }].flatMap((space, index) => [
      { ...stop3, name: `plain${index}`, space: { ...space } },
      { ...stop3, name: `saving${index}`, space: { ...space }, checkpoints: { frequency: 1 } },
    ]);
    const unfinished = { name: 'unfinished', resume: true, space: { steps: 4, waitAt: 3, gate: gate() } };
    const runAll = async () => {
      const trials = [];
      for (const options of experiments) trials.push(...(await lab.run(counterClass, options)).trials);
      return trials.map(({ id, status }) => ({ id, status }));
    };
    await start(0);
    await add();
    const before = await runAll();
    const controller = lab.controller(counter, unfinished);
    await stepUntil(controller, () => controller.trials[0]?.lastResult?.step === 2);
    await controller.stop();
    await stop();

    await start(0);
    await add();
    openGate();
    assert.deepEqual(await runAll(), before);
    assert.deepEqual(
      before.map(({ status }) => status),
      ['TERMINATED', 'TERMINATED', 'ERROR', 'ERROR'],
    );
    const [{ lastResult }] = (await lab.run(counter, unfinished)).trials;
    assert.deepEqual([lastResult.from, lastResult.score], [2, 4]);
  });
});
