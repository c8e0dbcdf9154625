import assert from 'node:assert/strict';
import { Random } from '#src/tune/random.js';
import { asha, fifo, hyperBand, medianStopping, pbt } from '#src/tune/schedulers/index.js';
import { tpe } from '#src/tune/searchers/index.js';
import { uniform } from '#src/tune/space/index.js';
import { CoreRig } from './support/core-rig.js';

const space = { x: uniform(0, 1) };
const climb = (trial, iteration) => ({ score: trial.view.config.x * iteration });
const alwaysPause = () => ({ onTrialResult: () => 'pause' });
const SCHEDULERS = {
  fifo,
  'a pause after every result': alwaysPause,
  asha: () => asha({ maxT: 9, reductionFactor: 3 }),
  'asha with promotion': () => asha({ maxT: 9, reductionFactor: 3, promote: true }),
  hyperBand: () => hyperBand({ maxT: 9 }),
  medianStopping: () => medianStopping(),
  pbt: () => pbt({ interval: 2, mutations: space }),
  'synchronous pbt': () => pbt({ interval: 2, mutations: space, synchronous: true }),
};

const count = (rig, type) => rig.instructions.filter((instruction) => instruction.type === type).length;

/** Crashes the driver after one event in `every`, on average. */
function runWithCrashes(rig, seed, every) {
  const random = Random.from(seed, 'crashes');
  for (let left = 30; left > 0 && !rig.machine.isDone; left--) rig.run(() => random.int(every) === 0).crash();
  return rig.run();
}

describe("Tune's core", () => {
  for (const [name, scheduler] of Object.entries(SCHEDULERS)) {
    it(`ends every trial under ${name}, through failures and crashes, with each iteration logged once`, () => {
      for (let seed = 0; seed < 12; seed++) {
        const random = Random.from(seed);
        const rig = new CoreRig({
          ...{ seed, space, scheduler, numSamples: 7, maxFailures: 2, stop: { training_iteration: 9 } },
          maxConcurrent: 1 + (seed % 3),
          savesOnDemand: seed % 2 === 0,
          offers: (iteration) => iteration % (1 + (seed % 3)) === 0,
          checkpoints: { keep: 2, atEnd: seed % 4 === 0, scoreBy: seed > 5 ? 'score' : undefined },
          train: (...args) => (random.int(25) === 0 ? new Error('broke') : climb(...args)),
        });
        for (const trial of runWithCrashes(rig, seed, 20).trials) {
          assert.equal(trial.status, trial.numFailures > 2 ? 'ERROR' : 'TERMINATED');
          assert.equal(rig.logs.get(trial.id).length, trial.lastResult?.training_iteration ?? 0);
          assert.ok(trial.checkpoints.length <= 3);
        }
        assert.equal(rig.trials.length, 7);
      }
    });

    it(`resumes ${name} at concurrency 1 with the configs and decisions of an unbroken run`, () => {
      const outcome = (rig) => rig.trials.map(({ id }) => rig.logs.get(id).map(({ score }) => score));
      for (let seed = 0; seed < 4; seed++) {
        const options = { seed, space, scheduler, searcher: tpe(), numSamples: 12, maxConcurrent: 1 };
        const create = () => new CoreRig({ ...options, train: climb, stop: { training_iteration: 9 } });
        assert.deepEqual(outcome(runWithCrashes(create(), seed, 10)), outcome(create().run()));
      }
    });
  }

  it('keeps 3, 2 and 0 of the scores 3, 2, 1, 0 when told to keep 2 by score', () => {
    const train = (_trial, iteration) => (iteration > 4 ? 'return' : { score: 4 - iteration });
    const [trial] = new CoreRig({ train, checkpoints: { keep: 2, scoreBy: 'score' } }).run().trials;
    assert.deepEqual(
      trial.checkpoints.map(({ score }) => score),
      [3, 2, 0],
    );
  });

  it('never keeps a checkpoint for a score that is NaN or missing', () => {
    const scores = [1, NaN, undefined, 2, null, 5];
    const train = (_trial, iteration) =>
      iteration > scores.length ? 'return' : { score: scores[iteration - 1] };
    const [trial] = new CoreRig({ train, checkpoints: { keep: 2, scoreBy: 'score', mode: 'min' } }).run()
      .trials;
    assert.deepEqual(
      trial.checkpoints.map(({ score }) => score),
      [1, 2, 5],
    );
  });

  it('never gives two checkpoints one name, whatever the index hook returns', () => {
    const rig = new CoreRig({
      train: () => ({}),
      stop: { training_iteration: 3 },
      checkpoints: { index: () => 7 },
    });
    assert.deepEqual(
      [...rig.run().stored.get('t0')],
      ['checkpoint_000007', 'checkpoint_000007_1', 'checkpoint_000007_2'],
    );
  });

  it('lets a pause wait for the next checkpoint', () => {
    const offers = (iteration) => iteration % 5 === 0;
    const rig = new CoreRig({
      train: () => ({}),
      scheduler: alwaysPause,
      offers,
      stop: { training_iteration: 20 },
    }).run();
    assert.deepEqual([count(rig, 'launch'), count(rig, 'record'), count(rig, 'rewind')], [4, 20, 0]);
  });

  it('runs a trial up to its end again if a crash has cost it its last checkpoint', () => {
    const options = { savesOnDemand: true, checkpoints: { atEnd: true }, stop: { training_iteration: 3 } };
    const rig = new CoreRig({ ...options, train: () => ({}) });
    rig.run(() => rig.trials[0]?.saving).crash();
    assert.deepEqual(
      rig.run().trials[0].checkpoints.map(({ iteration }) => iteration),
      [3],
    );
  });

  it('stops the held trials of a scheduler that never resumes them', () => {
    const rig = new CoreRig({
      numSamples: 3,
      train: () => ({}),
      scheduler: () => ({ onTrialResult: () => 'hold' }),
    });
    assert.equal(rig.run().roster.counts.TERMINATED, 3);
  });

  it('counts no failure and ends no trial when it is interrupted', () => {
    const rig = new CoreRig({ numSamples: 5, train: () => ({}) });
    rig.run(() => rig.roster.counts.RUNNING === 2).handle({ type: 'interrupt' });
    assert.deepEqual(
      rig.run().trials.map(({ status, numFailures }) => [status, numFailures]),
      [
        ['PENDING', 0],
        ['PENDING', 0],
      ],
    );
  });

  it('names the scheduler when its answer is not a decision', () => {
    const rig = new CoreRig({ train: () => ({}), scheduler: () => ({ onTrialResult: () => 'halt' }) });
    assert.throws(() => rig.run(), /onTrialResult\(\) must return one of .* but returned 'halt'/);
  });
});
