import assert from 'node:assert/strict';
import fc from 'fast-check';
import { placeGroup } from '#src/scheduler/cluster-groups.js';
import { ClusterView } from '#src/scheduler/cluster-view.js';
import { toAmounts } from '#src/scheduler/resources.js';

function viewOf(nodes) {
  const view = new ClusterView();
  for (const [id, total] of Object.entries(nodes)) {
    view.add(id, total);
    view.report(id, total);
  }
  return view;
}

const oneCpu = toAmounts({ cpus: 1 });

describe('choosing a node', () => {
  it('fills every CPU exactly once, emptiest node first', () => {
    const view = viewOf({ a: { cpus: 1 }, b: { cpus: 3 }, driver: {} });
    const chosen = [];
    for (let node; (node = view.choose(oneCpu)); view.debit(node, oneCpu)) chosen.push(node);
    assert.deepEqual(chosen, ['b', 'b', 'a', 'b']);
    assert.ok(view.choose(oneCpu, { measure: 'total' }));
  });

  it('prefers the node with the arguments only while it has room', () => {
    const view = viewOf({ a: { cpus: 8 }, b: { cpus: 1 } });
    assert.equal(view.choose(oneCpu, { favourites: ['gone', 'b'] }), 'b');
    view.debit('b', oneCpu);
    assert.equal(view.choose(oneCpu, { favourites: ['b'] }), 'a');
  });

  it('takes nodes in turn to spread', () => {
    const view = viewOf({ a: { cpus: 8 }, b: { cpus: 1 }, c: { cpus: 1 } });
    assert.deepEqual(
      [1, 2, 3, 4].map(() => view.choose(oneCpu, { spread: true })),
      ['a', 'b', 'c', 'a'],
    );
  });

  it('keeps work that needs no GPU off the nodes with one, and work that needs nothing off drivers', () => {
    const view = viewOf({ driver: { memory: 100 }, gpu: { cpus: 8, gpus: 1 }, plain: { cpus: 1 } });
    assert.equal(view.choose(oneCpu), 'plain');
    assert.equal(view.choose(toAmounts({ cpus: 1, gpus: 0.5 })), 'gpu');
    view.remove('gpu');
    assert.equal(view.choose(toAmounts({})), 'plain');
    view.remove('plain');
    assert.equal(view.choose(toAmounts({ memory: 1 })), undefined);
  });

  it('explains a request that no node can hold', () => {
    const view = viewOf({ a: { cpus: 4 }, b: { cpus: 1, licence: 1 } });
    assert.equal(view.infeasible(toAmounts({ cpus: 4 })), undefined);
    assert.match(
      view.infeasible(toAmounts({ cpus: 5 })),
      /^Insufficient cluster resources: .*5 CPUs.*4 CPUs/,
    );
    assert.match(view.infeasible(toAmounts({ cpus: 2, licence: 1 })), /no one node/);
    assert.match(viewOf({ driver: {} }).infeasible(toAmounts({})), /no node offers a CPU/);
  });
});

describe('placing a group', () => {
  const nodes = { a: { cpus: 2 }, b: { cpus: 2 }, c: { cpus: 3 } };
  const place = (count, strategy, kept) =>
    placeGroup(viewOf(nodes), Array(count).fill(oneCpu), strategy, 'free', kept)?.toSorted().join('');

  it('packs on one node when it can, and spreads over all', () => {
    assert.deepEqual([place(3, 'pack'), place(3, 'spread'), place(6, 'spread')], ['ccc', 'abc', 'aabbcc']);
    assert.equal(new Set(place(4, 'pack')).size, 2);
  });

  it('replaces a lost bundle and leaves the others where they are', () => {
    assert.equal(place(3, 'strict-spread', ['a', undefined, 'b']), 'abc');
    assert.equal(place(2, 'pack', ['a']), 'aa');
  });

  it('finds a layout exactly when trying every one does', () => {
    const resources = fc.record({ cpus: fc.integer({ min: 1, max: 4 }), licence: fc.nat(2) });
    const some = fc.array(resources, { minLength: 1, maxLength: 4 });
    const strategies = fc.constantFrom('pack', 'spread', 'strict-pack', 'strict-spread');
    const property = fc.property(some, some, strategies, (totals, bundles, strategy) => {
      const isValid = (layout) =>
        new Set(layout).size ===
          ({ 'strict-pack': 1, 'strict-spread': bundles.length }[strategy] ?? new Set(layout).size) &&
        totals.every((total, node) =>
          ['cpus', 'licence'].every(
            (name) =>
              bundles.reduce((sum, bundle, i) => sum + (layout[i] === node) * bundle[name], 0) <= total[name],
          ),
        );
      const layouts = bundles.reduce(
        (all) => all.flatMap((start) => totals.map((_, node) => [...start, node])),
        [[]],
      );
      const layout = placeGroup(viewOf({ ...totals }), bundles.map(toAmounts), strategy, 'free');
      assert.equal(layout !== undefined, layouts.some(isValid));
      assert.ok(!layout || isValid(layout.map(Number)));
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});
