import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { asCompleted, get, listTasks, MB, put, wait } from 'mobula';
import { useRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import { echo, fail, gated, make } from './fixtures/definitions.js';
import { gate, liveObjectCount } from './helpers.js';

const invalid = (message) => ({ name: 'InvalidArgumentError', message });
const ids = (refs) => refs.map(({ id }) => id);

function held(value) {
  const { path, open, reached } = gate();
  return { ref: gated.remote(path, value), open, reached };
}

describe('waiting for objects', () => {
  useRuntime({ cpus: 1 });

  describe('get', () => {
    it('returns values in order, for repeated refs and for none', async () => {
      const [late, early] = [held('late'), await put('early')];
      const getting = get([late.ref, early, late.ref]);
      late.open();
      assert.deepEqual(await getting, ['late', 'early', 'late']);
      assert.deepEqual(await get([]), []);
    });

    it("rethrows a call's error each time, without waiting for the others", async () => {
      const [slow, failed] = [held(), fail.options({ cpus: 0.25 }).remote('bad', { code: 7 })];
      await assert.rejects(get([slow.ref, failed]), { name: 'RangeError', message: 'bad', code: 7 });
      await assert.rejects(get(failed), RangeError);
      slow.open();
    });

    it('ends only the wait at a timeout', async () => {
      const { ref, open } = held('done');
      await assert.rejects(get(ref, { timeoutMs: 0 }), { name: 'GetTimeoutError' });
      await assert.rejects(get([ref, ref], { timeoutMs: 5 }), { message: /after 5 ms on \w+ and 1 more/ });
      open();
      assert.equal(await get(ref, { timeoutMs: Infinity }), 'done');
      assert.equal(await get(ref, { timeoutMs: 0 }), 'done');
    });

    it('does not time out on a result that came while the event loop was blocked', async () => {
      const { ref, open, reached } = held('in time');
      await reached();
      await new Promise(setImmediate);
      const getting = get(ref, { timeoutMs: 200 });
      await new Promise(setImmediate);
      open();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000);
      assert.equal(await getting, 'in time');
    });

    it('ends only the wait at an abort, with its reason', async () => {
      const { ref, open } = held('done');
      const controller = new AbortController();
      const gets = Array.from({ length: 50 }, () => get(ref, { signal: controller.signal }));
      assert.equal(getEventListeners(controller.signal, 'abort').length, 1);
      controller.abort('enough');
      for (const { reason } of await Promise.allSettled(gets)) assert.equal(reason, 'enough');
      await assert.rejects(get(await put(1), { signal: controller.signal }), (reason) => reason === 'enough');
      open();
      assert.equal(await get(ref), 'done');
    });

    it('still finishes if the ref is released meanwhile', async () => {
      const { ref, open } = held('done');
      const getting = get(ref);
      ref.release();
      open();
      assert.equal(await getting, 'done');
    });

    it('leaves a call running whose ref is released', async () => {
      const { ref, open, reached } = held();
      ref.release();
      await reached();
      open();
      await until(async () => (await listTasks()).length === 0);
    });

    it('lets timers run in a tight loop', async () => {
      let hasFired = false;
      setTimeout(() => (hasFired = true), 1);
      let rounds = 0;
      for (; !hasFired && rounds < 1e6; rounds++) await get(await put(rounds));
      assert.ok(hasFired);
    });

    it('names what is wrong with its input', async () => {
      const ref = await put(1);
      await assert.rejects(get(put(1)), invalid(/a promise/));
      await assert.rejects(get(), invalid(/undefined/));
      await assert.rejects(get([ref, null]), invalid(/null/));
      await assert.rejects(get(ref.id), invalid(/string/));
      await assert.rejects(get(ref, { timeout: 5 }), invalid(/unknown option "timeout".*timeoutMs/));
      await assert.rejects(get(ref, { timeoutMs: -1 }), invalid(/timeoutMs/));
      await assert.rejects(get(ref, { signal: new AbortController() }), invalid(/AbortSignal/));
      await assert.rejects(put(1, { quota: 'no' }), invalid(/quota/));
    });
  });

  describe('wait', () => {
    it('splits refs in input order, with at most numReturns ready', async () => {
      const [a, b, c, slow] = [await put('a'), await put('b'), await put('c'), held()];
      const { ready, pending } = await wait(new Set([slow.ref, a, b, c]), { numReturns: 2 });
      assert.deepEqual([ids(ready), ids(pending)], [ids([a, b]), ids([slow.ref, c])]);
      slow.open();
    });

    it('returns when one more is ready, and counts a failure as ready', async () => {
      const [first, second] = [held(), held()];
      const waiting = wait([first.ref, second.ref]);
      second.open();
      assert.deepEqual(ids((await waiting).ready), ids([second.ref]));
      first.open();
      const failed = fail.remote('bad');
      assert.equal((await wait([failed, first.ref], { numReturns: 2 })).ready.length, 2);
      await assert.rejects(get(failed));
    });

    it('returns what there is at a timeout, and rejects at an abort', async () => {
      const [done, slow] = [await put(1), held()];
      const { ready, pending } = await wait([slow.ref, done], { numReturns: 2, timeoutMs: 5 });
      assert.deepEqual([ids(ready), ids(pending)], [ids([done]), ids([slow.ref])]);
      await assert.rejects(wait([slow.ref], { signal: AbortSignal.timeout(1) }), { name: 'TimeoutError' });
      slow.open();
    });

    it('takes an empty list, and names what is wrong with other input', async () => {
      const ref = await put(1);
      assert.deepEqual(await wait([]), { ready: [], pending: [] });
      await assert.rejects(wait(ref), invalid(/wait\(\[ref\]\)/));
      await assert.rejects(wait([ref], { numReturns: 2 }), invalid(/only 1/));
      await assert.rejects(wait([ref], { numReturns: 0.5 }), invalid(/numReturns/));
    });
  });

  describe('asCompleted', () => {
    it('yields refs in the order in which they finish', async () => {
      const calls = [held(0), held(1), held(2)];
      const toOpen = [calls[0], calls[1]];
      const found = [];
      calls[2].open();
      for await (const ref of asCompleted(calls.map((call) => call.ref))) {
        found.push(await get(ref));
        toOpen.shift()?.open();
      }
      assert.deepEqual(found, [2, 0, 1]);
    });

    it('yields each of 40,000 refs once', async () => {
      const seen = new Set();
      for await (const ref of asCompleted(Array.from({ length: 40_000 }, (_, index) => echo.remote(index)))) {
        seen.add(await get(ref));
      }
      assert.equal(seen.size, 40_000);
    });

    it('does not keep the refs that it has yielded', async () => {
      const iterator = asCompleted(Array.from({ length: 10 }, () => make.remote(MB, 1)));
      for (let count = 0; count < 9; count++) await iterator.next();
      assert.ok((await liveObjectCount()) <= 3);
      await iterator.return();
    });

    it('holds nothing after an early end', async () => {
      const slow = held();
      for await (const ref of asCompleted([slow.ref, await put('ready')])) {
        assert.equal(await get(ref), 'ready');
        break;
      }
      slow.open();
    });

    it('takes an empty list, and refuses what is not a list of refs', async () => {
      assert.deepEqual(await asCompleted([]).next(), { value: undefined, done: true });
      assert.throws(() => asCompleted(echo.remote(1)), invalid(/list of refs/));
      await assert.rejects(asCompleted([1]).next(), invalid(/number/));
    });
  });
});
