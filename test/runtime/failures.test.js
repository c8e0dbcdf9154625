import assert from 'node:assert/strict';
import {
  availableResources,
  clusterResources,
  get,
  MobulaError,
  ready,
  TaskTimeoutError,
  wait,
} from 'mobula';
import { newGate, noted, notes, open } from '../support/gate.js';
import { rejection } from '../support/rejection.js';
import { useRuntime } from '../support/runtime.js';
import * as calls from './fixtures/calls.js';
import { ended } from './fixtures/processes.js';
import { decline, Declined, Declining, Money } from './fixtures/registered.js';

const { add, blocked, count, crashy, echo, exit, flaky, held, returnFunction } = calls;
const { throwInTimer, throwNested, throwSubclass, throwValue } = calls;

describe('a task that fails', () => {
  useRuntime();

  it('throwing a subclass with code, cause, a cycle and a function: all that is data arrives', async () => {
    for (const thrower of [throwSubclass, throwNested]) {
      const error = await rejection(thrower.run());
      assert.ok(error instanceof RangeError && error.cause instanceof TypeError);
      assert.deepEqual(
        [error.name, error.message, error.code, error.cause.message, error.used, error.retry],
        ['QuotaError', 'over quota', 'E_QUOTA', 'the reason', new Map([['a', 1n]]), undefined],
      );
      assert.equal(error.self, error);
      assert.match(error.stack, /fixtures\/calls\.js:\d+/);
    }
  });

  it('throwing a string, or any other value: that arrives', async () => {
    for (const value of ['plain', 0, null, undefined, { status: 404 }]) {
      assert.deepEqual(await rejection(throwValue.run(value)), value);
    }
  });

  it("throwing a registered class: that arrives, also as an actor's cause of death and as a signal's reason", async () => {
    const [gate, controller] = [newGate(), new AbortController()];
    const cancelled = calls.heldUntilAborted.options({ signal: controller.signal }).remote(gate);
    await noted(gate);
    controller.abort(new Declined(new Money(5)));
    const causeOf = async (promise) => (await rejection(promise)).cause;
    const errors = [rejection(decline.run(5)), causeOf(ready(Declining.remote(5))), causeOf(get(cancelled))];
    for (const error of await Promise.all(errors)) {
      assert.ok(error instanceof Declined);
      assert.deepEqual([error.message, error.amount], ['declined 5', new Money(5)]);
    }
  });

  it('gives its error to every get, and to the calls that depend on it', async () => {
    const failed = throwSubclass.remote();
    const dependent = add.remote(add.remote(failed, 1), 1);
    assert.equal((await wait([dependent])).ready.length, 1);
    for (const ref of [dependent, failed, failed]) await assert.rejects(get(ref), { code: 'E_QUOTA' });
  });

  it('by a result or an argument that cannot be sent gives the path to it', async () => {
    const name = 'SerializationError';
    await assert.rejects(returnFunction.run(), { name, message: /result\.handlers\[0\]/ });
    await assert.rejects(echo.run({ f() {} }), { name, message: /arguments\[0\]\.f/ });
    assert.throws(() => echo.remote(Symbol()), { name });
  });

  it('by returning a generator is told of stream()', async () => {
    await assert.rejects(count.run(3), { message: /stream\(\)/ });
  });

  it('by a crash is retried, and knows its attempt', async () => {
    const gate = newGate();
    assert.equal(await crashy.run(gate, 2), 2);
    assert.deepEqual(notes(gate), [0, 1, 2]);
  });

  it('by a crash each time gives WorkerCrashedError after 3 retries', async () => {
    const gate = newGate();
    const error = await rejection(crashy.run(gate, Infinity));
    assert.ok(error instanceof MobulaError);
    assert.equal(error.code, 'WORKER_CRASHED');
    assert.match(error.message, /crashy .* SIGKILL, on the last of 4 attempts/);
    assert.deepEqual(notes(gate), [0, 1, 2, 3]);
  });

  it('by a throw is retried only with retryErrors, and gives its last error', async () => {
    await assert.rejects(flaky.run(newGate(), 1), { message: 'attempt 0' });
    const retried = flaky.options({ retryErrors: true, maxRetries: 2 });
    assert.equal(await retried.run(newGate(), 2), 2);
    await assert.rejects(retried.run(newGate(), 3), { message: 'attempt 2' });
    assert.equal(await retried.options({ maxRetries: Infinity }).run(newGate(), 20), 20);
  });

  it('by process.exit(0) settles, no other task is blamed, and capacity returns', async () => {
    const once = { maxRetries: 0 };
    const others = (from) => Array.from({ length: 50 }, (_, n) => echo.options(once).run(from + n));
    const [before, exiting, after] = [others(0), exit.options(once).run(0), others(50)];
    await assert.rejects(exiting, { name: 'WorkerCrashedError', message: /exited with code 0/ });
    assert.deepEqual(await Promise.all([...before, ...after]), [...Array(100).keys()]);
    assert.deepEqual(await availableResources(), await clusterResources());
  });

  it('by an uncaught exception says what that was', async () => {
    await assert.rejects(throwInTimer.options({ maxRetries: 0 }).run(), {
      name: 'WorkerCrashedError',
      message: /It threw: SyntaxError/,
    });
  });

  it('by spinning under a 200 ms limit is ended and not retried, while one that first queues for 1 s is not', async () => {
    const [hog, spin] = [newGate(), newGate()];
    const { cpus } = await clusterResources();
    const hogs = Array.from({ length: cpus }, () => held.run(hog));
    await noted(hog, cpus);
    const queued = echo.options({ timeoutMs: 200 }).remote('patient');
    const spinner = rejection(blocked.options({ timeoutMs: 200, cpus: 0 }).run(spin));
    assert.equal((await wait([queued], { timeoutMs: 1000 })).ready.length, 0);

    const error = await spinner;
    assert.ok(error instanceof TaskTimeoutError);
    assert.match(error.message, /blocked ran past its timeoutMs of 200 ms/);
    assert.equal(notes(spin).length, 1);
    await ended(...notes(spin));
    open(hog);
    assert.equal(await get(queued), 'patient');
    await Promise.all(hogs);
  });

  it('by awaiting past its limit is ended too', async () => {
    await assert.rejects(held.options({ timeoutMs: 50 }).run(newGate()), TaskTimeoutError);
  });
});
