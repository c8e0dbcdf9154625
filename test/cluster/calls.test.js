// Tasks, objects, actors, groups and streams on a cluster in which nothing fails.
import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { mock } from 'node:test';
import * as mobula from 'mobula';
import { cancel, get, getActor, kill, nodes, placementGroup, ready, storeStats, wait } from 'mobula';
import { newGate, noted, open } from '../support/gate.js';
import { until } from '../support/until.js';
import { on, startDriver, useCluster } from './support/cluster.js';
import * as work from './support/work.js';

const { Counter, echo, fill, gated, sum, where } = work;
const MILLION = 1_000_000;

describe('a cluster of two nodes', () => {
  const rig = useCluster([{ resources: { left: 1 } }, {}], {
    infeasibleTimeoutMs: 300,
    objectStoreMemory: '32MB',
  });
  const ids = () => rig.nodes.map(({ id }) => id);
  const usedOn = async ({ id }) => (await nodes()).find((node) => node.id === id).store.usedBytes;

  describe('tasks', () => {
    it('lists its nodes, of which the driver offers no CPU', async () => {
      const all = await nodes();
      assert.deepEqual(
        all
          .filter(({ local }) => !local)
          .map(({ id }) => id)
          .sort(),
        ids().sort(),
      );
      assert.equal(all.find(({ local }) => local).resources.cpus, 0);
      const { cpus, left } = await mobula.clusterResources();
      assert.deepEqual({ cpus, left }, { cpus: 2, left: 1 });
    });

    it('carries values of every size both ways', async () => {
      const values = [undefined, -0, 'x'.repeat(100), new Map([[1n, new Date(5)]]), 'y'.repeat(40_000)];
      values.push(new Uint8Array(30_000).fill(3), { big: new Float32Array(MILLION).fill(2) });
      for (const value of values) assert.deepEqual(await echo.run(value), value);
    });

    it('rethrows an error with its class and fields, through a dependent call too', async () => {
      await assert.rejects(echo.run(work.fail.remote('bad')), {
        name: 'RangeError',
        message: 'bad',
        detail: { code: 7 },
      });
    });

    it('runs thousands of calls, each with its own result', async () => {
      const inputs = Array.from({ length: 5000 }, (_, index) => index);
      assert.deepEqual(await get(inputs.map((input) => echo.remote(input))), inputs);
    });

    it('runs nested calls beyond its number of CPUs', async () => {
      assert.equal(await work.fibonacci.run(4), 3);
    });

    it('places a call by resources, by node and in turn', async () => {
      assert.equal(await where.options({ resources: { left: 1 } }).run(), ids()[0]);
      assert.equal(await where.options(on(rig.nodes[1])).run(), ids()[1]);
      const spread = where.options({ placement: 'spread' });
      assert.equal(new Set(await get(Array.from({ length: 8 }, () => spread.remote()))).size, 2);
    });

    it('leaves no call waiting behind a long one while another node is free', async () => {
      await get(Array.from({ length: 500 }, () => echo.remote(0)));
      const gate = newGate();
      const long = gated.remote(gate);
      await get(Array.from({ length: 200 }, (_, index) => echo.remote(index)));
      open(gate);
      await get(long);
    });

    it('refuses what no node can hold once infeasibleTimeoutMs has passed, and a node that is not there', async () => {
      const refusal = { name: 'InsufficientResourcesError', message: /^Insufficient cluster resources/ };
      await Promise.all([
        assert.rejects(where.options({ cpus: 2 }).run(), refusal),
        assert.rejects(ready(Counter.options({ cpus: 2 }).remote()), refusal),
        assert.rejects(placementGroup([{}, {}, {}], { strategy: 'strict-spread' }).ready(), refusal),
        assert.rejects(where.options(on({ id: 'nowhere' })).run(), refusal),
      ]);
    });

    it('names the node that is too small for what is pinned to it', async () => {
      const tooLarge = { cpus: 2, ...on(rig.nodes[0]) };
      const refusal = { message: new RegExp(`2 CPUs, but node ${ids()[0]} has 1 CPU.* another node`) };
      await assert.rejects(where.options(tooLarge).run(), refusal);
      await assert.rejects(ready(Counter.options(tooLarge).remote()), refusal);
    });

    for (const force of [false, true]) {
      it(`cancels a running and a waiting call${force ? ' by force' : ''}`, async () => {
        const gate = newGate();
        const refs = [0, 1].map(() => gated.options(on(rig.nodes[0])).remote(gate));
        await noted(gate);
        assert.deepEqual(
          (await mobula.listTasks()).map(({ state }) => state),
          ['running', 'waiting'],
        );
        for (const ref of refs.reverse()) await cancel(ref, { force });
        for (const ref of refs) await assert.rejects(get(ref), { name: 'TaskCancelledError' });
      });
    }

    it("streams a generator's items in order, and stops it when the loop ends early", async () => {
      const items = [];
      for await (const ref of work.count.stream(30, 20_000)) items.push((await get(ref))[19_999]);
      assert.deepEqual(items, [...Array(30).keys()]);
      for await (const ref of work.count.stream(Infinity)) if ((await get(ref))[0] === 3) break;
    });
  });

  describe('objects', () => {
    it('leaves a large result where it was made until it is read, and sends calls to it', async () => {
      for (const node of rig.nodes) {
        const ref = fill.options(on(node)).remote(MILLION, 2);
        await wait([ref]);
        assert.deepEqual(await sum.run(ref), { sum: 2 * MILLION, node: node.id });
        assert.ok((await storeStats()).usedBytes < MILLION);
        assert.ok((await usedOn(node)) < 9 * MILLION);
        assert.equal((await get(ref, { copy: true }))[MILLION - 1], 2);
        ref.release();
        await mobula.collectGarbage();
        assert.equal(await usedOn(node), 0);
      }
    });

    it('moves an object between two nodes without passing through the driver', async () => {
      const ref = fill.options(on(rig.nodes[0])).remote(MILLION, 3);
      assert.equal(await work.sumInside.options(on(rig.nodes[1])).run([ref]), 3 * MILLION);
      assert.ok((await storeStats()).usedBytes < MILLION);
    });

    it('keeps an object that only an actor on a third node holds', async () => {
      const keeper = Counter.options(on(rig.nodes[1])).remote();
      const refs = await work.putInside.options(on(rig.nodes[0])).run(MILLION);
      await keeper.keep.run(refs);
      refs[0].release();
      await mobula.collectGarbage();
      assert.equal(await keeper.readKept.run(), MILLION);
    });

    it('drops copies to make room, and refuses what is larger than the store', async () => {
      const refs = [0, 1, 2, 3].map((n) => fill.options(on(rig.nodes[n % 2])).remote(1.5 * MILLION, n));
      for (const n of [0, 1, 2, 3, 0]) assert.equal((await get(refs[n], { copy: true }))[5], n);
      await assert.rejects(fill.run(5 * MILLION, 1), { name: 'ObjectStoreFullError' });
    });
  });

  describe('actors', () => {
    it("runs one caller's calls in order, and those of other nodes too", async () => {
      const counter = Counter.options(on(rig.nodes[0])).remote(echo.remote(10));
      const totals = await get(Array.from({ length: 1000 }, () => counter.add.remote(1)));
      assert.deepEqual(
        totals,
        Array.from({ length: 1000 }, (_, index) => index + 11),
      );
      for (const node of rig.nodes) await work.bump.options(on(node)).run(counter);
      assert.equal(await counter.add.run(0), 1012);
    });

    it('gives a name to one actor at a time', async () => {
      const first = Counter.options({ name: 'the one' }).remote(5);
      const second = Counter.options({ name: 'the one' }).remote(6);
      assert.equal(await (await getActor('the one')).add.run(0), 5);
      await assert.rejects(ready(second), /is taken/);
      await kill(first);
      await assert.rejects(first.add.run(1), { name: 'ActorDiedError' });
      await assert.rejects(getActor('the one'), /no living actor/);
      assert.equal(await Counter.options({ name: 'the one' }).remote(7).add.run(0), 7);
    });

    it('reports what a constructor threw, and restarts a crashed actor', async () => {
      await assert.rejects(ready(Counter.remote(-1)), (error) => error.cause instanceof RangeError);
      const counter = Counter.options({ maxRestarts: 1 }).remote(4);
      await assert.rejects(counter.crash.run(), { name: 'ActorDiedError' });
      assert.equal(await counter.add.run(1), 5);
    });

    it('tells the driver of an actor that its host refused, unless the driver has seen that', async () => {
      // What the nodes say is echoed here.
      const echoed = mock.method(console, 'error');
      try {
        const driver = startDriver(rig.cluster, 'refused-driver.js', '', 'pipe');
        const reports = (await text(driver.stderr)).match(/actor Counter \S+(?= .* nothing read)/g);
        assert.deepEqual(reports, ['actor Counter "unseen"']);
        await mobula.collectGarbage();
      } finally {
        echoed.mock.restore();
      }
      assert.equal(echoed.mock.callCount(), 0);
    });

    it('starts a waiting actor on whichever node comes free', async () => {
      for (const freed of [0, 1]) {
        const holders = rig.nodes.map((node) => Counter.options({ cpus: 1, ...on(node) }).remote());
        await Promise.all(holders.map(ready));
        const waiter = Counter.options({ cpus: 1 }).remote();
        await until(async () => (await mobula.listActors()).some(({ state }) => state === 'waiting'));
        await kill(holders[freed]);
        assert.equal(await waiter.where.run(), ids()[freed]);
        await Promise.all([waiter, ...holders].map(kill));
      }
    });
  });

  describe('placement groups', () => {
    for (const [strategy, nodeCount] of Object.entries({
      pack: 1,
      'strict-pack': 1,
      spread: 2,
      'strict-spread': 2,
    })) {
      it(`lays '${strategy}' out over ${nodeCount} of them`, async () => {
        const group = placementGroup([{ cpus: 0.5 }, { cpus: 0.5 }], { strategy });
        const places = [0, 1].map((bundle) =>
          where.options({ cpus: 0.5, placement: { group, bundle } }).remote(),
        );
        assert.equal(new Set(await get(places)).size, nodeCount);
        assert.equal((await mobula.availableResources()).cpus, 1);
        await group.remove();
        assert.equal((await mobula.availableResources()).cpus, 2);
      });
    }

    it("sends an actor's own calls to its group's bundle on another node, and ends it with the group", async () => {
      const group = placementGroup([{ cpus: 0.5 }, { cpus: 1 }]);
      const parent = Counter.options({ cpus: 0.5, placement: { group, bundle: 0, inherit: true } }).remote();
      assert.notEqual(await parent.whereChild.run(), await parent.where.run());
      await group.remove();
      await assert.rejects(parent.add.run(1), { name: 'ActorDiedError' });
    });
  });
});
