import assert from 'node:assert/strict';
import { median } from 'd3-array';
import { InvalidArgumentError } from '#src/common/errors.js';
import { gp, randomSearch, Search, tpe } from '#src/tune/searchers/index.js';
import {
  choice,
  grid,
  logRandInt,
  logUniform,
  normal,
  randInt,
  sampleFrom,
  uniform,
} from '#src/tune/space/index.js';

/** Like a ref, it has no visible fields and must never be saved. */
class Handle {
  toJSON() {
    throw new Error('A handle was saved.');
  }
}

function mixedSpace(handles = [new Handle(), new Handle()]) {
  return {
    lr: logUniform(1e-5, 1),
    width: logRandInt(4, 513),
    layers: [randInt(1, 5), uniform(0, 0.5, { step: 0.1 })],
    shift: normal(0, 2),
    optimizer: choice([
      { kind: 'sgd', momentum: uniform(0, 1) },
      { kind: 'adam', beta: choice([0.9, 0.99]) },
    ]),
    data: choice(handles),
    batch: sampleFrom(({ width }) => 2 * width),
    pair: sampleFrom((_, random) => [handles[0], random.float()]),
  };
}

const mixedLoss = ({ lr, width, optimizer }) =>
  (Math.log10(lr) + 4) ** 2 + Math.abs(Math.log2(width) - 7) + (optimizer.momentum ?? 1);

const plane = { x: uniform(0, 1), y: uniform(0, 1) };
const bowl = ({ x, y }) => Math.hypot(x - 0.8, y - 0.15);

function searchOf(searcher, space, options) {
  return new Search({ searcher, space, seed: 1, numSamples: Infinity, ...options });
}

/** Runs trials one at a time. */
function runTrials(search, count, score) {
  return Array.from({ length: count }, () => {
    const trial = search.next();
    trial.score = score(trial.config, trial.sample.number);
    search.finish(trial.sample.number, trial.score);
    return trial;
  });
}

const configsOf = (trials) => trials.map(({ config }) => config);
const batchOf = (search, length) => Array.from({ length }, () => search.next().config);
const countDistinct = (configs) => new Set(configs.map((config) => JSON.stringify(config))).size;

function assertRefused(action, message) {
  assert.throws(action, (error) => error instanceof InvalidArgumentError && message.test(error.message));
}

for (const [name, make] of Object.entries({ randomSearch, tpe, gp })) {
  describe(`the searcher contract: ${name}`, () => {
    it('stays inside a mixed, conditional space', () => {
      const handles = [new Handle(), new Handle()];
      for (const { config } of runTrials(searchOf(make(), mixedSpace(handles)), 30, mixedLoss)) {
        const { lr, width, layers, shift, optimizer, data, batch } = config;
        assert.ok(lr >= 1e-5 && lr <= 1 && Number.isFinite(shift));
        assert.ok(Number.isInteger(width) && width >= 4 && width <= 512 && batch === 2 * width);
        assert.ok([1, 2, 3, 4].includes(layers[0]) && [0, 0.1, 0.2, 0.3, 0.4, 0.5].includes(layers[1]));
        assert.deepEqual(Object.keys(optimizer), ['kind', optimizer.kind === 'sgd' ? 'momentum' : 'beta']);
        assert.ok(handles.includes(data));
      }
    });

    it('follows its seed, also when one searcher serves two experiments', () => {
      const searcher = make();
      const run = (seed) => configsOf(runTrials(searchOf(searcher, plane, { seed }), 15, bowl));
      assert.deepEqual(run(1), run(1));
      assert.notDeepEqual(run(1), run(2));
    });

    it('resumes from saved samples as if unbroken, with new refs and a larger numSamples', () => {
      const score = (config, number) => (number % 7 === 3 ? undefined : mixedLoss(config));
      const unbroken = runTrials(searchOf(make(), mixedSpace()), 24, score);
      for (const count of [1, 12, 23]) {
        const first = runTrials(searchOf(make(), mixedSpace(), { numSamples: count }), count, score);
        const handles = [new Handle(), new Handle()];
        const search = searchOf(make(), mixedSpace(handles), { numSamples: 24 });
        const restored = first.map(({ sample }) => search.restore(JSON.parse(JSON.stringify(sample))));
        for (const trial of first) search.finish(trial.sample.number, trial.score);
        assert.ok(restored.every(({ data, pair }) => handles.includes(data) && pair[0] === handles[0]));
        const rest = configsOf(runTrials(search, search.remaining, score));
        assert.deepEqual([...restored, ...rest], configsOf(unbroken));
      }
    });

    it('resumes with trials still running', () => {
      const [unbroken, resumed] = [searchOf(make(), plane), searchOf(make(), plane)];
      const trials = [...runTrials(unbroken, 14, bowl), unbroken.next(), unbroken.next()];
      for (const { sample } of trials) resumed.restore(sample);
      for (const { sample, score } of trials.slice(0, 14).reverse()) resumed.finish(sample.number, score);
      assert.deepEqual(batchOf(resumed, 3), batchOf(unbroken, 3));
    });

    it('tries the given points first, and fills in partial ones', () => {
      const handles = [new Handle(), new Handle()];
      const points = [
        { lr: 0.001, layers: [2, 0.1 + 0.2], optimizer: { kind: 'adam', beta: 0.99 }, data: handles[1] },
        { optimizer: { momentum: 0.25 }, batch: 7 },
      ];
      const search = searchOf(make({ points }), mixedSpace(handles), { numSamples: 5 });
      const [first, second] = batchOf(search, 2);
      assert.deepEqual([first.lr, first.layers, first.optimizer], [0.001, [2, 0.3], points[0].optimizer]);
      assert.equal(first.data, handles[1]);
      assert.deepEqual([second.optimizer, second.batch], [{ kind: 'sgd', momentum: 0.25 }, 7]);
      assert.equal(search.remaining, 3);
    });

    it('refuses a point outside the space, and an unknown option', () => {
      const start = (point) => () => searchOf(make({ points: [{}, point] }), mixedSpace());
      assertRefused(start({ lr: 2 }), /points\[1\]: "lr" is 2, not a number from 0.00001 to 1/);
      assertRefused(start({ width: 7.5 }), /in steps of 1/);
      assertRefused(start({ rate: 1 }), /"rate" is not in the space/);
      assertRefused(start({ data: new Handle() }), /none of the options/);
      assertRefused(() => make({ pionts: [] }), /unknown option "pionts"/);
    });

    it('goes on whatever the scores are', () => {
      const odd = [
        NaN,
        null,
        undefined,
        'text',
        Infinity,
        -Infinity,
        Number.MAX_VALUE,
        -Number.MAX_VALUE,
        5e-324,
        0,
      ];
      for (const score of [...odd.map((value) => () => value), (_, number) => odd[number % odd.length]]) {
        const configs = configsOf(runTrials(searchOf(make(), plane), 30, score));
        assert.equal(countDistinct(configs), 30);
        assert.ok(configs.every(({ x, y }) => x >= 0 && x <= 1 && y >= 0 && y <= 1));
      }
    });

    it('goes on when the space has nothing new to offer', () => {
      for (const space of [{ x: 1 }, { x: uniform(1, 1) }, { x: choice([1]) }, { x: randInt(1, 2) }]) {
        const trials = runTrials(searchOf(make(), space), 25, (_, number) => Math.sin(number));
        assert.deepEqual(configsOf(trials), Array(25).fill({ x: 1 }));
      }
    });
  });
}

for (const [name, make] of Object.entries({ tpe, gp })) {
  describe(`a model-based searcher: ${name}`, () => {
    /** The median distance from the optimum of the last 15 of 45 trials; at random it is about 0.55. */
    const lateDistance = (score, options) =>
      median(configsOf(runTrials(searchOf(make(), plane, options), 45, score).slice(30)).map(bowl));

    it('closes in on the optimum in either mode, at any scale', () => {
      assert.ok(lateDistance(bowl) < 0.15);
      assert.ok(lateDistance((config) => -1e-12 * bowl(config), { mode: 'max' }) < 0.15);
      assert.ok(lateDistance((config) => 1e9 + Math.exp(30 * bowl(config))) < 0.25);
    });

    for (const failure of [undefined, null, NaN, Infinity, -Infinity, 1e300]) {
      it(`keeps away from where trials score ${failure}`, () => {
        assert.ok(lateDistance((config) => (config.x < 0.5 ? failure : bowl(config))) < 0.2);
      });
    }

    it('finds the best option and its own parameters', () => {
      const trials = runTrials(searchOf(make(), mixedSpace()), 60, mixedLoss);
      const blind = runTrials(searchOf(randomSearch(), mixedSpace()), 600, mixedLoss);
      const best = (some) => Math.min(...some.map(({ score }) => score));
      assert.ok(best(trials) < best(blind), `${best(trials)} is not below ${best(blind)}`);
    });

    it('tunes an option that looks bad at first, instead of settling on an easy one', () => {
      const space = { model: choice([{ easy: uniform(0, 1) }, plane]) };
      const score = ({ model }) => (model.easy === undefined ? 10 * bowl(model) : 1 + model.easy / 10);
      for (let seed = 0; seed < 4; seed++) {
        const trials = runTrials(searchOf(make(), space, { seed }), 90, score);
        assert.ok(
          trials.some((trial) => trial.score < 1),
          `seed ${seed}`,
        );
      }
    });

    it('spreads out a parallel batch', () => {
      const search = searchOf(make(), plane);
      runTrials(search, 12, bowl);
      const batch = batchOf(search, 8);
      const gaps = batch.flatMap((a, i) => batch.slice(0, i).map((b) => Math.hypot(a.x - b.x, a.y - b.y)));
      assert.ok(Math.min(...gaps) > 0.005, `two are ${Math.min(...gaps)} apart`);
    });

    it('covers a discrete space before it repeats, and then repeats nothing that is running', () => {
      const search = searchOf(make(), {
        a: randInt(0, 4),
        b: choice(['x', 'y', { c: choice([1, 2, 3, 4]) }]),
      });
      const ended = configsOf(runTrials(search, 16, ({ a }) => a));
      const running = batchOf(search, 8);
      assert.equal(countDistinct([...ended, ...running]), 24);
      assert.equal(countDistinct([...running, ...batchOf(search, 16)]), 24);
    });

    it('keeps learning after thousands of trials', () => {
      const search = searchOf(make(), plane);
      for (const { sample, score } of runTrials(searchOf(randomSearch(), plane), 3000, bowl)) {
        search.restore(sample);
        search.finish(sample.number, score);
      }
      assert.ok(median(runTrials(search, 6, bowl).map(({ score }) => score)) < 0.05);
    });

    it('refuses a grid', () => {
      assertRefused(() => searchOf(make(), { a: { b: grid([1, 2]) } }), /"a\.b" is one\. Use choice\(\)/);
    });
  });
}

describe('a search', () => {
  it('runs points in addition to a whole grid', () => {
    const search = searchOf(randomSearch({ points: [{ a: 3 }] }), { a: grid([1, 2, 3]) }, { numSamples: 1 });
    assert.deepEqual(batchOf(search, search.total), [{ a: 3 }, { a: 1 }, { a: 2 }, { a: 3 }]);
  });

  it('restores what an unseeded sampleFrom gave', () => {
    const space = { noise: sampleFrom(() => [Math.random()]), next: sampleFrom(({ noise }) => noise[0] + 1) };
    const { config, sample } = searchOf(undefined, space).next();
    assert.deepEqual(searchOf(undefined, space).restore(JSON.parse(JSON.stringify(sample))), config);
  });

  it('has a signature that ignores refs and sees every other change', () => {
    const signatureOf = (change) => searchOf(undefined, { ...mixedSpace(), ...change }).spaceSignature;
    assert.equal(signatureOf({}), signatureOf({}));
    const values = [
      1,
      '1',
      [1],
      uniform(1, 2),
      logUniform(1, 2),
      normal(1, 2),
      choice([1, 2]),
      choice([2, 1]),
      grid([1, 2]),
    ];
    assert.equal(new Set(values.map((lr) => signatureOf({ lr }))).size, values.length);
  });

  it('shows a custom searcher its trials, and draws what it leaves out', () => {
    let seen;
    const suggest = ({ trials }) => ((seen = [...trials]), { x: trials.length / 10 });
    const search = searchOf({ suggest }, plane, { mode: 'max' });
    runTrials(search, 2, (_, number) => [5, null][number]);
    const [, { x, y }] = batchOf(search, 2);
    assert.ok(x === 0.3 && y >= 0 && y <= 1);
    assert.deepEqual(
      seen.map(({ point, state, loss }) => [point.x, state, loss]),
      [
        [0, 'scored', -5],
        [0.1, 'failed', NaN],
        [0.2, 'running', NaN],
      ],
    );
  });

  it('refuses a suggestion that is not in the space', () => {
    const next = (point) => () => searchOf({ suggest: () => point }, { ...plane, c: choice(['a']) }).next();
    for (const point of [{ x: 2 }, { x: NaN }, { c: 'a' }, { c: 1 }])
      assertRefused(next(point), /must be a value/);
    assertRefused(next({ z: 0 }), /"z" is not the key/);
    assertRefused(next(Promise.resolve({})), /must return an object/);
  });
});
