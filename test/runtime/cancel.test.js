import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { cancel, clusterResources, get, listTasks, put, QueueFullError, TaskCancelledError } from 'mobula';
import { newGate, noted, notes, open } from '../support/gate.js';
import { useRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import { Log } from './fixtures/actors.js';
import { add, blocked, echo, grandparentOf, held, heldUntilAborted, parentOf } from './fixtures/calls.js';
import { ended, isRunning } from './fixtures/processes.js';

/** Runs the test while every CPU is taken. */
async function whileBusy(test) {
  const gate = newGate();
  const { cpus } = await clusterResources();
  const running = Array.from({ length: cpus }, () => held.run(gate));
  await noted(gate, cpus);
  await test();
  open(gate);
  await Promise.all(running);
}

describe('ending a call early', () => {
  useRuntime();

  describe('cancel()', () => {
    it('dequeues a waiting call, which never runs, and fails those that depend on it', async () => {
      const gate = newGate();
      let dependent;
      await whileBusy(async () => {
        const ref = held.remote(gate);
        dependent = add.remote(ref, 1);
        await cancel(ref);
        await assert.rejects(get(ref), TaskCancelledError);
      });
      await assert.rejects(get(dependent), TaskCancelledError);
      assert.deepEqual(notes(gate), []);
    });

    it('dequeues a call that waits for an argument, and leaves that argument alone', async () => {
      const gate = newGate();
      const argument = held.remote(gate, 1);
      const ref = echo.remote(argument);
      await cancel(ref);
      await assert.rejects(get(ref), TaskCancelledError);
      open(gate);
      assert.equal(await get(argument), 1);
    });

    it("aborts a running call's signal, keeps its worker, and does not retry", async () => {
      const gate = newGate();
      const ref = heldUntilAborted.options({ retryErrors: true }).remote(gate);
      const [pid] = await noted(gate);
      await cancel(ref);
      await assert.rejects(get(ref), TaskCancelledError);
      assert.deepEqual(notes(gate), [pid, 'TaskCancelledError']);
      assert.ok(isRunning(pid));
    });

    it('with force ends a call that never yields, even after a gentle try, and does not retry', async () => {
      const gate = newGate();
      const ref = blocked.remote(gate);
      const [pid] = await noted(gate);
      await cancel(ref);
      await cancel(ref, { force: true });
      await assert.rejects(get(ref), TaskCancelledError);
      await ended(pid);
      assert.deepEqual(notes(gate), [pid]);
    });

    it('reaches children and grandchildren', async () => {
      const gate = newGate();
      const ref = grandparentOf.remote('heldUntilAborted', gate);
      await noted(gate);
      await cancel(ref);
      await assert.rejects(get(ref), TaskCancelledError);
      assert.equal((await noted(gate, 2))[1], 'TaskCancelledError');
    });

    it('with force ends children too, even after a gentle try', async () => {
      const gate = newGate();
      const ref = parentOf.remote('blocked', gate);
      const [pid] = await noted(gate);
      await cancel(ref);
      await cancel(ref, { force: true });
      await assert.rejects(get(ref), TaskCancelledError);
      await ended(pid);
    });

    it('leaves a finished call and a stored object as they are', async () => {
      const refs = [echo.remote(1), await put(2)];
      await get(refs);
      for (const ref of refs) await cancel(ref, { force: true });
      assert.deepEqual(await get(refs), [1, 2]);
    });

    it('in a race with the calls gives each its own result or the cancellation', async () => {
      for (let round = 0; round < 50; round++) {
        const refs = Array.from({ length: 40 }, (_, n) => echo.remote(n));
        await get(refs[0]);
        await Promise.all(refs.filter((_, n) => n % 2).map((ref) => cancel(ref)));
        for (const [n, ref] of refs.entries()) {
          const outcome = await get(ref).catch((error) => error);
          assert.ok(outcome === n || (n % 2 && outcome instanceof TaskCancelledError), String(outcome));
        }
      }
    });
  });

  describe('a signal', () => {
    it('that is already aborted refuses the call, with its reason as the cause', async () => {
      const call = echo.options({ signal: AbortSignal.abort('too late') });
      await assert.rejects(call.run(1), { name: 'TaskCancelledError', cause: 'too late' });
      await assert.rejects(get(call.remote(1)), { cause: 'too late' });
    });

    it('cancels running and waiting calls alike, through one listener', async () => {
      const gate = newGate();
      const controller = new AbortController();
      const call = heldUntilAborted.options({ signal: controller.signal });
      const outcomes = Promise.allSettled(Array.from({ length: 30 }, () => call.run(gate)));
      await noted(gate);
      assert.equal(getEventListeners(controller.signal, 'abort').length, 1);
      controller.abort('gone');
      for (const { reason } of await outcomes) assert.equal(reason.cause, 'gone');
      await until(async () => (await listTasks()).length === 0);
    });

    it('ends the wait of run() at once, though the call never yields', async () => {
      const gate = newGate();
      const controller = new AbortController();
      const result = blocked.options({ signal: controller.signal }).run(gate);
      await noted(gate);
      controller.abort();
      await assert.rejects(result, TaskCancelledError);
      open(gate);
    });
  });

  describe('queueTimeoutMs', () => {
    it('gives up on a call that has not started', () =>
      whileBusy(() =>
        assert.rejects(echo.options({ queueTimeoutMs: 20 }).run(1), {
          name: 'TaskTimeoutError',
          message: /echo did not start within its queueTimeoutMs of 20 ms/,
        }),
      ));

    it('leaves a call that has started', async () => {
      const gate = newGate();
      await Promise.all([echo.run(), echo.run()]);
      const ref = held.options({ queueTimeoutMs: 1000 }).remote(gate, 'done');
      await assert.rejects(get(ref, { timeoutMs: 1100 }), { name: 'GetTimeoutError' });
      open(gate);
      assert.equal(await get(ref), 'done');
    });
  });

  describe('maxQueued', () => {
    it('refuses a call when so many wait, and takes calls again afterwards', async () => {
      const gate = newGate();
      const { cpus } = await clusterResources();
      const call = (value) => held.options({ maxQueued: 3 }).run(gate, value);
      const admitted = Array.from({ length: cpus + 3 }, (_, n) => call(n));
      await assert.rejects(call(), QueueFullError);
      await noted(gate, cpus);
      await assert.rejects(call(), { code: 'QUEUE_FULL', message: /held .* maxQueued/ });
      open(gate);
      assert.deepEqual(await Promise.all(admitted), [...Array(cpus + 3).keys()]);
      assert.equal(await call('again'), 'again');
    });

    it('of 0 never refuses a caller that awaits each call', async () => {
      const call = Log.remote().push.options({ maxQueued: 0 });
      for (let n = 1; n < 500; n++) assert.equal(await call.run(n), n);
    });
  });
});
