import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { get, KB, listObjects, MB, ObjectRef, put, registerSerializer, storeStats } from 'mobula';
import { rejection } from '../support/rejection.js';
import { useRuntime } from '../support/runtime.js';
import * as remote from './fixtures/definitions.js';
import { liveObjectCount } from './helpers.js';

const { filled, isFilled, Matrix } = remote;

/** Takes the buffer away, as a byte stream does. It works on every Node version, and on external memory too. */
function detach(array) {
  new ReadableStream({ type: 'bytes', start: (controller) => controller.enqueue(array) });
  assert.equal(array.length, 0);
}

describe('values in the store', () => {
  useRuntime({ cpus: 1 });

  it('come back the same from put, and through a task, at every size', async () => {
    const cycle = { name: 'cycle', list: [1, -0, NaN, 2n ** 70n] };
    cycle.self = cycle;
    const sizes = [0, 1, 60, 85, 86, 87, 88, 89, 32 * KB - 8, 32 * KB, 64 * KB - 1, 64 * KB, MB + 1];
    const values = [
      ...[undefined, null, 0, '', cycle, new Map([[new Date(5), new Set([/a/g])]])],
      ...sizes.flatMap((size) => [filled(size, 7), 'x'.repeat(size)]),
      {
        a: new Float64Array(9001).fill(0.5),
        b: Buffer.alloc(70_001, 3),
        c: new BigInt64Array(9000).fill(-1n),
      },
    ];
    for (const value of values) {
      const ref = await put(value);
      assert.deepEqual(await get(ref), value);
      assert.deepEqual(await get(ref, { copy: true }), value);
      assert.deepEqual(await remote.echo.run(value), value);
      assert.deepEqual(await get(remote.echo.remote(ref)), value);
    }
  });

  it('are captured when put or remote is called', async () => {
    const value = { list: [1], bytes: filled(MB, 1) };
    const [putting, result] = [put(value), remote.echo.remote(value)];
    value.list.push(2);
    value.bytes.fill(2);
    for (const found of await get([await putting, result])) {
      assert.deepEqual(found, { list: [1], bytes: filled(MB, 1) });
    }
  });

  it('store only the visible bytes of a small Buffer and of a subarray at an odd offset', async () => {
    const large = new Uint8Array(50 * MB).fill(1, 1001, 1001 + 100 * KB);
    const values = [Buffer.from('hello'), large.subarray(1001, 1001 + 100 * KB)];
    const refs = await Promise.all(values.map((value) => put(value)));
    assert.ok((await storeStats()).usedBytes < 101 * KB);
    const [buffer, part] = await get(refs);
    assert.deepEqual([buffer, part], values);
    assert.equal(part.buffer.byteLength, 100 * KB);
  });

  it('may be errors, which are returned and not thrown', async () => {
    assert.equal((await get(await put(new TypeError('data')))).message, 'data');
  });

  it('keep a registered class across processes', async () => {
    const cells = new Float64Array(20_000).fill(2);
    assert.deepEqual(await remote.reshape.run(await put(new Matrix(1, cells)), 4), new Matrix(4, cells));
  });

  it('say which class a worker has not registered', async () => {
    class OnlyHere {}
    registerSerializer(OnlyHere, { encode: () => 0, decode: () => new OnlyHere() });
    await assert.rejects(remote.echo.run(new OnlyHere()), {
      name: 'SerializationError',
      message: /OnlyHere/,
    });
  });

  it('are refused with the path to what would arrive changed', async () => {
    const inner = await put(1);
    const refusal = (message) => ({ name: 'SerializationError', message });
    await assert.rejects(put({ inner, list: [Symbol()] }), refusal(/value\.list\[0\]/));
    await assert.rejects(put(new SharedArrayBuffer(8)), refusal(/SharedArrayBuffer/));
    await assert.rejects(put(put(1)), refusal(/promise/i));
    await assert.rejects(remote.echo.run({ at: new URL('file:///') }), refusal(/arguments\[0\]\.at/));
    await assert.rejects(remote.returnFunction.run(), refusal(/result\.model\.predict/));
  });

  it('are refused when nested past the limit, without a stack overflow', async () => {
    let list = null;
    for (let depth = 0; depth < 100_000; depth++) list = { list };
    await assert.rejects(put(list), { name: 'SerializationError', message: /nest|deep/i });
  });

  it('are not mixed up by a getter that uses the store', async () => {
    let inner;
    const ref = await put({
      before: 'a',
      get sly() {
        inner = rejection(put('b'));
        return 'c';
      },
    });
    assert.deepEqual(await get(ref), { before: 'a', sly: 'c' });
    assert.equal((await inner).name, 'SerializationError');
  });

  describe('as views', () => {
    it('can be written to without anyone else seeing it', async () => {
      const ref = await put(filled(MB, 1));
      const [mine, other] = await get([ref, ref]);
      mine.fill(2);
      assert.ok(isFilled(mine, MB, 2));
      for (const seen of [other, await get(ref), await remote.echo.run(ref)])
        assert.ok(isFilled(seen, MB, 1));
    });

    it('stay unsorted for everyone else when a task sorts its argument in place', async () => {
      const descending = Int32Array.from({ length: 100_000 }, (_, index) => -index);
      const ref = await put(descending);
      for (let round = 0; round < 3; round++) {
        assert.equal(await remote.firstOf.run(ref), 0);
        assert.equal(await remote.sortInPlace.run(ref), -99_999);
      }
      assert.deepEqual(await get(ref), descending);
    });

    it('outlive their ref, while the store is used over and over', async () => {
      const ref = await put(filled(MB, 1));
      const part = (await get(ref)).subarray(5, 5 + KB);
      ref.release();
      assert.equal(await liveObjectCount(), 1);
      for (let round = 0; round < 10; round++) (await put(filled(MB, 2))).release();
      assert.ok(isFilled(part, KB, 1));
    });

    it('hold nothing with copy, or when the array is small', async () => {
      const [large, small] = [await put(filled(MB, 1)), await put(filled(KB, 2))];
      const kept = [await get(large, { copy: true }), await get(small)];
      large.release();
      small.release();
      assert.equal((await storeStats()).usedBytes, 0);
      assert.deepEqual(kept, [filled(MB, 1), filled(KB, 2)]);
    });

    it('can be detached, which harms no other reader', async () => {
      const ref = await put(filled(MB, 1));
      const view = await get(ref);
      detach(view);
      await assert.rejects(put(view), { name: 'SerializationError', message: /detached/ });
      assert.ok(isFilled(await get(ref), MB, 1));
      ref.release();
      assert.equal(await liveObjectCount(), 0);
    });

    it('can be put again, with their private writes', async () => {
      const view = await get(await put(filled(MB, 1)));
      view[5] = 2;
      assert.deepEqual(await get(await put(view)), view);
    });

    it("can outnumber the system's limit on mappings", async () => {
      const ref = await put(filled(64 * KB, 3));
      const views = await get(new Array(34_000).fill(ref));
      assert.ok(views.every((view) => view.length === 64 * KB));
      const [{ holders }] = await listObjects();
      assert.ok(holders.find(({ kind }) => kind === 'view').count <= 32_768);
      assert.ok(isFilled(views.at(-1), 64 * KB, 3));
    });
  });

  describe('behind refs', () => {
    it('are freed at once by release, which may be repeated', async () => {
      const ref = await put(filled(MB, 1));
      ref.release();
      ref.release();
      assert.equal((await storeStats()).usedBytes, 0);
    });

    it('are freed at the end of a using block', async () => {
      const ref = await put(filled(MB, 1));
      ref[Symbol.dispose]();
      assert.equal((await storeStats()).usedBytes, 0);
    });

    it('cannot be reached through a released ref, even when its place has been reused', async () => {
      const ref = await put('old');
      ref.release();
      const next = await put('new');
      const released = { name: 'ReleasedRefError', code: 'RELEASED_REF' };
      await assert.rejects(get(ref), released);
      await assert.rejects(put([ref]), released);
      await assert.rejects(remote.echo.run(ref), released);
      assert.throws(() => ref.clone(), released);
      assert.equal(await get(next), 'new');
    });

    it('stay for a clone of a released ref', async () => {
      const ref = await put('value');
      const clone = ref.clone();
      ref.release();
      assert.equal(clone.id, ref.id);
      assert.equal(await get(clone), 'value');
    });

    it('are not held by printing the ref, which is not thenable', async () => {
      const ref = await put('value');
      assert.ok(ref instanceof ObjectRef);
      assert.equal(await ref, ref);
      const texts = [`${ref}`, inspect(ref), JSON.parse(JSON.stringify(ref))];
      ref.release();
      assert.deepEqual(texts, new Array(3).fill(`ObjectRef(${ref.id})`));
      assert.equal((await storeStats()).objectCount, 0);
    });
  });
});
