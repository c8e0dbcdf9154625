import assert from 'node:assert/strict';
import { closeSync, existsSync, openSync, readdirSync, statSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import * as mobula from 'mobula';
import { openFiles } from '../../bench/support/process-tree.js';
import { rejection } from '../support/rejection.js';
import { ROOT, run, runNode, TSX, useFolder } from '../support/run-node.js';
import { useRuntime, withRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import { echo, fail, filled, firstOf, isFilled, lengths, make } from './fixtures/definitions.js';
import { nodePid } from './helpers.js';

const { get, init, KB, listObjects, loadObject, MB, put, saveObject, shutdown, storeStats, wait } = mobula;

const spillFiles = async () => openFiles(await nodePid(), /mobula-spill/);
const isSpilled = async (ref) => (await listObjects()).find(({ id }) => id === ref.id).spilled;

async function putMany(count, sizeBytes, refs = []) {
  while (refs.length < count) refs.push(await put(filled(sizeBytes, refs.length)));
  return refs;
}

async function assertIntact(refs, sizeBytes) {
  for (const [index, ref] of refs.entries()) assert.ok(isFilled(await get(ref), sizeBytes, index));
}

/** Pushes all that is in the store out to disk. */
const crowdOut = async () => (await put(new Uint8Array(16 * MB - 4 * KB))).release();

describe('spill', () => {
  const folder = useFolder();
  const options = (more) => ({
    cpus: 1,
    objectStoreMemory: '16MB',
    spill: { directory: join(folder.path, 'not yet made é'), ...more },
  });

  describe('with a store of 16 MB', () => {
    useRuntime({ objectStoreMemory: '16MB', spill: true });
    afterEach(async () => assert.deepEqual(await spillFiles(), []));

    it('holds four times as much, and gives it back to the driver and to tasks', async () => {
      const refs = await putMany(32, 2 * MB);
      const { usedBytes, spilledBytes } = await storeStats();
      assert.ok(usedBytes <= 16 * MB && spilledBytes >= 48 * MB);
      await assertIntact(refs, 2 * MB);
      assert.deepEqual(await get(refs.map((ref) => firstOf.remote(ref))), [...refs.keys()]);
    });

    it('takes results, arguments, errors and objects that hold refs', async () => {
      const results = Array.from({ length: 12 }, (_, index) => make.remote(3 * MB, index));
      const calls = results.map((_, index) => firstOf.run(filled(3 * MB, index)));
      const failed = fail.remote('bad', { bytes: filled(MB, 1) });
      const outer = await put({ text: 'x'.repeat(MB), inner: await put('inner') });
      assert.deepEqual(await Promise.all(calls), [...calls.keys()]);
      await wait([failed, ...results], { numReturns: 13 });
      await crowdOut();
      assert.ok((await isSpilled(failed)) && (await isSpilled(outer)));
      await assertIntact(results, 3 * MB);
      assert.ok(isFilled((await rejection(get(failed))).bytes, MB, 1));
      assert.equal(await get((await echo.run(outer)).inner), 'inner');
    });

    it('takes no garbage, and no object that an array views', async () => {
      const ref = await put(filled(8 * MB, 1));
      const array = await get(ref);
      await putMany(10, 2 * MB);
      assert.equal(await isSpilled(ref), false);
      await assert.rejects(put(new Uint8Array(9 * MB)), /8 MB by 1 view/);
      assert.equal((await storeStats()).spilledBytes, 0);
      assert.ok(isFilled(array, 8 * MB, 1));
    });

    it('lets one get return more than the store holds', async () => {
      const arrays = await get(await putMany(8, 3 * MB));
      assert.ok(arrays.every((array, index) => isFilled(array, 3 * MB, index)));
      assert.ok((await storeStats()).usedBytes <= 16 * MB);
    });

    it('refuses arguments that cannot fit together, and runs calls whose arguments fit only in turn', async () => {
      const [a, b, c, d] = await putMany(4, 7 * MB);
      await assert.rejects(lengths.run(a, b, c), {
        name: 'ObjectStoreFullError',
        message: /take 21 MB, and it holds 16 MB.*one at a time/,
      });
      const found = await Promise.all([lengths.run(a, b), lengths.run(c, d), lengths.run(a, a, a)]);
      assert.deepEqual(found.flat(), new Array(7).fill(7 * MB));
    });

    it('ends the wait for a restore at a timeout or an abort', async () => {
      const [ref] = await putMany(1, 4 * MB);
      await crowdOut();
      const node = await nodePid();
      process.kill(node, 'SIGSTOP');
      try {
        await assert.rejects(get(ref, { timeoutMs: 5 }), { name: 'GetTimeoutError', message: /from disk/ });
        await assert.rejects(get(ref, { signal: AbortSignal.timeout(5) }), { name: 'TimeoutError' });
      } finally {
        process.kill(node, 'SIGCONT');
      }
      await assertIntact([ref], 4 * MB);
    });

    it('finds a damaged byte by its checksum, and loses only that object', async () => {
      const [damaged] = await putMany(1, 4 * MB);
      await crowdOut();
      const sound = await putMany(6, 4 * MB);
      const fd = openSync((await spillFiles())[0], 'r+');
      writeSync(fd, 'x', MB);
      closeSync(fd);
      await assert.rejects(get(damaged), { name: 'ObjectLostError', message: /checksum/ });
      await assert.rejects(firstOf.run(damaged), { name: 'ObjectLostError' });
      await assertIntact(sound, 4 * MB);
    });

    it('gives disk space back as objects go, small ones too', async () => {
      const refs = await putMany(4000, 2 * KB);
      await crowdOut();
      const files = await spillFiles();
      const diskBytes = () => files.reduce((sum, file) => sum + statSync(file).blocks * 512, 0);
      assert.ok(diskBytes() > 7 * MB);
      const kept = refs.filter((ref, index) => index % 999 === 0 || ref.release());
      await until(() => diskBytes() < MB);
      for (const [index, ref] of kept.entries()) assert.ok(isFilled(await get(ref), 2 * KB, index * 999));
    });
  });

  it('stops at maxBytes with a typed error, and all that was stored can still be read and saved', () =>
    withRuntime(options({ maxBytes: '10MB' }), async () => {
      const refs = [];
      await assert.rejects(putMany(20, 3 * MB, refs), {
        name: 'ObjectStoreFullError',
        message: /Spill has reached its maxBytes of 10 MB/,
      });
      assert.equal(refs.length, 8);
      await assertIntact(refs, 3 * MB);
      assert.deepEqual(await get(refs.map((ref) => firstOf.remote(ref))), [...refs.keys()]);
      const { usedBytes, spilledBytes } = await storeStats();
      assert.ok(usedBytes <= 16 * MB && spilledBytes <= 10 * MB);

      await saveObject(refs[0], join(folder.path, 'saved'));
      for (const ref of refs) ref.release();
      await assertIntact([await loadObject(join(folder.path, 'saved'))], 3 * MB);
    }));

  it('stops with a typed error when the disk takes no more, and all that was stored can still be read', () =>
    withRuntime(options(), async () => {
      // To the node, this is a disk that is full once a file has 10 MB.
      assert.equal((await run('prlimit', [`--pid=${await nodePid()}`, `--fsize=${10 * MB}:`])).code, 0);
      const refs = [];
      await assert.rejects(putMany(20, 3 * MB, refs), {
        name: 'ObjectStoreFullError',
        message: /Spilling to .* failed \(EFBIG/,
      });
      assert.equal((await run('prlimit', [`--pid=${await nodePid()}`, '--fsize=unlimited:'])).code, 0);
      await assertIntact(refs, 3 * MB);
      assert.equal((await putMany(20, 3 * MB, refs)).length, 20);
    }));

  it('uses files that only this user can read, and leaves none after a crash', async () => {
    await init(options());
    try {
      const refs = await putMany(8, 4 * MB);
      const [file] = await spillFiles();
      assert.deepEqual([statSync(file).mode & 0o777, statSync(file).nlink], [0o600, 0]);
      process.kill(await nodePid(), 'SIGKILL');
      await assert.rejects(get(refs[0]), /SIGKILL/);
      await until(() => !existsSync(file));
      assert.deepEqual(readdirSync(options().spill.directory), []);
    } finally {
      await shutdown();
    }
  });

  it('refuses at init a directory that cannot be written to', async () => {
    writeFileSync(join(folder.path, 'a file'), '');
    await assert.rejects(init(options({ directory: join(folder.path, 'a file') })), {
      name: 'InvalidArgumentError',
      message: /cannot spill to .*a file/,
    });
  });

  it('carries the shuffle example through five times its store', async () => {
    const { code, output } = await runNode([...TSX, 'shuffle/main.ts', '--store', '16MB'], {
      cwd: join(ROOT, 'examples'),
    });
    assert.equal(code, 0, output);
    assert.match(output, /Split 80 MB through a store of 16 MB[^]*100000 of 100000 totals match/);
  });
});
