import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { crc32 } from 'node:zlib';
import { deserialize, get, KB, loadObject, MB, put, saveObject, serialize } from 'mobula';
import { runNode, useFolder } from '../support/run-node.js';
import { useRuntime } from '../support/runtime.js';
import { echo, fail, filled, isFilled, make } from './fixtures/definitions.js';
import { formatOneValue } from './fixtures/format-1.js';

const FORMAT_ONE = new URL('fixtures/format-1.bin', import.meta.url);
const damaged = { name: 'ObjectLostError', message: /damaged/ };

describe('serialize and deserialize', () => {
  it('work without a runtime, from any view of the bytes', () => {
    const bytes = serialize(formatOneValue());
    const shifted = Buffer.concat([Buffer.alloc(3), bytes]).subarray(3);
    for (const form of [bytes, shifted, bytes.buffer]) assert.deepEqual(deserialize(form), formatOneValue());
  });

  it('still read format 1', () => {
    assert.deepEqual(deserialize(readFileSync(FORMAT_ONE)), formatOneValue());
  });

  it('notice any changed bit, and any change of length', () => {
    const bytes = serialize({ list: [1, 2, 3], text: 'some text' });
    for (let bit = 0; bit < 8 * bytes.length; bit++) {
      const changed = bytes.with(bit >> 3, bytes[bit >> 3] ^ (1 << (bit % 8)));
      assert.throws(() => deserialize(changed), damaged);
      assert.throws(() => deserialize(bytes.subarray(0, bit >> 3)), damaged);
    }
    assert.throws(() => deserialize(Buffer.concat([bytes, Buffer.alloc(1)])), damaged);
  });

  it('ask for an upgrade to read a later format', () => {
    const bytes = Buffer.from(serialize(1));
    bytes.writeUInt16LE(999, 6);
    bytes.writeUInt32LE(crc32(bytes.subarray(0, 28)), 28);
    assert.throws(() => deserialize(bytes), { name: 'SerializationError', message: /format 999.*Upgrade/ });
  });

  it('refuse what is not bytes, and what is not data', () => {
    for (const input of ['text', undefined, [1]]) {
      assert.throws(() => deserialize(input), { name: 'InvalidArgumentError' });
    }
    assert.throws(() => serialize({ run() {} }), { name: 'SerializationError', message: /value\.run/ });
  });
});

describe('saveObject and loadObject', () => {
  useRuntime({ cpus: 1, objectStoreMemory: '16MB' });
  const folder = useFolder();
  let directory, file;
  beforeEach(() => (file = join((directory = mkdtempSync(join(folder.path, 'a dir é '))), 'object')));

  it('carry values of every size, and results that are not ready yet', async () => {
    for (const value of [undefined, 'x'.repeat(100), 'x'.repeat(MB), filled(5 * MB, 1), formatOneValue()]) {
      for (const ref of [await put(value), echo.remote(value)]) {
        await saveObject(ref, file);
        assert.deepEqual(await get(await loadObject(file)), value);
      }
    }
    assert.deepEqual(readdirSync(directory), ['object']);
  });

  it("write the bytes that serialize gives, and none of an earlier object's", async () => {
    (await put(filled(8 * MB, 0xff))).release();
    const value = [filled(64 * KB + 1, 1), filled(64 * KB + 1, 2)];
    await saveObject(await put(value), file);
    assert.ok(readFileSync(file).equals(serialize(value)));
  });

  it('still read format 1', async () => {
    assert.deepEqual(await get(await loadObject(FORMAT_ONE)), formatOneValue());
  });

  it('take a file URL and the longest name, and finish if the ref is released meanwhile', async () => {
    const url = pathToFileURL(join(directory, 'n'.repeat(255)));
    const ref = make.remote(MB, 3);
    const saving = saveObject(ref, url);
    ref.release();
    await saving;
    assert.ok(isFilled(await get(await loadObject(url)), MB, 3));
  });

  it('leave the earlier file, and no other, when a save fails', async () => {
    await saveObject(await put('earlier'), file);
    await assert.rejects(saveObject(await put([await put(1)]), file), /holds a ref/);
    await assert.rejects(saveObject(fail.remote('bad'), file), RangeError);
    await assert.rejects(saveObject('value', file), { name: 'InvalidArgumentError' });
    await assert.rejects(saveObject(await put(1)), { name: 'InvalidArgumentError' });
    await assert.rejects(saveObject(await put(1), join(directory, 'no', 'such')), { code: 'ENOENT' });
    mkdirSync(join(directory, 'folder'));
    await assert.rejects(saveObject(await put(1), join(directory, 'folder')), { code: 'EISDIR' });
    assert.deepEqual(readdirSync(directory).sort(), ['folder', 'object']);
    assert.equal(deserialize(readFileSync(file)), 'earlier');
  });

  it('refuse a file that is missing, damaged, cut short, foreign or too large', async () => {
    await assert.rejects(loadObject(file), { code: 'ENOENT' });
    const bytes = serialize(filled(MB, 1));
    for (const content of [
      bytes.with(MB, 2),
      bytes.subarray(0, MB),
      '',
      'some other kind of file'.repeat(9),
    ]) {
      writeFileSync(file, content);
      await assert.rejects(loadObject(file), damaged);
    }
    writeFileSync(file, serialize(new Uint8Array(17 * MB)));
    await assert.rejects(loadObject(file), { name: 'ObjectStoreFullError' });
  });

  it('carry an object to another runtime, whose script ends by itself', async () => {
    await saveObject(await put({ answer: 42 }), file);
    const script = `import { get, init, loadObject } from 'mobula';
      await init({ cpus: 0 });
      console.log((await get(await loadObject(process.argv[1]))).answer);`;
    const { code, output } = await runNode(['--input-type=module', '-e', script, file]);
    assert.deepEqual({ code, output }, { code: 0, output: '42\n' });
  });
});
