import assert from 'node:assert/strict';
import fc from 'fast-check';
import { asha, hyperBand, medianStopping } from '#src/tune/schedulers/index.js';
import { SortedList } from '#src/tune/schedulers/sorted-list.js';
import { Scores } from '#src/tune/schedulers/standings.js';
import { range } from '../support/lists.js';
import { Simulation, start } from './support/simulation.js';

describe('asha', () => {
  /** The decision on a newcomer to the first rung, after the earlier scores. */
  function decisionAfter(earlier, score) {
    const { report } = start(asha());
    earlier.forEach((each, i) => report(`earlier${i}`, 1, each));
    return report('newcomer', 1, score);
  }

  /** The times at which a trial is stopped for being behind. */
  function rungsOf(options) {
    return range(1, options.maxT - 1).filter((rung) => {
      const { report } = start(asha(options));
      for (const time of range(1, rung)) report('leader', time, 1);
      for (const time of range(1, rung - 1)) report('other', time, 1);
      return report('other', rung, 0) === 'stop';
    });
  }

  it('has rungs 1, 4, 16 and 64 for maxT 100, grace 1 and factor 4', () => {
    assert.deepEqual(rungsOf({ maxT: 100, gracePeriod: 1, reductionFactor: 4 }), [1, 4, 16, 64]);
  });

  it('finds rungs by multiplying, where a logarithm would lose the last', () => {
    assert.deepEqual(rungsOf({ maxT: 244, reductionFactor: 3 }), [1, 3, 9, 27, 81, 243]);
  });

  it('meets arrivals 10, 20, 12, 17, 16, 15 with cutoffs none, 10, 17.5, 16, 17.75, 17', () => {
    const arrivals = [10, 20, 12, 17, 16, 15];
    assert.equal(decisionAfter([], -1e9), 'continue');
    for (const [i, cutoff] of [10, 17.5, 16, 17.75, 17].entries()) {
      assert.equal(decisionAfter(arrivals.slice(0, i + 1), cutoff), 'continue');
      assert.equal(decisionAfter(arrivals.slice(0, i + 1), cutoff - 1e-9), 'stop');
    }
  });

  it('moves no cutoff for NaN, an infinity, null or no metric', () => {
    const earlier = [NaN, 10, null, Infinity, 20, undefined, -Infinity, NaN];
    assert.equal(decisionAfter(earlier, 17.5), 'continue');
    assert.equal(decisionAfter(earlier, 17.4), 'stop');
  });

  it('stops a trial that has diverged, but waits for one that has no metric yet', () => {
    assert.equal(decisionAfter([10], NaN), 'stop');
    const { report } = start(asha());
    report('a', 1, 10);
    assert.deepEqual([report('b', 1, undefined), report('b', 2, 5)], ['continue', 'stop']);
  });

  it('judges a result at the highest rung reached where its trial has no entry', () => {
    const { report } = start(asha());
    report('a', 1, 100);
    report('a', 4, 5);
    assert.deepEqual([report('b', 5, 6), report('b', 6, 6)], ['continue', 'stop']);
  });

  it('stops every trial at maxT', () => {
    assert.equal(start(asha({ maxT: 3 })).report('a', 3, 1), 'stop');
  });

  it('sends e times as many trials into a bracket as into the next, which skips a rung', () => {
    const create = () => asha({ maxT: 64, brackets: 2 });
    const { trials } = new Simulation(create, { trialCount: 400, score: ({ index }) => -index });
    const stoppedAt = (time) => trials.filter((trial) => trial.iteration === time).length;
    assert.equal(stoppedAt(1) + stoppedAt(4), 398);
    assert.ok(Math.abs(stoppedAt(1) / stoppedAt(4) - Math.E) < 0.6);
  });

  it('refuses a grace period beyond maxT', () => {
    assert.throws(() => asha({ maxT: 5, gracePeriod: 6 }), /"gracePeriod" \(6\) must not be above "maxT"/);
  });

  describe('with promotion', () => {
    const promoting = () => asha({ maxT: 27, reductionFactor: 3, promote: true });

    it('holds trials, and resumes one once it is in the top third', () => {
      const { report, instructions } = start(promoting());
      assert.deepEqual([report('a', 1, 5), report('b', 1, 9), instructions()], ['hold', 'hold', []]);
      assert.equal(report('c', 1, 1), 'hold');
      assert.deepEqual(instructions(), [{ type: 'resume', trialId: 'b' }]);
      assert.deepEqual([report('d', 1, 10), instructions()], ['continue', []]);
    });

    it('does not resume a trial that has ended', () => {
      const { report, end, instructions } = start(promoting());
      report('a', 1, 9);
      end('a');
      report('b', 1, 2);
      report('c', 1, 1);
      assert.deepEqual(instructions(), []);
    });

    it('trains the best trial of a small sweep to maxT, and no other', () => {
      const { trials } = new Simulation(promoting, { trialCount: 2, score: ({ index }) => index });
      assert.deepEqual(
        trials.map((trial) => trial.iteration),
        [1, 27],
      );
    });
  });
});

describe('medianStopping', () => {
  function afterAandB(options) {
    const experiment = start(medianStopping({ gracePeriod: 0, minSamples: 1, ...options }));
    for (const time of range(0, 9)) experiment.report('A', time, 100 * time);
    for (const time of range(0, 9)) experiment.report('B', time, 450);
    return experiment;
  }

  it('lets 260 survive t = 1, where the median is 250, and stops it at t = 2, where it is 275', () => {
    const { report } = afterAandB();
    assert.deepEqual([report('C', 1, 260), report('C', 2, 260)], ['continue', 'stop']);
    for (const [time, median] of [
      [1, 250],
      [2, 275],
    ]) {
      assert.equal(afterAandB().report('C', time, median), 'continue');
      assert.equal(afterAandB().report('C', time, median - 1e-9), 'stop');
    }
  });

  it('judges a trial by its best result, not its latest', () => {
    const { report } = afterAandB();
    assert.deepEqual([report('C', 1, 300), report('C', 2, 0)], ['continue', 'continue']);
  });

  it('waits for the grace period and for enough other trials', () => {
    assert.equal(afterAandB({ gracePeriod: 3 }).report('C', 2, 0), 'continue');
    assert.equal(afterAandB({ minSamples: 3 }).report('C', 2, 0), 'continue');
  });

  it('moves no median for NaN or null, and stops the trial that has only NaN', () => {
    const { report } = afterAandB();
    assert.deepEqual([report('N', 1, NaN), report('M', 1, null)], ['stop', 'continue']);
    assert.equal(report('C', 1, 249), 'stop');
  });

  it('compares times that never coincide by the interval that they fall in', () => {
    const { report } = start(medianStopping({ interval: 10, minSamples: 1 }));
    report('A', 12.3, 5);
    assert.deepEqual([report('B', 9.9, 1), report('B', 17.1, 1)], ['continue', 'stop']);
  });
});

describe('hyperBand', () => {
  /** A bracket as trials@iterations. */
  function shapeOf(trials) {
    const ends = [...new Set(trials.map((trial) => trial.iteration))].sort((a, b) => a - b);
    return ends.map((end) => `${trials.filter((trial) => trial.iteration >= end).length}@${end}`).join(', ');
  }

  for (const concurrency of [1, 7]) {
    it(`runs the five brackets of maxT 81 and factor 3, ${concurrency} at a time`, () => {
      const { trials } = new Simulation(hyperBand, { trialCount: 148, concurrency, length: () => 1000 });
      assert.deepEqual(
        [5, 8, 15, 34, 81, 5].map((size) => shapeOf(trials.splice(0, size))),
        [
          '5@81',
          '8@27, 3@81',
          '15@9, 5@27, 2@81',
          '34@3, 12@9, 4@27, 2@81',
          '81@1, 27@3, 9@9, 3@27, 1@81',
          '5@81',
        ],
      );
    });
  }

  it('keeps the best of a bracket that never fills', () => {
    const options = { trialCount: 9, length: () => 1000, score: ({ index }) => index };
    assert.deepEqual(
      new Simulation(hyperBand, options).trials.slice(5).map((trial) => trial.iteration),
      [27, 27, 81, 81],
    );
  });

  it('ends every trial itself over maxT 1–30, factors 2–4, odd counts, a trial that throws and one that ends early', () => {
    const length = ({ index }) => ({ 2: 0, 4: 2 })[index % 7] ?? 1000;
    for (const maxT of range(1, 30)) {
      for (const reductionFactor of [2, 3, 4]) {
        for (const [trialCount, concurrency] of [
          [1, 3],
          [7, 1],
          [13, 3],
          [41, 1],
          [41, 3],
        ]) {
          const create = () => hyperBand({ maxT, reductionFactor });
          const { trials } = new Simulation(create, { trialCount, concurrency, length });
          assert.ok(trials.every(({ outcome }) => outcome === 'stopped' || outcome === 'finished'));
          assert.equal(Math.max(...trials.map((trial) => trial.iteration)), maxT);
        }
      }
    }
  });

  it('cuts twice when every trial has jumped past two rungs', () => {
    const { add, report, idle, instructions } = start(hyperBand({ maxT: 9 }));
    for (const i of range(1, 8)) add(`earlier${i}`);
    for (const i of range(1, 5)) assert.equal(report(`t${i}`, 4, i), 'hold');
    idle();
    assert.deepEqual(
      instructions().map(({ type, trialId }) => `${type} ${trialId}`),
      ['stop t3', 'stop t2', 'stop t1', 'resume t5', 'stop t4'],
    );
  });
});

describe('the sorted list under the schedulers', () => {
  it('agrees with a sorted array across many blocks', () => {
    const numbers = fc.array(fc.nat(900), { minLength: 1200, maxLength: 2500 });
    const agrees = (items) => {
      const list = new SortedList((a, b) => a - b);
      for (const item of items) list.add(item);
      const isKept = (item, i) => item > 500 && i % 3 > 0;
      for (const item of items.filter((each, i) => !isKept(each, i))) list.delete(item);
      assert.deepEqual(
        Array.from({ length: list.length }, (_, i) => list.at(i)),
        items.filter(isKept).sort((a, b) => a - b),
      );
    };
    fc.assert(fc.property(numbers, agrees), { seed: 3, numRuns: 10 });
  });

  it('makes a logarithmic number of comparisons', () => {
    let comparisons = 0;
    const list = new SortedList((a, b) => (comparisons++, a - b));
    for (const i of range(1, 5000)) list.add(Math.sin(i));
    assert.ok(comparisons / 5000 < 14);
  });

  it('gives equal scores exactly that score as every quantile', () => {
    const scores = new Scores();
    for (let i = 0; i < 8; i++) scores.add(0.1);
    assert.equal(scores.quantile(2 / 3), 0.1);
  });
});
