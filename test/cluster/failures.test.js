// What a cluster does when nodes, drivers and the server come and go.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import {
  collectGarbage,
  get,
  getActor,
  kill,
  listWorkers,
  nodes,
  placementGroup,
  put,
  ready,
  wait,
} from 'mobula';
import { newGate, noted, notes, open } from '../support/gate.js';
import { useFolder } from '../support/run-node.js';
import { until } from '../support/until.js';
import { on, startDriver, useCluster, withCluster } from './support/cluster.js';
import { Counter, echo, fill, fillOn, gated, plusOne, putInside, sum, where } from './support/work.js';

const LENGTH = 100_000;
const isAlive = async ({ id }) => (await nodes()).some((node) => node.id === id && node.alive);

describe('a cluster that changes', () => {
  const rig = useCluster([]);
  const added = [];
  const add = async (options) => added[added.push(await rig.add(options)) - 1];
  const remove = (node, options) => rig.cluster.removeNode(node, options);
  afterEach(() => Promise.all(added.splice(0).map((node) => remove(node).catch(() => {}))));

  it('runs work that waited for a node, and retries it when that node dies', async () => {
    const gate = newGate();
    const [retried, doomed] = [3, 0].map((maxRetries) => gated.options({ maxRetries }).remote(gate));
    const first = await add({ cpus: 2 });
    const pids = await noted(gate, 2);
    await remove(first);
    await assert.rejects(get(doomed), { name: 'WorkerCrashedError', message: new RegExp(first.id) });
    const second = await add();
    open(gate);
    assert.deepEqual(await get(retried), { node: second.id, attempt: 1 });
    await until(() => pids.every((pid) => !existsSync(`/proc/${pid}/fd/0`)));
  });

  it("sizes map's window and maxQueued by the nodes that there are now", async () => {
    const limited = gated.options({ maxQueued: 0 });
    const assertAdmits = async (count) => {
      const gate = newGate();
      const admitted = Promise.all(Array.from({ length: count }, () => limited.run(gate)));
      await Promise.race([admitted, noted(gate, count)]);
      await assert.rejects(limited.run(gate), { name: 'QueueFullError' });
      open(gate);
      await admitted;
    };
    let ahead = 0;
    const results = echo.map(
      (function* () {
        for (;;) yield ++ahead;
      })(),
    );
    const aheadAfter = async (count) => {
      for (; count > 0; count--, ahead--) await results.next();
      await nodes();
      return ahead;
    };

    await add();
    await assertAdmits(1);
    assert.equal(await aheadAfter(1), 8);
    const second = await add({ cpus: 2 });
    await assertAdmits(3);
    assert.equal(await aheadAfter(1), 24);
    await remove(second);
    await assertAdmits(1);
    assert.equal(await aheadAfter(20), 8);
    await results.return();
  });

  it('makes a lost result again, through arguments that were freed, and says why when it cannot', async () => {
    const first = await add();
    const [source, large] = [fill.remote(LENGTH, 1), await put(new Float64Array(LENGTH))];
    const [chained, ofFreed] = [plusOne.remote(source), plusOne.remote(large)];
    const unrepeatable = fill.options({ maxRetries: 0 }).remote(LENGTH, 1);
    const [stored] = await putInside.run(LENGTH);
    await wait([chained, ofFreed, unrepeatable, stored], { numReturns: 4 });
    for (const ref of [source, large]) ref.release();
    await remove(first);
    await add();
    // The call that reads it has the only CPU.
    assert.equal((await sum.run(chained)).sum, 2 * LENGTH);
    assert.equal((await get(chained))[7], 2);
    await assert.rejects(get(ofFreed), {
      name: 'ObjectLostError',
      message: /argument of its task has been freed/,
    });
    await assert.rejects(get(unrepeatable), { name: 'ObjectLostError', message: /maxRetries/ });
    await assert.rejects(get(stored), { name: 'ObjectLostError', message: new RegExp(first.id) });
  });

  it("restarts an actor, and reserves a group's lost bundle, on another node", async () => {
    const first = await add();
    const group = placementGroup([{ cpus: 1 }]);
    const [lasting, mortal] = [1, 0].map((maxRestarts) => Counter.options({ maxRestarts }).remote(10));
    await Promise.all([group.ready(), lasting.add.run(1), ready(mortal)]);
    const gate = newGate();
    const running = lasting.gated.remote(gate);
    await noted(gate);
    const second = await add();
    await remove(first);
    await assert.rejects(get(running), { name: 'ActorDiedError' });
    await assert.rejects(mortal.add.run(1), { name: 'ActorDiedError', message: /has left the cluster/ });
    assert.deepEqual([await lasting.add.run(1), await lasting.where.run()], [11, second.id]);
    assert.equal(await where.options({ placement: { group } }).run(), second.id);
  });

  it('keeps its copy of an object whose owner has died, though the bytes came from a node that lives', async () => {
    const [owner, maker] = [await add(), await add()];
    const [ref] = await fillOn.options(on(owner)).run(maker.id, LENGTH);
    await get(ref, { copy: true });
    await remove(owner);
    await until(async () => (await nodes()).find(({ id }) => id === maker.id).store.usedBytes === 0);
    assert.equal((await sum.run(ref)).sum, LENGTH);
  });

  it('loses no call and runs none twice when the server restarts', async () => {
    await add();
    const counter = Counter.remote();
    await ready(counter);
    const refs = [];
    const timer = setInterval(() => refs.push(counter.add.remote(1)), 1);
    await until(() => refs.length > 20);
    await rig.cluster.restartServer();
    await until(() => refs.length > 200);
    clearInterval(timer);
    assert.deepEqual(
      await get(refs),
      refs.map((_, index) => index + 1),
    );
    assert.equal((await get(fill.remote(LENGTH, 4)))[0], 4);
  });

  it('on SIGTERM, finishes running calls, returns waiting ones and hands its objects over', async () => {
    const first = await add();
    const [stored] = await putInside.run(LENGTH);
    const gate = newGate();
    const running = gated.options({ maxRetries: 0 }).remote(gate);
    await noted(gate);
    const waiting = where.options({ maxRetries: 0, priority: 1 }).remote();
    const removed = remove(first, { graceful: true });
    const second = await add();
    assert.equal(await get(waiting), second.id);
    open(gate);
    await removed;
    assert.equal(await first.exited, 0);
    assert.deepEqual(await get(running), { node: first.id, attempt: 0 });
    assert.equal((await get(stored)).length, LENGTH);
  });

  it("frees a dead driver's work and objects, and keeps its detached actor", async () => {
    await add();
    const gate = newGate();
    const driver = startDriver(rig.cluster, 'driver.js', gate);
    await noted(gate).finally(() => driver.kill('SIGKILL'));
    assert.equal(await echo.run(1), 1);
    assert.equal(notes(gate).length, 1);
    await until(async () => (await listWorkers()).filter(({ label }) => /mortal/.test(label)).length === 0);
    await collectGarbage();
    await assert.rejects(getActor('mortal'), /no living actor/);
    const kept = await getActor('kept');
    assert.equal(await kept.add.run(2), 42);
    await assert.rejects(kept.readKept.run(), { name: 'ObjectLostError' });
    await assert.rejects(ready(Counter.options({ name: 'kept' }).remote()), /is taken/);
    await kill(kept);
    await assert.rejects(getActor('kept'), /no living actor/);
  });

  it('lets a script end by itself once its calls have, and leaves its detached actor to others', async () => {
    await add();
    const gate = newGate();
    const driver = startDriver(rig.cluster, 'leaving-driver.js', gate);
    await noted(gate);
    assert.equal(driver.exitCode, null);
    open(gate);
    assert.deepEqual(await once(driver, 'exit'), [0, null]);
    const left = await getActor('left');
    assert.equal(await left.add.run(1), 8);
    await kill(left);
  });

  it('serves an object that its node has spilled', async () => {
    await add({ objectStoreMemory: '2MB', spill: true });
    const refs = [0, 1, 2, 3, 4].map((n) => fill.remote(LENGTH, n));
    await wait(refs, { numReturns: 5 });
    assert.ok((await nodes()).some(({ store }) => store?.spilledBytes > 0));
    for (const [n, ref] of refs.entries()) assert.equal((await get(ref))[LENGTH - 1], n);
  });

  describe('with another project on a node', () => {
    const folder = useFolder();

    it('names the node that lacks a file', async () => {
      const node = await add({ root: folder.path });
      await assert.rejects(echo.options(on(node)).run(1), {
        name: 'DefinitionError',
        message: new RegExp(`node ${node.id}.* is missing`),
      });
    });
  });
});

describe('a node that freezes', () => {
  it('is declared dead, and ends itself and its work when it wakes', () =>
    withCluster([{}], { nodeTimeoutMs: 1000 }, async ({ nodes: [frozen], add }) => {
      const gate = newGate();
      const ref = gated.remote(gate);
      const [pid] = await noted(gate);
      frozen.signal('SIGSTOP');
      await until(async () => !(await isAlive(frozen)));
      frozen.signal('SIGCONT');
      assert.equal(await frozen.exited, 1);
      assert.ok(!existsSync(`/proc/${pid}`));
      const second = await add();
      open(gate);
      assert.deepEqual(await get(ref), { node: second.id, attempt: 1 });
    }));
});
