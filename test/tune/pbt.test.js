import assert from 'node:assert/strict';
import { pbt } from '#src/tune/schedulers/index.js';
import { choice, randInt, sampleFrom, uniform } from '#src/tune/space/index.js';
import { Simulation, start } from './support/simulation.js';

/** The exploits when trials 0 to size - 1 all report their own number. */
function exploitsAmong(size, options, config = { x: 1 }, seed = 1) {
  const scheduler = pbt({ mutations: { x: [1] }, synchronous: true, ...options });
  const { add, report, idle, instructions } = start(scheduler, { seed });
  for (let i = 0; i < size; i++) report(add(String(i), config).id, 1, i);
  idle();
  return instructions().filter(({ type }) => type === 'exploit');
}

/** 2,000 mutations of one config. */
const mutantsOf = (config, options) => exploitsAmong(8000, options, config).map((exploit) => exploit.config);
const distinct = (values) => [...new Set(values)].sort((a, b) => a - b);
const nudged = (x, domain) =>
  distinct(mutantsOf({ x }, { mutations: { x: domain }, resampleProbability: 0 }).map((config) => config.x));

describe('pbt', () => {
  it('has quantiles of ceil(n/4) trials, and at most half', () => {
    const sizes = [1, 2, 3, 4, 5, 8, 9].map((size) => exploitsAmong(size).length);
    assert.deepEqual(sizes, [0, 1, 1, 1, 2, 2, 3]);
    assert.equal(exploitsAmong(5, { quantile: 0.5 }).length, 2);
  });

  it('copies into each of the worst from any of the best', () => {
    const exploits = [1, 2, 3, 4, 5, 6].flatMap((seed) => exploitsAmong(8, {}, undefined, seed));
    assert.deepEqual(distinct(exploits.map((exploit) => exploit.trialId)), ['0', '1']);
    assert.deepEqual(distinct(exploits.map((exploit) => exploit.sourceId)), ['6', '7']);
  });

  it("compares a trial once an interval, and starts from the whole of the source's config", () => {
    const { add, report, instructions } = start(pbt({ interval: 2, mutations: { x: [7] } }));
    const source = add('good', Object.freeze({ x: 1, layers: 3 }));
    add('bad', { x: 2, layers: 1 });
    assert.deepEqual(
      [1, 2, 3, 4].map((time) => report('good', time, 9)),
      ['continue', 'pause', 'continue', 'pause'],
    );
    assert.deepEqual([report('bad', 1, 0), instructions()], ['continue', []]);
    report('bad', 2, 0);
    assert.deepEqual(instructions(), [
      { type: 'exploit', trialId: 'bad', sourceId: source.id, config: { x: 7, layers: 3 } },
    ]);
  });

  it('never copies from a trial that has ended, and replaces one that has diverged', () => {
    const { report, end, instructions } = start(pbt({ mutations: { x: [1] } }));
    report('gone', 1, 9);
    end('gone');
    report('left', 1, 1);
    report('diverged', 1, NaN);
    assert.deepEqual(
      instructions().map(({ trialId, sourceId }) => [trialId, sourceId]),
      [['diverged', 'left']],
    );
  });

  it('resamples with probability 0.25, and else multiplies by 0.8 or 1.2', () => {
    const values = mutantsOf({ x: 10 }, { mutations: { x: uniform(0, 100) } }).map((config) => config.x);
    const share = (value) => values.filter((x) => x === value).length / values.length;
    assert.ok(Math.abs(share(8) - 0.375) < 0.04 && Math.abs(share(12) - 0.375) < 0.04);
    assert.ok(Math.abs(1 - share(8) - share(12) - 0.25) < 0.04);
  });

  it('moves to a neighbour in a list or a choice, and draws a value that is not in it afresh', () => {
    assert.deepEqual(nudged(32, [8, 16, 32, 64, 128]), [16, 64]);
    assert.deepEqual(nudged(8, choice([8, 16, 32])), [8, 16]);
    assert.deepEqual(nudged(5, [8, 16, 32]), [8, 16, 32]);
  });

  it('takes from the domain, not from the value, whether a number is an integer', () => {
    assert.deepEqual(nudged(1, uniform(0, 10)), [0.8, 1.2]);
    assert.deepEqual(nudged(11, randInt(0, 100)), [9, 13]);
  });

  it('moves a small integer by at least one, and stays within the bounds', () => {
    assert.deepEqual(nudged(2, randInt(1, 10)), [1, 3]);
    assert.deepEqual(nudged(0.9, uniform(0.8, 1)), [0.8, 1]);
  });

  it('mutates nested keys without touching the source, and derives from the new values', () => {
    const config = { optimizer: Object.freeze({ name: 'sgd', lr: 1 }), double: 2 };
    const mutations = { optimizer: { lr: [3] }, double: sampleFrom(({ optimizer }) => 2 * optimizer.lr) };
    assert.deepEqual(exploitsAmong(2, { mutations }, config)[0].config, {
      optimizer: { name: 'sgd', lr: 3 },
      double: 6,
    });
  });

  for (const synchronous of [false, true]) {
    it(`climbs far beyond the configs that it began with (synchronous: ${synchronous})`, () => {
      const create = () => pbt({ mutations: { x: uniform(0, 100) }, resampleProbability: 0, synchronous });
      const score = ({ config }) => -Math.abs(config.x - 50);
      const { trials } = new Simulation(create, { trialCount: 8, concurrency: 2, length: () => 60, score });
      assert.ok(Math.max(...trials.map(score)) > -3);
    });
  }

  it('names a mutation that it cannot use', () => {
    assert.throws(() => pbt({}), /option "mutations" must be an object such as/);
    assert.throws(() => pbt({ mutations: { a: { b: 3 } } }), /option "mutations.a.b" must be a domain/);
    assert.throws(() => pbt({ mutations: { a: [] } }), { name: 'InvalidArgumentError' });
  });
});
