import assert from 'node:assert/strict';
import { availableResources, get, listTasks, put, wait } from 'mobula';
import { processTree } from '../../bench/support/process-tree.js';
import { newGate, noted, notes, open } from '../support/gate.js';
import { times } from '../support/lists.js';
import { useRuntime, withRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import { awaiting, brief, held, noting, parent, pid, recurse } from './fixtures/calls.js';
import { waitsFor } from './fixtures/waiting.js';

describe('the order of calls on one CPU', () => {
  useRuntime({ cpus: 1 });

  /** The labels that the calls note, which all queue behind one that is held. */
  async function orderOf(submit) {
    const [gate, log] = [newGate(), newGate()];
    const first = held.remote(gate);
    await noted(gate);
    const refs = await submit(log);
    await until(
      async () =>
        (await listTasks()).filter(({ waitingFor }) => /CPU/.test(waitingFor)).length === refs.length,
    );
    open(gate);
    await get([first, ...refs]);
    return notes(log);
  }

  it('follows priority', async () => {
    const submit = (log) =>
      [0, -1, 5, 0, 2].map((priority) => noting.options({ priority }).remote(log, priority));
    assert.deepEqual(await orderOf(submit), [5, 2, 0, 0, -1]);
  });

  it('puts consumers before new producers', async () => {
    const product = await put('consumer');
    const submit = (log) => ['producer', 'producer', product].map((label) => noting.remote(log, label));
    assert.deepEqual(await orderOf(submit), ['consumer', 'producer', 'producer']);
  });

  it('lends the CPU of a task while it awaits, and takes it back', async () => {
    const [slow, after] = [newGate(), newGate()];
    const awaited = held.options({ cpus: 0 }).remote(slow);
    const lender = awaiting.remote([awaited], after);
    await until(async () => (await listTasks()).every(({ state }) => state === 'running'));
    assert.ok(await pid.run());
    open(slow);
    await noted(after);
    await until(async () => (await availableResources()).cpus === 0);
    const next = pid.options({ priority: 1 }).remote();
    await waitsFor(/CPU.*held by task awaiting/);
    open(after);
    await get([lender, next]);
  });
});

describe('many calls on two CPUs', () => {
  useRuntime();

  it('finish 100 parents with 10 children each in a few processes', async () => {
    const pids = (await get(times(100, () => parent.remote(10)))).flat();
    assert.equal(pids.length, 1100);
    assert.ok(new Set(pids).size <= 12, `${new Set(pids).size} processes took part`);
  });

  it('finish a recursion 10 deep with a process for each level, and retire those afterwards', async () => {
    const pids = await recurse.run(10);
    assert.equal(new Set(pids).size, 10);
    await until(() => processTree().filter((pid) => pids.includes(pid)).length <= 2);
  });

  it('leave no ready task behind a long one while a CPU is free', async () => {
    const gate = newGate();
    await get(times(200, () => pid.remote()));
    const refs = [pid.remote(), held.remote(gate), ...times(200, () => pid.remote())];
    assert.deepEqual((await wait(refs, { numReturns: 201 })).pending, [refs[1]]);
    open(gate);
    await get(refs);
  });

  it("run, dependents included, while the driver's event loop is blocked", async () => {
    const log = newGate();
    const first = noting.options({ env: { NEW_WORKER: '1' } }).remote(log, 'first');
    const second = noting.remote(log, first);
    for (const endMs = Date.now() + 30_000; notes(log).length < 2 && Date.now() < endMs;)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    assert.deepEqual(notes(log), ['first', 1]);
    await get(second);
  });

  it('fail promptly, with the reason, when their worker cannot start', async () => {
    const broken = pid.options({ env: { NODE_OPTIONS: '--no-such-option' } });
    await assert.rejects(broken.run(), {
      name: 'WorkerCrashedError',
      message: /exited with code 9.*NODE_OPTIONS/,
    });
    assert.ok(await pid.run());
  });
});

describe('a 4-CPU task amid an endless stream of 1-CPU tasks', () => {
  it('starts', () =>
    withRuntime({ cpus: 4 }, async () => {
      const gate = newGate();
      let finished = 0;
      const streams = times(16, async () => {
        while (!(await brief.run(gate))) finished++;
      });
      await until(() => finished > 50);
      try {
        await get(pid.options({ cpus: 4 }).remote(), { timeoutMs: 30_000 });
      } finally {
        open(gate);
        await Promise.all(streams);
      }
    }));
});
