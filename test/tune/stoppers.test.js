import assert from 'node:assert/strict';
import { anyStopper, experimentPlateau, timeLimit, trialPlateau } from '#src/tune/stoppers.js';

/** The verdict on each `[trialId, loss, seconds]`, checked to be the same if every result follows a resume. */
function verdicts(create, reports) {
  const setUp = (stopper) => (stopper.setup({ metric: 'loss', mode: 'min', seed: 1, trials: [] }), stopper);
  const unbroken = setUp(create());
  const saved = [];
  return reports.map(([id, loss, seconds = 1]) => {
    const resumed = setUp(create());
    resumed.restore(JSON.parse(JSON.stringify(saved)));
    const report = [{ id }, { loss, time_this_iter_s: seconds }];
    const verdict = unbroken.check(...report);
    assert.equal(resumed.check(...report), verdict);
    const page = resumed.save();
    if (page !== undefined) saved.push(page);
    return verdict;
  });
}

const ofOneTrial = (losses) => losses.map((loss) => ['a', loss]);
const firstStop = (create, reports) =>
  verdicts(create, reports).findIndex((verdict) => verdict !== 'continue');

describe('stoppers', () => {
  it('trialPlateau stops a trial once its latest results are flat', () => {
    assert.equal(firstStop(trialPlateau, ofOneTrial([5, 3, 2, 1, 1.01, 1, 0.99, 1])), 6);
  });

  it('trialPlateau keeps trials apart, skips NaN and null, and waits for its grace period', () => {
    const create = () => trialPlateau({ window: 2, std: 0 });
    assert.equal(
      firstStop(create, [
        ['a', 0.1],
        ['b', 0.1],
        ['a', NaN],
        ['a', null],
        ['a', 0.1],
      ]),
      4,
    );
    assert.equal(
      firstStop(() => trialPlateau({ window: 2, gracePeriod: 4 }), ofOneTrial([1, 1, 1, 1])),
      3,
    );
  });

  it('experimentPlateau ends the experiment once the best trials have been level for its patience', () => {
    const reports = [
      ['a', 1],
      ['b', 9],
      ['c', 1],
      ['d', 7],
      ['e', 0],
      ['f', 0],
      ['g', 5],
      ['h', 5],
    ];
    const all = verdicts(() => experimentPlateau({ top: 2, patience: 2 }), reports);
    assert.deepEqual(all, [...Array(7).fill('continue'), 'stop-all']);
  });

  it('experimentPlateau is not satisfied by a single trial that has converged', () => {
    assert.equal(
      firstStop(() => experimentPlateau({ top: 2 }), ofOneTrial([1, 1, 1, 1])),
      -1,
    );
  });

  it("timeLimit counts each trial's running time, and their sum", () => {
    const create = () => timeLimit({ trialMs: 3000, totalMs: 6000 });
    assert.deepEqual(
      verdicts(create, [
        ['a', 0, 2],
        ['b', 0, 2],
        ['a', 0, 1],
        ['c', 0, 1],
      ]),
      ['continue', 'continue', 'stop', 'stop-all'],
    );
  });

  it('anyStopper gives the strongest verdict, and resumes each of its stoppers', () => {
    const create = () => anyStopper(trialPlateau({ window: 2 }), timeLimit({ totalMs: 4000 }));
    assert.deepEqual(verdicts(create, ofOneTrial([1, null, 1, 1])), [
      'continue',
      'continue',
      'stop',
      'stop-all',
    ]);
  });

  it('refuses options that make no sense', () => {
    assert.throws(() => timeLimit({}), /must be an object with trialMs or totalMs/);
    assert.throws(() => trialPlateau({ window: 1 }), /"window" must be a whole number, at least 2/);
    assert.throws(() => anyStopper(() => true), /must be a stopper/);
  });
});
