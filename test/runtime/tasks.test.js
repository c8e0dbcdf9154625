import assert from 'node:assert/strict';
import { get, listTasks, ObjectRef, put, runtimeContext, task } from 'mobula';
import { newGate, noted, open } from '../support/gate.js';
import { useRuntime } from '../support/runtime.js';
import * as calls from './fixtures/calls.js';

const { add, context, delegate, echo, factorial, held, manage, split, sumOfRefs, variable } = calls;

describe('tasks', () => {
  useRuntime();

  it('give a ref at once by remote(), the result by run(), and the plain function by fn', async () => {
    const ref = add.remote(1, 2);
    assert.ok(ref instanceof ObjectRef);
    assert.deepEqual([await get(ref), await add.run(3, 4), add.fn(5, 6)], [3, 7, 11]);
  });

  it('take arguments of any size, as they were at the call', async () => {
    for (const length of [0, 1, 60, 70, 40_000, 3_000_000]) {
      const bytes = new Uint8Array(length).fill(7);
      const result = echo.run(bytes);
      bytes.fill(0);
      assert.deepEqual(await result, new Uint8Array(length).fill(7));
    }
  });

  it('each get their own result when 20,000 are in flight', async () => {
    const numbers = Array.from({ length: 20_000 }, (_, n) => n);
    assert.deepEqual(await Promise.all(numbers.map((n) => echo.run(n))), numbers);
    assert.deepEqual(await get(numbers.map((n) => echo.remote(n))), numbers);
  });

  it('get the value of a ref that is a whole argument, and a ref that is inside one as a ref', async () => {
    const [one, two] = [await put(1), echo.remote(2)];
    assert.equal(await add.run(one, two), 3);
    assert.equal(await add.run(two, two), 4);
    assert.equal(await sumOfRefs.run([one, two]), 3);
  });

  it('wait for a dependency without taking a worker, and say so', async () => {
    const gate = newGate();
    const first = held.remote(gate, 1);
    const sums = [1, 2, 3].map((n) => add.remote(first, n));
    first.release();
    await noted(gate);
    assert.equal(await echo.run('free'), 'free');
    const waiting = (await listTasks()).filter(({ state }) => state === 'waiting');
    assert.deepEqual(
      waiting.map(({ name }) => name),
      ['add', 'add', 'add'],
    );
    assert.match(waiting[0].waitingFor, /its argument \w+, the result of held/);
    open(gate);
    assert.deepEqual(await get(sums), [2, 3, 4]);
  });

  it('finish a chain of 2,000 dependencies', async () => {
    let total = echo.remote(0);
    for (let n = 0; n < 2000; n++) total = add.remote(total, 1);
    assert.equal(await get(total), 2000);
  });

  it('return several outputs as refs, and the ref of a call of their own', async () => {
    assert.deepEqual(await get(await split.run(['a', 'b'])), ['a', 'b']);
    assert.equal(await get(await delegate.run(1, 2)), 3);
  });

  it('call themselves deeper than there are CPUs', async () => {
    assert.equal(await factorial.run(4), 24);
  });

  it('know their call by runtimeContext(), and the driver has none', async () => {
    const [first, second] = [await context.run(), await context.run()];
    assert.match(first.taskId, /^\w+$/);
    assert.notEqual(first.taskId, second.taskId);
    assert.deepEqual([first.actorId, first.attempt, first.gpuIds, first.signal], [undefined, 0, [], false]);
    assert.equal(runtimeContext().taskId, undefined);
  });

  it('see their own env, which no other task does', async () => {
    assert.equal(await variable.options({ env: { COLOUR: 'red' } }).run('COLOUR'), 'red');
    assert.equal(await variable.run('COLOUR'), undefined);
    assert.equal(await variable.run('PATH'), process.env.PATH);
  });

  it('are listed by the name option, or else by their variable', async () => {
    const gate = newGate();
    const refs = [held.remote(gate), held.options({ name: 'patient' }).remote(gate)];
    await noted(gate, 2);
    assert.deepEqual((await listTasks()).map(({ name }) => name).sort(), ['held', 'patient']);
    open(gate);
    await get(refs);
  });

  it('may not start or end the runtime', async () => {
    for (const what of ['init', 'shutdown']) {
      await assert.rejects(manage.run(what), { name: 'RuntimeStateError', message: /inside a task/ });
    }
  });

  it('refuse a bad option by its name', () => {
    const name = 'InvalidArgumentError';
    assert.throws(() => task('add'), { name, message: /takes a function/ });
    assert.throws(() => add.options({ retries: 1 }), { name, message: /"retries".*maxRetries/ });
    assert.throws(() => add.options({ memory: 'lots' }), { name, message: /"memory"/ });
    assert.throws(() => add.options({ cpus: -1 }), { name, message: /"cpus"/ });
    assert.throws(() => add.options({ env: { A: 1 } }), { name, message: /"env.A"/ });
  });

  it('in a tight await loop never starve timers', async () => {
    const settled = await put(1);
    for (const step of [() => echo.run(1), () => get(echo.remote(1)), () => get(settled)]) {
      let ticks = 0;
      const timer = setInterval(() => ticks++, 1);
      for (let steps = 0; ticks < 10 && steps < 5_000_000; steps++) await step();
      clearInterval(timer);
      assert.ok(ticks >= 10);
    }
  });
});
