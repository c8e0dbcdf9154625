// A long queue costs a plan little, and those deep in it are still found.

import assert from 'node:assert/strict';
import { times } from '../support/lists.js';
import { crowd, CROWDS } from './crowd.js';
import { Shell } from './shell.js';

/** Every look at a request reads a map, so this measures work without a clock. */
function countMapReads(action) {
  const { get } = Map.prototype;
  let reads = 0;
  Map.prototype.get = function (key) {
    reads++;
    return get.call(this, key);
  };
  try {
    action();
  } finally {
    Map.prototype.get = get;
  }
  return reads;
}

describe('a long queue', () => {
  for (const [name, shapeOf] of Object.entries(CROWDS)) {
    it(`of 10,000 ${name} is served in order, for less than twice the work of one of 100`, () => {
      const [short, long] = [100, 10_000].map((waiting) => {
        const step = crowd(shapeOf, waiting);
        return countMapReads(() => times(100, (index) => assert.equal(step(), index)));
      });
      assert.ok(long < 2 * short, `${long} map reads against ${short}`);
    });
  }

  it('does not hide a small request behind large ones that an actor keeps out', () => {
    const shell = new Shell({ cpus: 1, memory: 1000 });
    shell.actor({ memory: 600 });
    shell.run(100);
    shell.stream(shell.demand({ cpus: 1 }), 5);
    times(50, (n) => shell.submit(shell.demand({ cpus: 1, memory: 500 + n }, { priority: 1 }), 1));
    const small = shell.submit(shell.demand({ cpus: 1, memory: 400 }), 1);
    shell.run(200);
    assert.equal(small.outcome, 'done');
  });

  it('does not hide a request that fits behind ones that wait for a long task', () => {
    const shell = new Shell({ cpus: 2, memory: 1000 });
    shell.submit(shell.demand({ cpus: 1, memory: 600 }), 1e6);
    shell.run(200);
    times(50, (n) => shell.submit(shell.demand({ cpus: 1, memory: 500 + n }), 1));
    const small = shell.submit(shell.demand({ cpus: 1, memory: 400 }), 1);
    shell.run(5);
    assert.equal(small.outcome, 'done');
  });

  it('does not starve a producer behind many endless classes of consumers', () => {
    const shell = new Shell({ cpus: 1 });
    times(20, () => shell.stream(shell.demand({ cpus: 1 }, { hasConsumers: true }), 5, 4));
    shell.run(200);
    const call = shell.submit(shell.demand({ cpus: 1 }), 1);
    shell.run(3000);
    assert.equal(call.outcome, 'done');
  });

  it('recalls a lease for a consumer behind many older producers', () => {
    const shell = new Shell({ cpus: 1, memory: 1000, licence: 2 });
    shell.submit(shell.demand({ memory: 600 }), 1e6);
    shell.stream(shell.demand({ cpus: 1, licence: 1 }), 5);
    shell.run(200);
    times(20, (n) => shell.submit(shell.demand({ licence: 1, memory: 500 + n }), 1));
    const urgent = shell.submit(shell.demand({ licence: 2, memory: 100 }, { hasConsumers: true }), 1);
    shell.run(150);
    assert.equal(urgent.outcome, 'done');
  });

  it('makes all groups that fit ready in one plan', () => {
    const shell = new Shell({ cpus: 1, memory: 1e6 });
    const groups = times(50, (n) => shell.addGroup([{ memory: 1 + n }]));
    shell.run(0);
    assert.deepEqual([...new Set(groups.map(({ state }) => state))], ['ready']);
  });
});
