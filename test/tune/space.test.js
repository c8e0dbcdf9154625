import assert from 'node:assert/strict';
import fc from 'fast-check';
import { InvalidArgumentError } from '#src/common/errors.js';
import { Random } from '#src/tune/random.js';
import { Search } from '#src/tune/searchers/index.js';
import {
  choice,
  grid,
  logRandInt,
  logUniform,
  normal,
  randInt,
  sampleFrom,
  sampleValue,
  uniform,
} from '#src/tune/space/index.js';

function configsOf(space, numSamples = 1, seed = 0) {
  const search = new Search({ space, numSamples, seed });
  return Array.from({ length: search.total }, () => search.next().config);
}

const drawsOf = (domain, count = 2000) => configsOf({ x: domain }, count).map(({ x }) => x);
const distinct = (values) => [...new Set(values)].sort((a, b) => a - b);
const shareOf = (values, test) => values.filter(test).length / values.length;

function assertNear(actual, expected, tolerance) {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${actual} is not within ${tolerance} of ${expected}`);
}

function assertRefused(action, message) {
  assert.throws(action, InvalidArgumentError);
  assert.throws(action, message);
}

class Handle {
  #secret = Symbol();
  get secret() {
    return this.#secret;
  }
}

describe('seeded random numbers', () => {
  it('continue from a state that went through JSON, after a normal draw too', () => {
    const random = Random.from(1, 'stream');
    random.normal();
    const copy = new Random(JSON.parse(JSON.stringify(random.state)));
    const next = (source) => [source.normal(), source.float(), source.int(1e12), source.pick([1, 2, 3])];
    assert.deepEqual(next(copy), next(random));
  });

  it('differ from the first draw for neighbouring seeds', () => {
    const firsts = Array.from({ length: 1000 }, (_, seed) => Random.from(seed).float());
    assertNear(
      shareOf(firsts, (x) => x < 0.25),
      0.25,
      0.05,
    );
  });
});

describe('numeric domains', () => {
  it('spread draws evenly on their own scale', () => {
    assertNear(
      shareOf(drawsOf(uniform(-1, 3)), (x) => x < 0),
      0.25,
      0.03,
    );
    assertNear(
      shareOf(drawsOf(logUniform(1e-4, 1)), (x) => x < 1e-3),
      0.25,
      0.03,
    );
    assertNear(
      shareOf(drawsOf(logRandInt(10, 100_000)), (x) => x < 100),
      0.25,
      0.03,
    );
    assertNear(
      shareOf(drawsOf(normal(10, 2)), (x) => x < 8),
      0.159,
      0.03,
    );
  });

  it('leave out the upper bound of whole numbers', () => {
    assert.deepEqual(distinct(drawsOf(randInt(-1, 3))), [-1, 0, 1, 2]);
    assert.deepEqual(distinct(drawsOf(logRandInt(1, 5))), [1, 2, 3, 4]);
    assert.deepEqual(distinct(drawsOf(randInt(1, 9, { step: 2 }))), [1, 3, 5, 7]);
  });

  it('give steps as people write them, with a full share for each end', () => {
    const draws = drawsOf(uniform(-0.3, 0.3, { step: 0.1 }));
    assert.deepEqual(distinct(draws), [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3]);
    assertNear(
      shareOf(draws, (x) => x === 0.3),
      1 / 7,
      0.03,
    );
    assert.deepEqual(distinct(drawsOf(logUniform(1e-4, 3.5e-4, { step: 1e-4 }))), [1e-4, 2e-4, 3e-4]);
    assert.ok(
      drawsOf(normal(0, 1, { step: 0.5 })).every((x) => Number.isInteger(2 * x) && !Object.is(x, -0)),
    );
  });

  it('map any position to one of their values, and that value back to itself', () => {
    const bound = fc.integer({ min: 1, max: 1e6 });
    const domains = fc.tuple(bound, bound, fc.integer({ min: -120, max: 12 })).chain(([a, b, power]) => {
      const [low, high, step] = [a, a + b, Math.ceil(b / 7)].map((n) => Number(`${n}e${power}`));
      return fc.constantFrom(
        uniform(-low, high, { step }),
        logUniform(low, high, { step }),
        normal(low, high, { step }),
        randInt(-a, b),
        logRandInt(a, a + b),
      );
    });
    const property = fc.property(domains, fc.double({ min: 0, max: 1, noNaN: true }), (domain, position) => {
      const value = domain.fromUnit(position);
      assert.ok(Number.isFinite(value) && value >= domain.low && value <= domain.high);
      assert.equal(domain.nearest(value), value);
      assert.equal(domain.fromUnit(domain.toUnit(value)), value);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('refuse bad bounds and options, by name', () => {
    assertRefused(() => uniform(1, 0), /uniform\(\): low \(1\) is above high \(0\)/);
    assertRefused(() => uniform(0, Infinity), /"high" must be a finite number/);
    assertRefused(() => uniform('0', 1), /"low" must be a finite number/);
    assertRefused(() => logUniform(0, 1), /"low" must be a finite number above 0/);
    assertRefused(() => randInt(0.5, 3), /"low" must be a whole number/);
    assertRefused(() => randInt(3, 3), /never drawn/);
    assertRefused(() => logRandInt(0, 8), /"low" must be a whole number above 0/);
    assertRefused(() => randInt(0, 8, { step: 0.5 }), /"step" must be a whole number/);
    assertRefused(() => uniform(0, 1, { step: 2 }), /wider than the range/);
    assertRefused(() => uniform(0, 1, { q: 0.1 }), /unknown option "q"/);
    assertRefused(() => uniform(0, 1, 0.1), /an object of options/);
    assertRefused(() => normal(0, 0), /"sd"/);
    assertRefused(() => choice([]), /at least one option/);
    assertRefused(() => grid('abc'), /an array/);
    assertRefused(() => sampleFrom(3), /a function/);
  });
});

describe('grids', () => {
  it('change the first key fastest, and repeat for each sample', () => {
    const configs = configsOf({ a: grid([1, 2]), nested: { b: [grid(['x', 'y'])] }, r: uniform(0, 1) }, 2);
    assert.equal(configs.map(({ a, nested }) => a + nested.b[0]).join(' '), '1x 2x 1y 2y 1x 2x 1y 2y');
    assert.equal(new Set(configs.map(({ r }) => r)).size, 8);
  });

  for (const outer of [grid, choice]) {
    it(`are expanded in full inside a ${outer.name}`, () => {
      const configs = configsOf(outer([{ depth: grid([1, 2, 3]) }, { c: 1 }, { k: grid([5, 6]) }]));
      assert.deepEqual(configs, [{ depth: 1 }, { depth: 2 }, { depth: 3 }, { c: 1 }, { k: 5 }, { k: 6 }]);
    });
  }

  it('are not listed in advance', () => {
    const digits = (length) => ({ digits: Array.from({ length }, () => grid([...Array(10).keys()])) });
    const search = new Search({ space: digits(15), numSamples: 1, seed: 0 });
    assert.equal(search.total, 1e15);
    const configs = Array.from({ length: 13 }, () => search.next().config);
    assert.equal(configs[12].digits.join(''), '210000000000000');
    assertRefused(() => configsOf(digits(16)), /too many to count/);
  });
});

describe('sampleFrom', () => {
  it('reads other keys, derived ones too, in any order', () => {
    const space = {
      last: sampleFrom((config) => config.inner.list[0] + 1),
      inner: { list: [sampleFrom((config) => config.base * 10)] },
      base: grid([1, 2]),
    };
    assert.deepEqual(configsOf(space), [
      { last: 11, inner: { list: [10] }, base: 1 },
      { last: 21, inner: { list: [20] }, base: 2 },
    ]);
  });

  it('is called once for a trial, however often it is read', () => {
    let calls = 0;
    configsOf({ a: sampleFrom((c) => c.b + c.b), b: sampleFrom(() => ++calls) }, 3);
    assert.equal(calls, 3);
  });

  it('may return a domain, and draws by the seed', () => {
    const space = {
      most: randInt(2, 9),
      some: sampleFrom(({ most }) => [randInt(0, most)]),
      noise: sampleFrom((_, random) => random.float()),
    };
    assert.ok(configsOf(space, 50).every(({ most, some }) => some[0] >= 0 && some[0] < most));
    assert.deepEqual(configsOf(space, 5, 1), configsOf(space, 5, 1));
    assert.notDeepEqual(configsOf(space, 5, 1), configsOf(space, 5, 2));
  });

  it('names a key that depends on itself', () => {
    assertRefused(() => configsOf({ a: sampleFrom((c) => c.a) }), /"a" depends on itself/);
    const space = { a: sampleFrom((c) => c.n.b), n: { b: sampleFrom((c) => c.a) } };
    assertRefused(() => configsOf(space), /a → n\.b → a/);
  });

  it('refuses to return a grid or a promise', () => {
    assertRefused(() => configsOf({ a: sampleFrom(() => grid([1, 2])) }), /returned a grid/);
    assertRefused(() => configsOf({ a: sampleFrom(async () => 1) }), /returned a promise/);
  });
});

describe('a space', () => {
  it('passes instances through untouched, as constants and as options', () => {
    const values = [new Handle(), new Float32Array(3), new Map([[1, 2]]), new Proxy({}, {}), null, undefined];
    const configs = configsOf({ fixed: values, each: grid(values), one: choice(values) });
    configs.forEach(({ fixed, each, one }, index) => {
      assert.equal(fixed[index], values[index]);
      assert.equal(each, values[index]);
      assert.ok(values.includes(one));
    });
    assert.equal(configs.length, values.length);
  });

  it('keeps odd keys apart', () => {
    const space = {
      'a.b': grid([1, 2]),
      a: { b: grid([3]) },
      ['__proto__']: grid([4]),
      constructor: randInt(5, 6),
    };
    assert.deepEqual(configsOf(space)[1], { 'a.b': 2, a: { b: 3 }, ['__proto__']: 4, constructor: 5 });
  });

  it('gives every trial a config of its own', () => {
    const space = { layers: [8, 8], options: { list: choice([[1]]) } };
    const [first, second] = configsOf(space, 2);
    first.layers.push(1);
    first.options.list.push(2);
    assert.deepEqual(second, { layers: [8, 8], options: { list: [1] } });
    assert.deepEqual(space.layers, [8, 8]);
  });

  it('is refused if it contains itself or gives no object', () => {
    const loop = { x: uniform(0, 1) };
    loop.self = loop;
    assertRefused(() => configsOf(loop), /contains itself/);
    for (const space of [uniform(0, 1), [1], null, choice([{}, 1])]) {
      assertRefused(() => configsOf(space), /must be a plain object/);
    }
  });

  it('can be sampled in part', () => {
    const part = [grid([7]), sampleFrom(({ base }) => base + 1)];
    assert.deepEqual(sampleValue(part, Random.from(0), { base: 1 }), [7, 2]);
  });
});
