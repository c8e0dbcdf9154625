import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import {
  asCompleted,
  get,
  KB,
  kill,
  listObjects,
  MB,
  ObjectStoreFullError,
  put,
  ready,
  storeStats,
} from 'mobula';
import { sampleProcessTree } from '../../bench/support/process-tree.js';
import { rejection } from '../support/rejection.js';
import { useRuntime, withRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import * as remote from './fixtures/definitions.js';
import { gate } from './helpers.js';

const { filled, isFilled, Keeper } = remote;

describe('a user who never releases, in a 16 MB store,', () => {
  useRuntime({ objectStoreMemory: '16MB' });

  it('finishes 1,000 rounds of put and get of 1 MB without ever yielding to a timer', async () => {
    const bytes = new Uint8Array(MB);
    for (let round = 0; round < 1000; round++) {
      bytes[MB - 1] = round;
      assert.equal((await get(await put(bytes)))[MB - 1], round % 256);
    }
  });

  it("finishes 50 rounds while an idle actor's garbage points at its 4 MB argument", async () => {
    const keeper = Keeper.remote();
    for (let round = 0; round < 50; round++) {
      assert.equal(await keeper.litter.run(await put(filled(4 * MB, round))), round);
    }
  });

  it('can pass large arguments and results faster than they are used', async () => {
    const calls = Array.from({ length: 40 }, (_, index) => remote.firstOf.run(filled(3 * MB, index)));
    assert.deepEqual(await Promise.all(calls), [...calls.keys()]);
    let sum = 0;
    for await (const ref of asCompleted(calls.map((_, index) => remote.make.remote(3 * MB, index)))) {
      sum += (await get(ref))[0];
    }
    assert.equal(sum, 780);
  });

  it('can chain calls on large values', async () => {
    let ref = remote.make.remote(4 * MB, 7);
    for (let step = 0; step < 40; step++) ref = remote.echo.remote(ref);
    assert.ok(isFilled(await get(ref), 4 * MB, 7));
  });

  it('can make garbage in several processes at once', async () => {
    const { putAndDrop } = remote;
    const counts = [putAndDrop.run(100, 5 * MB), putAndDrop.run(1000, 100 * KB), putAndDrop.fn(100, 3 * MB)];
    assert.deepEqual(await Promise.all(counts), [100, 1000, 100]);
  });

  it('can start actors whose arguments do not fit together', async () => {
    const readers = [1, 2, 3].map((byte) => remote.Reader.remote(filled(9 * MB, byte)));
    assert.deepEqual(await Promise.all(readers.map((reader) => reader.read.run())), [1, 2, 3]);
  });

  it('gets the room of a busy process, a dropped actor and a slow call, however slowly each lets go', async () => {
    const [busy, dropped, slow] = [gate(), gate(), gate()];
    const blocked = Keeper.remote().litterAndBlock.run(5 * MB, busy.path);
    await (async (keeper) => {
      await keeper.keep.run('gate', dropped.path);
      await keeper.put.run('large', 5 * MB, 1);
    })(Keeper.remote());
    const call = remote.gated.run(slow.path, 'done', new Uint8Array(5 * MB));
    await Promise.all([busy.reached(), slow.reached()]);

    const putting = put(filled(15 * MB, 1));
    // Longer than a put waits when it has no such reason.
    await Promise.race([putting, delay(3000)]).finally(() =>
      [busy, dropped, slow].forEach(({ open }) => open()),
    );
    assert.ok(isFilled(await get(await putting), 15 * MB, 1));
    await Promise.all([blocked, call]);
  });

  it("gives a put that had to wait none of a later value's refs", async () => {
    await put(new Uint8Array(12 * MB));
    const inner = await put('inner');
    const [waited, later] = await Promise.all([put(new Uint8Array(8 * MB)), put([inner])]);
    inner.release();
    later.release();
    assert.deepEqual(
      (await listObjects()).map(({ id }) => id),
      [waited.id],
    );
  });

  it('gets the value as it was when a put that had to wait was called', async () => {
    await put(new Uint8Array(12 * MB));
    const inner = await put('inner');
    const value = { bytes: filled(8 * MB, 1), inner };
    const putting = put(value);
    value.bytes.fill(2);
    inner.release();
    const found = await get(await putting);
    assert.ok(isFilled(found.bytes, 8 * MB, 1));
    assert.equal(await get(found.inner), 'inner');
  });
});

describe('a full store of 32 MB', () => {
  useRuntime({ cpus: 1, objectStoreMemory: '32MB' });

  it('names the views that fill it, and leaves them intact', async () => {
    const kept = [];
    const keepAll = async () => {
      while (kept.length < 20) kept.push(await get(await put(filled(4 * MB, kept.length))));
    };
    const error = await rejection(keepAll());
    assert.ok(error instanceof ObjectStoreFullError);
    assert.deepEqual([error.code, error.limitBytes], ['OBJECT_STORE_FULL', 32 * MB]);
    assert.equal(Math.round(error.requestedBytes / MB), 4);
    assert.match(error.message, /^Failed to put an object of 4 MB: .* holds 32 MB, of which 28 MB is in use/);
    assert.match(error.message, /28 MB by 7 views \(arrays from get\) in driver/);
    assert.match(error.message, /4 MB, put by driver .* at .*room\.test\.js:\d+.*held by: view/);
    assert.match(error.message, /copy: true.*raise objectStoreMemory in init\(\).*spill/);
    assert.match(error.stack, /at .*keepAll .*room\.test\.js/);
    assert.ok(kept.length === 7 && kept.every((array, index) => isFilled(array, 4 * MB, index)));
  });

  it('names the actor that fills it, to a put, an argument and a result alike', async () => {
    const keeper = Keeper.remote();
    await keeper.put.run('large', 30 * MB, 1);
    const full = { name: 'ObjectStoreFullError', message: /30 MB by 1 ref in actor Keeper/ };
    await assert.rejects(put(filled(4 * MB, 1)), full);
    await assert.rejects(remote.firstOf.run(filled(4 * MB, 1)), full);
    await assert.rejects(remote.make.run(4 * MB, 1), full);
    await keeper.drop.run('large');
    assert.ok(isFilled(await remote.make.run(4 * MB, 1), 4 * MB, 1));
  });

  it('counts an object once, however many views it has', async () => {
    const ref = await put(new Uint8Array(30 * MB));
    const views = await get([ref, ref, ref]);
    await assert.rejects(put(new Uint8Array(4 * MB)), /30 MB by 3 views/);
    assert.equal(views.length, 3);
  });

  it('refuses a value that could never fit, with its own remedy', async () => {
    await assert.rejects(put(new Uint8Array(33 * MB)), { message: /33 MB.*holds 32 MB[^]*Split the value/ });
  });

  it('still runs small calls and delivers errors', async () => {
    const ref = await put(new Uint8Array(32 * MB - 64));
    await assert.rejects(put(1), ObjectStoreFullError);
    assert.equal(await remote.echo.run(1), 1);
    await assert.rejects(remote.fail.run('bad'), RangeError);
    ref.release();
  });
});

describe('objectStoreMemory', () => {
  useRuntime({ objectStoreMemory: '50MB' });
  const withQuota = remote.putMany.options({ objectStoreMemory: '15MB' });

  it('stops a task at its quota, while its neighbour finishes', async () => {
    const [greedy, modest] = await Promise.all([withQuota.run(20, MB), withQuota.run(14, MB)]);
    assert.deepEqual(modest, { stored: 14 });
    assert.equal(greedy.stored, 14);
    assert.match(
      greedy.error.message,
      /quota is 15 MB, of which 14 MB is in use[^]*objectStoreMemory request/,
    );
    assert.equal(greedy.error.limitBytes, 15 * MB);
  });

  it("counts only live objects, and not an earlier task's", async () => {
    assert.equal(await remote.putAndDrop.options({ objectStoreMemory: '5MB' }).run(30, 2 * MB), 30);
    const make = remote.make.options({ objectStoreMemory: '5MB' });
    const kept = [await make.run(4 * MB, 1), await make.run(4 * MB, 2), await make.run(4 * MB, 3)];
    assert.ok(kept.every((array, index) => isFilled(array, 4 * MB, index + 1)));
  });

  it('covers the result, and leaves out what is put with quota: false', async () => {
    await assert.rejects(remote.make.options({ objectStoreMemory: '1MB' }).run(2 * MB, 1), /quota is 1 MB/);
    assert.deepEqual(await withQuota.run(20, MB, { quota: false }), { stored: 20 });
  });

  it('keeps an actor its share, however much others put, until it ends', async () => {
    const keeper = Keeper.options({ objectStoreMemory: '20MB' }).remote();
    await ready(keeper);
    const mine = await put(new Uint8Array(29 * MB));
    await assert.rejects(put(new Uint8Array(2 * MB)), /20 MB more is reserved/);
    await keeper.put.run('a', 19 * MB, 1);
    await assert.rejects(keeper.put.run('b', 2 * MB, 1), /quota is 20 MB/);

    const survivor = await keeper.give.run('a');
    await kill(keeper);
    assert.ok(isFilled(await get(survivor, { copy: true }), 19 * MB, 1));
    survivor.release();
    (await put(new Uint8Array(20 * MB))).release();
    mine.release();
  });
});

describe("the store's pages", () => {
  const residentBytes = () => sampleProcessTree().sharedBytes;

  it('take 24 MB after every second 1 MB object of a full 64 MB store is freed', () =>
    withRuntime({ objectStoreMemory: '64MB' }, async () => {
      const refs = [];
      while (refs.length < 63) refs.push(await put(filled(MB, refs.length)));
      refs.forEach((ref, index) => index % 2 && ref.release());
      assert.ok(isFilled(await get(await put(filled(24 * MB, 99))), 24 * MB, 99));
      assert.ok(residentBytes() < 66 * MB);
      for (let index = 0; index < 63; index += 2) assert.ok(isFilled(await get(refs[index]), MB, index));
    }));

  it('do not fill a large store with garbage, and go back to the system when it is idle', () =>
    withRuntime({ objectStoreMemory: '2GB' }, async () => {
      const bytes = new Uint8Array(4 * MB);
      let peakBytes = 0;
      for (let round = 0; round < 400; round++) {
        await put(bytes);
        peakBytes = Math.max(peakBytes, (await storeStats()).usedBytes);
      }
      assert.ok(peakBytes < 800 * MB, `1,600 MB of garbage took ${peakBytes / MB} MB at once`);
      await until(() => residentBytes() < 20 * MB);
    }));
});
