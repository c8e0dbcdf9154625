import assert from 'node:assert/strict';
import { get, kill, listActors, listObjects, listTasks, MB, put, ready, storeStats, wait } from 'mobula';
import { rejection } from '../support/rejection.js';
import { useRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import * as remote from './fixtures/definitions.js';
import { gate, liveObjectCount } from './helpers.js';

const { filled, isFilled, Keeper } = remote;

const untilEmpty = () => until(async () => (await storeStats()).usedBytes === 0);

describe('what keeps an object alive', () => {
  useRuntime({ cpus: 1, objectStoreMemory: '64MB' });

  it('A holds B holds C: a worker that gets B twice and keeps C keeps only C', async () => {
    const keeper = Keeper.remote();
    const c = await put(filled(MB, 3));
    const b = await put({ inner: c });
    const a = await put({ inner: b });
    b.release();
    c.release();
    await keeper.keepInnerOfTwoGets.run({ ref: (await get(a)).inner });
    a.release();
    assert.equal(await liveObjectCount(), 1);
    assert.ok(isFilled(await get(await keeper.give.run('inner')), MB, 3));
    await keeper.drop.run('inner');
    assert.equal(await liveObjectCount(), 0);
  });

  it('a chain of 100,000 objects hangs from its head, and goes with it', async () => {
    let head = await put('end');
    for (let length = 1; length < 100_000; length++) {
      const next = head;
      head = await put([next]);
      next.release();
    }
    assert.equal((await storeStats()).objectCount, 100_000);
    head.release();
    assert.equal((await storeStats()).objectCount, 0);
  });

  it('a pending call holds its arguments, whole or nested', async () => {
    const { path, open } = gate();
    const [whole, nested] = [await put('whole'), await put('nested')];
    const blocker = remote.gated.options({ cpus: 1 }).remote(path);
    const results = [remote.echo.remote(whole), remote.getInside.remote({ ref: nested })];
    whole.release();
    nested.release();
    assert.equal(await liveObjectCount(), 2);
    open();
    assert.deepEqual(await get([blocker, ...results]), [undefined, 'whole', 'nested']);
  });

  it('a result holds the refs in maps, sets and registered classes, and a ref that is the whole result', async () => {
    const ref = await put('inner');
    const result = remote.echo.remote([new Map([[ref, new Set([ref])]]), new remote.Matrix(1, ref)]);
    const direct = remote.firstOf.remote([ref]);
    ref.release();
    const [map, matrix] = await get(result);
    const [[key, [member]]] = map;
    result.release();
    assert.deepEqual(await get([key, member, matrix.cells, await get(direct)]), new Array(4).fill('inner'));
  });

  it('a ref to an unfinished call can be stored, and awaited by another process', async () => {
    const { path, open } = gate();
    const pending = remote.gated.remote(path, 'late');
    const result = remote.getInside.options({ cpus: 0.25 }).remote(await put({ ref: pending }));
    pending.release();
    await until(async () => (await listTasks()).filter(({ state }) => state === 'running').length === 2);
    open();
    assert.equal(await get(result), 'late');
  });

  it('an error holds the refs and arrays in its fields', async () => {
    const failed = remote.failWithRef.remote(MB);
    await wait([failed]);
    assert.equal(await liveObjectCount(), 2);
    const { dump } = await rejection(get(failed));
    failed.release();
    assert.ok(isFilled(await get(dump), MB, 9));
    const { bytes } = await rejection(
      remote.fail.run('bad', { bytes: Buffer.alloc(2 * MB, 4).subarray(MB) }),
    );
    assert.ok(isFilled(bytes, MB, 4));
  });

  it('an object outlives the process that made it', async () => {
    const { ref, pid } = await remote.putInside.run(filled(MB, 5));
    process.kill(pid, 'SIGKILL');
    await until(async () => (await listObjects())[0].holders.every((holder) => holder.pid !== pid));
    assert.ok(isFilled(await get(ref), MB, 5));
  });

  it("an actor lives on in an object, a call's arguments, an error or another actor's state", async () => {
    const [keeper, other] = [Keeper.remote('state'), Keeper.remote()];
    const box = await put({ keeper });
    keeper[Symbol.dispose]();
    await liveObjectCount();
    assert.deepEqual(await remote.callInside.run(box), ['first']);

    await other.keep.run('friend', await rejection(remote.fail.run('bad', box)));
    box.release();
    await liveObjectCount();
    assert.deepEqual(await remote.callInside.run(other.give.remote('friend')), ['first']);

    await other.drop.run('friend');
    await until(async () => (await liveObjectCount(), (await listActors()).length === 1));
    assert.deepEqual(await other.names.run(), []);
  });

  describe('a ref given to an actor is freed, with no collection, when the actor', () => {
    async function give(Class, fails) {
      const [early, late] = [await put(filled(MB, 1)), await put(filled(MB, 2))];
      const keeper = Class.remote({ early }, fails);
      const keeping = keeper.keep.run('late', { late }).catch((error) => error);
      early.release();
      late.release();
      return { keeper, keeping };
    }

    it('is killed', async () => {
      const { keeper, keeping } = await give(Keeper, false);
      await keeping;
      assert.ok((await storeStats()).usedBytes >= 2 * MB);
      await kill(keeper);
      await untilEmpty();
    });

    it('throws in its constructor', async () => {
      const { keeping } = await give(Keeper, true);
      assert.match((await keeping).message, /no thanks/);
      await untilEmpty();
    });

    it('never starts', async () => {
      const Greedy = Keeper.options({ cpus: 1 });
      const first = Greedy.remote();
      await ready(first);
      const { keeper, keeping } = await give(Greedy, false);
      await kill(keeper);
      assert.equal((await keeping).name, 'ActorDiedError');
      await kill(first);
      await untilEmpty();
    });

    it('can never start', async () => {
      const { keeping } = await give(Keeper.options({ cpus: 99 }), false);
      assert.equal((await keeping).name, 'InsufficientResourcesError');
      await untilEmpty();
    });
  });

  it('listObjects gives the size, creator, line and holders of each, largest first', async () => {
    const keeper = Keeper.remote();
    const pid = await keeper.pid.run();
    const result = remote.make.remote(2 * MB, 1);
    const stored = await put(filled(MB, 1));
    const outer = await put([stored, stored]);
    await keeper.view.run('array', { ref: result });
    await liveObjectCount();

    const objects = await listObjects();
    const driver = { kind: 'handle', by: `driver (pid ${process.pid})`, pid: process.pid, count: 1 };
    assert.deepEqual(
      objects.map(({ id, sizeBytes, creator }) => [id, Math.round(sizeBytes / MB), creator]),
      [
        [result.id, 2, 'result of filled'],
        [stored.id, 1, `put by ${driver.by}`],
        [outer.id, 0, `put by ${driver.by}`],
      ],
    );
    assert.match(objects[1].site, /references\.test\.js:\d+/);
    assert.deepEqual(objects[0].holders, [
      driver,
      { kind: 'view', by: `actor Keeper (pid ${pid})`, pid, count: 1 },
    ]);
    assert.deepEqual(objects[1].holders, [driver, { kind: 'object', by: `object ${outer.id}`, count: 1 }]);
    assert.equal((await listObjects({ limit: 1 })).length, 1);
    await kill(keeper);
  });
});
