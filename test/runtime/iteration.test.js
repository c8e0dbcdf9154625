import assert from 'node:assert/strict';
import { collectGarbage, get, listTasks, MB, put, storeStats } from 'mobula';
import { newGate, noted, notes, open } from '../support/gate.js';
import { range } from '../support/lists.js';
import { useRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import * as calls from './fixtures/calls.js';

const { blocks, count, countAndCrashOnce, countThenThrow, echo, obey, sumOfStream } = calls;

async function collect(items, into = [], read = (item) => item) {
  for await (const item of items) into.push(await read(item));
  return into;
}

describe('iterating over calls', () => {
  useRuntime({ objectStoreMemory: '64MB' });

  describe('stream()', () => {
    it('gives a ref to each item, in order', async () => {
      for (const length of [0, 1, 500])
        assert.deepEqual(await collect(count.stream(length), [], get), range(0, length - 1));
    });

    it('takes refs as arguments, and works inside a task', async () => {
      assert.deepEqual(await collect(count.stream(echo.remote(2)), [], get), [0, 1]);
      assert.equal(await sumOfStream.run(100), 4950);
    });

    it('gives the items before an error, and then the error', async () => {
      const items = [];
      await assert.rejects(collect(countThenThrow.stream(20), items, get), { message: 'no more' });
      assert.deepEqual(items, range(0, 19));
    });

    it('runs only a few items ahead, and closes the generator when the loop ends early', async () => {
      const gate = newGate();
      for await (const ref of count.stream(Infinity, gate)) if ((await get(ref)) === 4) break;
      await until(() => notes(gate).includes('closed'));
      assert.ok(notes(gate).length <= 16, `${notes(gate)}`);
    });

    it('closes the generator when the stream is dropped half read', async () => {
      const gate = newGate();
      await count.stream(Infinity, gate).next();
      await until(() => collectGarbage().then(() => notes(gate).includes('closed')));
    });

    it('is cancelled by its signal, even while the consumer reads nothing', async () => {
      const gate = newGate();
      const controller = new AbortController();
      const stream = count.options({ signal: controller.signal }).stream(Infinity, gate);
      await noted(gate, 8);
      controller.abort();
      await until(() => notes(gate).includes('closed'));
      await assert.rejects(collect(stream), { name: 'TaskCancelledError' });
    });

    it('moves several times the store through it', async () => {
      const firstByte = async (ref) => (await get(ref))[0];
      assert.deepEqual(await collect(blocks.stream(24, 10 * MB), [], firstByte), range(0, 23));
    });

    it('repeats no item when the generator is retried', async () => {
      const gate = newGate();
      const items = collect(countAndCrashOnce.stream(20, gate), [], get);
      process.kill((await noted(gate))[0], 'SIGKILL');
      assert.deepEqual(await items, range(0, 19));
    });

    it('refuses a task that is no generator', async () => {
      await assert.rejects(collect(echo.stream(1)), { message: /needs a generator, but echo/ });
    });
  });

  describe('map()', () => {
    it('takes 100,000 lazy inputs with concurrency 16 in flat memory, and keeps their order', async () => {
      let pulled = 0;
      let read = 0;
      function* inputs() {
        while (pulled < 100_000) yield pulled++;
      }
      for await (const result of echo.map(inputs(), { concurrency: 16 })) {
        assert.equal(result, read++);
        assert.ok(pulled - read <= 16);
        if (read % 20_000 === 0) assert.ok((await storeStats()).objectCount <= 16);
      }
      assert.equal(read, 100_000);
    });

    it('keeps the order when a later call finishes first', async () => {
      const [slow, fast] = [newGate(), newGate()];
      open(fast);
      const results = collect(obey.map([slow, fast, fast].map((gate, value) => ({ gate, value }))));
      await noted(fast, 2);
      open(slow);
      assert.deepEqual(await results, [0, 1, 2]);
    });

    it('takes refs, sets and nothing at all', async () => {
      assert.deepEqual(await collect(echo.map(new Set([await put(1), echo.remote(2), 3]))), [1, 2, 3]);
      assert.deepEqual(await collect(echo.map([])), []);
      assert.deepEqual(await collect(echo.map(count.stream(3))), [0, 1, 2]);
    });

    it('gives a result while an async source still waits for it', async () => {
      const results = [];
      async function* inputs() {
        for (let n = 0; n < 3; await until(() => results.length === n)) yield n++;
      }
      assert.deepEqual(await collect(echo.map(inputs()), results), [0, 1, 2]);
    });

    it("gives the results before a call's error, then that, and cancels the rest", async () => {
      const results = [];
      const inputs = [{ value: 1 }, { error: 'second' }, { gate: newGate() }, { gate: newGate() }];
      await assert.rejects(collect(obey.map(inputs), results), { message: 'second' });
      assert.deepEqual(results, [1]);
      await until(async () => (await listTasks()).length === 0);
    });

    it("gives the results before the source's error, and then that", async () => {
      const results = [];
      await assert.rejects(collect(echo.map(countThenThrow.fn(5)), results), { message: 'no more' });
      assert.deepEqual(results, range(0, 4));
    });

    it('closes its source when the loop ends early', async () => {
      const gate = newGate();
      for await (const result of echo.map(count.fn(Infinity, gate))) if (result === 3) break;
      await until(() => notes(gate).includes('closed'));
    });

    it('refuses what is not iterable, and a concurrency of 0', () => {
      assert.throws(() => echo.map(5), { message: /takes an iterable/ });
      assert.throws(() => echo.map([], { concurrency: 0 }), { message: /"concurrency"/ });
    });
  });
});
