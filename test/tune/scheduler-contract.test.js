import assert from 'node:assert/strict';
import fc from 'fast-check';
import { asha, fifo, hyperBand, medianStopping, pbt } from '#src/tune/schedulers/index.js';
import { uniform } from '#src/tune/space/index.js';
import { Simulation, start } from './support/simulation.js';

const mutations = { x: uniform(0, 100) };
const judging = {
  asha: (more) => asha({ maxT: 20, reductionFactor: 2, ...more }),
  'asha with brackets': (more) => asha({ maxT: 20, reductionFactor: 2, brackets: 3, ...more }),
  'asha with promotion': (more) => asha({ maxT: 20, reductionFactor: 2, promote: true, ...more }),
  hyperBand: (more) => hyperBand({ maxT: 9, ...more }),
  medianStopping: (more) => medianStopping(more),
  pbt: (more) => pbt({ interval: 3, mutations, ...more }),
  'synchronous pbt': (more) => pbt({ interval: 3, mutations, synchronous: true, ...more }),
};

const oddScore = fc.oneof(
  { weight: 6, arbitrary: fc.integer({ min: -5, max: 5 }) },
  fc.constantFrom(NaN, Infinity, -Infinity, null, undefined, 'text'),
);
const experiments = fc
  .record({
    trialCount: fc.integer({ min: 1, max: 25 }),
    concurrency: fc.integer({ min: 1, max: 5 }),
    seed: fc.nat(),
    checkpointEvery: fc.constantFrom(1, 1, 5, Infinity),
    lengths: fc.array(fc.nat(25), { minLength: 1 }),
    scores: fc.array(oddScore, { minLength: 7, maxLength: 40 }),
  })
  .map(({ lengths, scores, ...rest }) => ({
    ...rest,
    length: ({ index }) => lengths[index % lengths.length],
    score: ({ index, iteration }) => scores[(index * 31 + iteration) % scores.length],
  }));
const forAnyExperiment = (check) => fc.assert(fc.property(experiments, check), { seed: 7, numRuns: 40 });

for (const [name, create] of Object.entries({ fifo, ...judging })) {
  describe(`the scheduler contract: ${name}`, () => {
    it('brings every trial to an end, whatever they report and however many run at once', () => {
      forAnyExperiment((options) => {
        const { trials } = new Simulation(create, options);
        assert.deepEqual(
          trials.map((trial) => trial.status),
          Array(options.trialCount).fill('TERMINATED'),
        );
      });
    });

    it('decides after any number of resumes exactly as in an unbroken run', () => {
      forAnyExperiment((options) => {
        const resumed = new Simulation(create, { ...options, restartEvery: 7 });
        assert.deepEqual(resumed.log, new Simulation(create, options).log);
      });
    });

    it('treats mode min as mode max of the negated metric', () => {
      forAnyExperiment((options) => {
        const negate = (score) => (typeof score === 'number' ? -score : score);
        const mirrored = { ...options, mode: 'min', score: (trial) => negate(options.score(trial)) };
        assert.deepEqual(new Simulation(create, mirrored).log, new Simulation(create, options).log);
      });
    });

    it('can be used for a second experiment', () => {
      const scheduler = create();
      assert.deepEqual(new Simulation(() => scheduler).log, new Simulation(() => scheduler).log);
    });

    it('lets the trial that is always ahead train longest, and never replaces it', () => {
      const score = ({ index }) => (index === 13 ? 100 : index % 7);
      const { trials, log } = new Simulation(create, { trialCount: 20, concurrency: 3, score });
      assert.equal(trials[13].iteration, Math.max(...trials.map((trial) => trial.iteration)));
      assert.ok(!log.some(({ type, trialId }) => type === 'exploit' && trialId === 't13'));
    });

    it('saves no more for a late event than for an early one', () => {
      const { saved } = new Simulation(create, { trialCount: 300, length: () => 6 });
      assert.ok(saved.every((page) => page.length < 200));
    });
  });
}

for (const [name, create] of Object.entries(judging)) {
  describe(`the contract of schedulers that compare trials: ${name}`, () => {
    for (const [what, odd] of Object.entries({ NaN: NaN, null: null, nothing: undefined })) {
      it(`neither harms nor copies into another trial because of one that reports ${what}`, () => {
        const score = ({ index }) => (index % 2 ? odd : -5);
        const { log } = new Simulation(create, { trialCount: 12, concurrency: 2, score, restartEvery: 5 });
        const sources = log.filter((entry) => entry.type === 'exploit').map((entry) => entry.sourceId);
        assert.ok(sources.every((id) => id.slice(1) % 2 === 0));
        assert.ok(log.some((entry) => entry[0] === 't0' && entry[1] >= 9));
      });
    }

    it('takes its own nested metric, mode and time key', () => {
      const own = () => {
        const scheduler = create({ metric: 'eval/loss', mode: 'min', timeKey: 'epoch' });
        const onTrialResult = (trial, { training_iteration: epoch, score }) =>
          scheduler.onTrialResult(trial, { epoch, eval: { loss: -score } });
        return { ...scheduler, onTrialResult };
      };
      assert.deepEqual(new Simulation(own).log, new Simulation(create).log);
    });

    it('says so when it has no metric to compare by', () => {
      assert.throws(() => start(create(), { metric: undefined }), {
        name: 'InvalidArgumentError',
        message: /without "metric" and "mode"/,
      });
    });

    it('names an unknown option', () => {
      assert.throws(() => create({ max_t: 3 }), { name: 'InvalidArgumentError', message: /"max_t"/ });
    });

    it('refuses the state of another scheduler, and of a newer version', () => {
      const page = JSON.parse(new Simulation(create).saved[0]);
      const scheduler = create();
      start(scheduler);
      assert.throws(() => scheduler.restore([{ ...page, owner: 'other()' }]), /ran with other\(\)/);
      assert.throws(() => scheduler.restore([{ ...page, version: 2 }]), /newer mobula/);
    });
  });
}
