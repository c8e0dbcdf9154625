// Objects past 2 GB, offsets past 4 GB, millions of objects, hundreds of kills, and a disk that is really full.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { GB, get, listObjects, loadObject, MB, put, saveObject, storeStats } from 'mobula';
import { checksumOf, filled, isFilled } from '../objects/fixtures/definitions.js';
import { killReaders } from '../objects/readers.js';
import { run, useFolder } from '../support/run-node.js';
import { withRuntime } from '../support/runtime.js';

/** The pattern's length is a prime, so that bytes at a wrong offset differ. */
function patterned(sizeBytes) {
  const pattern = Uint8Array.from({ length: 65_521 }, (_, index) => Math.imul(index, 0x9e3779b1) >>> 24);
  const bytes = Buffer.alloc(sizeBytes, pattern);
  bytes[sizeBytes - 1] = 0xab;
  return bytes;
}

describe('large objects', function () {
  this.timeout(300_000);
  const folder = useFolder();

  it('2 GB and 1 byte come back exactly from put, spill and a saved file', () =>
    withRuntime({ objectStoreMemory: '2200MB', spill: { directory: folder.path } }, async () => {
      const bytes = patterned(2 * GB + 1);
      const ref = await put(bytes);
      (await put(new Uint8Array(200 * MB))).release();
      assert.equal((await listObjects())[0].spilled, true);
      assert.equal(await checksumOf.run(ref), crc32(bytes));

      const file = join(folder.path, 'checkpoint');
      await saveObject(ref, file);
      ref.release();
      const loaded = await loadObject(file);
      rmSync(file);
      assert.ok(bytes.equals(await get(loaded)));
      assert.ok(bytes.equals(await get(loaded, { copy: true })));
    }));

  it('an object beyond offset 4 GB comes back exactly from put, spill and a saved file', () =>
    withRuntime({ objectStoreMemory: 4 * GB + 16 * MB, spill: { directory: folder.path } }, async () => {
      // Their views keep these in place, so that all later objects lie beyond them.
      const gigabyte = new Uint8Array(GB);
      const fillers = [];
      while (fillers.length < 4) fillers.push(await get(await put(gigabyte)));

      const bytes = patterned(10 * MB + 1);
      const [small, ref] = [await put('x'.repeat(1000)), await put(bytes)];
      const other = await put(filled(10 * MB, 1));
      assert.equal((await listObjects()).find(({ id }) => id === ref.id).spilled, true);
      assert.equal(await checksumOf.run(ref), crc32(bytes));
      await saveObject(ref, join(folder.path, 'far'));
      assert.ok(bytes.equals(await get(await loadObject(join(folder.path, 'far')))));
      assert.ok(isFilled(await get(other), 10 * MB, 1));
      assert.equal(await get(small), 'x'.repeat(1000));
      assert.ok(
        fillers.every((filler) => crc32(filler.subarray(0, 32 * MB)) === crc32(new Uint8Array(32 * MB))),
      );
    }));

  it('5 million small objects fit where their bytes do', () =>
    withRuntime({ objectStoreMemory: '160MB' }, async () => {
      const refs = [];
      while (refs.length < 5_000_000) refs.push(await put(refs.length));
      assert.equal((await storeStats()).objectCount, 5_000_000);
      for (let index = 0; index < refs.length; index++) {
        if ((await get(refs[index])) !== index) assert.fail(`Object ${index} has another's value.`);
        // The other half is left to the collector.
        if (index % 2) refs[index].release();
      }
    }));

  it('300 readers that are killed and replaced leak no slot and no hold', () =>
    withRuntime({}, () => killReaders(300)));

  it('a full disk gives a typed error, and loses nothing', async () => {
    const script = `import assert from 'node:assert/strict';
      import { readdirSync } from 'node:fs';
      import { get, MB, put } from 'mobula';
      import { filled, isFilled } from './test/objects/fixtures/definitions.js';
      import { withRuntime } from './test/support/runtime.js';
      const directory = process.argv[1];
      await withRuntime({ cpus: 0, objectStoreMemory: '16MB', spill: { directory } }, async () => {
        const refs = [];
        const fill = async () => { for (;;) refs.push(await put(filled(3 * MB, refs.length))); };
        await assert.rejects(fill(), { name: 'ObjectStoreFullError', message: /ENOSPC/ });
        assert.ok(refs.length > 5);
        for (const [index, ref] of refs.entries()) assert.ok(isFilled(await get(ref), 3 * MB, index));
      });
      assert.deepEqual(readdirSync(directory), []);`;
    const onSmallDisk = 'mount -t tmpfs -o size=20m none "$2" && exec "$0" --input-type=module -e "$1" "$2"';
    const args = [
      '--map-root-user',
      '--mount',
      'sh',
      '-c',
      onSmallDisk,
      process.execPath,
      script,
      folder.path,
    ];
    const { code, output } = await run('unshare', args);
    assert.equal(code, 0, output);
  });
});
