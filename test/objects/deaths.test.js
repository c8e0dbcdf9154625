import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import * as mobula from 'mobula';
import { openFiles, processTree } from '../../bench/support/process-tree.js';
import { rejection } from '../support/rejection.js';
import { runNode } from '../support/run-node.js';
import { useRuntime, withRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import { filled, gated, isFilled, Keeper, lengths } from './fixtures/definitions.js';
import { gate, liveObjectCount, nodePid } from './helpers.js';
import { killReaders } from './readers.js';

const { asCompleted, get, init, KB, listTasks, MB, put, shutdown, storeStats, wait } = mobula;

describe('the death of a process', () => {
  useRuntime({ objectStoreMemory: '200MB' });

  it('in the middle of a put gives back its half-written block and its reservation, once', async () => {
    const mine = await put(filled(MB, 1));
    const { usedBytes } = await storeStats();
    const keeper = Keeper.options({ objectStoreMemory: '100MB' }).remote();
    const pid = await keeper.pid.run();
    const putting = rejection(keeper.putForEver.run(64 * MB));
    // Bytes that belong to no finished object are being written.
    await until(async () => {
      process.kill(pid, 'SIGCONT');
      if ((await storeStats()).usedBytes === usedBytes) return false;
      process.kill(pid, 'SIGSTOP');
      const stats = await Promise.race([storeStats(), new Promise((resolve) => setTimeout(resolve, 200))]);
      return stats?.usedBytes > usedBytes && stats.objectCount === 1;
    });
    process.kill(pid, 'SIGKILL');
    assert.equal((await putting).name, 'ActorDiedError');
    assert.equal((await storeStats()).usedBytes, usedBytes);

    const rest = await put(new Uint8Array(199 * MB - KB));
    await assert.rejects(put(new Uint8Array(KB)), { name: 'ObjectStoreFullError' });
    rest.release();
    assert.ok(isFilled(await get(mine), MB, 1));
  });

  it('that was reading leaks no slot and no hold, 16 times over', () => killReaders(16));

  it('whose call is still running frees its arguments and result when the call ends', async () => {
    const { path, reached, open } = gate();
    const caller = Keeper.remote();
    await caller.call.run(path, MB);
    await reached();
    process.kill(await caller.pid.run(), 'SIGKILL');
    await assert.rejects(caller.pid.run(), { name: 'ActorDiedError' });
    open();
    await until(async () => (await listTasks()).length === 0);
    assert.equal(await liveObjectCount(), 0);
  });
});

describe('the chaos run', () => {
  it('finds no wrong byte, no hang and nothing left after 30 kills', async () => {
    const { code, output } = await runNode(['bench/chaos.js', '--kills', '30']);
    assert.match(output, /30 kills.*0 wrong, 0 hangs, 0 bytes left/s);
    assert.equal(code, 0, output);
  });
});

describe('the end of a runtime', () => {
  it('leaves old arrays readable, and old refs harmless to the next store', async () => {
    let old;
    await init({ cpus: 1, objectStoreMemory: '16MB' });
    try {
      const refs = await Promise.all([1, 2, 3].map((byte) => put(filled(MB, byte))));
      old = { refs, arrays: await get(refs) };
    } finally {
      await shutdown();
    }
    await withRuntime({ cpus: 1 }, async () => {
      const refs = await Promise.all([4, 5, 6].map((byte) => put(filled(MB, byte))));
      await assert.rejects(get(old.refs[0]), { name: 'ObjectLostError', message: /runtime that has ended/ });
      await assert.rejects(put(old.refs), { name: 'ObjectLostError' });
      await assert.rejects(lengths.run(old.refs[0]), { name: 'ObjectLostError' });
      old.refs[0].release();
      const [array] = old.arrays;
      old = undefined;
      assert.equal(await liveObjectCount(), 3);
      assert.ok(isFilled(array, MB, 1));
      assert.ok((await get(refs)).every((found, index) => isFilled(found, MB, index + 4)));
    });
  });

  it('keeps only the pages of the objects that arrays still view', async () => {
    await init({ cpus: 1, objectStoreMemory: '64MB' });
    const segment = await fs.open(openFiles(process.pid, /^\/memfd:mobula/)[0]);
    try {
      const [large, array] = [await put(filled(50 * MB, 1)), await get(await put(filled(MB, 2)))];
      await shutdown();
      assert.ok((await segment.stat()).blocks * 512 < 5 * MB);
      assert.ok(isFilled(array, MB, 2));
      large.release();
    } finally {
      await Promise.all([segment.close(), shutdown()]);
    }
  });

  it("by the node's death rejects all that is pending, ends the workers, and allows a new init", async () => {
    await init({ cpus: 1, objectStoreMemory: '16MB' });
    try {
      const { path, reached } = gate();
      const array = await get(await put(filled(12 * MB, 1)));
      const ref = gated.remote(path);
      await reached();
      const node = await nodePid();
      const processes = processTree(node);
      process.kill(node, 'SIGSTOP');
      const pending = [get(ref), wait([ref]), asCompleted([ref]).next(), gated.run(path)];
      pending.push(put(filled(8 * MB, 2)), storeStats());
      process.kill(node, 'SIGKILL');

      for (const error of await Promise.all(pending.map(rejection))) {
        assert.match(`${error}`, /RuntimeStateError: The node process was killed by SIGKILL.*init\(\)/);
      }
      await assert.rejects(put(1), /killed by SIGKILL/);
      assert.ok(isFilled(array, 12 * MB, 1));
      await until(() => processes.every((pid) => !existsSync(`/proc/${pid}/exe`)));
      await withRuntime({ cpus: 1 }, async () => assert.equal(await get(await put(1)), 1));
    } finally {
      await shutdown();
    }
  });
});
