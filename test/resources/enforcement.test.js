import assert from 'node:assert/strict';
import { ActorDiedError, get, MB, OutOfMemoryError } from 'mobula';
import { drawPlans, runPlan, RUNTIME } from '../../bench/enforcement/cases.js';
import { leave } from '../../bench/enforcement/definitions.js';
import { newGate, notes } from '../support/gate.js';
import { useRuntime } from '../support/runtime.js';
import { fill, Holder, oneArray } from './fixtures/calls.js';

const heapOf = (sizeMb) => ({ NODE_OPTIONS: `--max-old-space-size=${sizeMb}` });
const describePlan = ({ way, kind, host }) => `${way} (${kind}, ${host})`;

describe('memory requests', () => {
  useRuntime(RUNTIME);

  for (const plan of drawPlans('offender', 13, 1, [8, 32])) {
    it(`stop an overrun: ${describePlan(plan)}`, async () => {
      assert.equal((await runPlan(plan))?.requestedBytes, plan.requestMb * MB);
    });
  }

  for (const plan of drawPlans('innocent', 10, 1, [64])) {
    it(`spare a call within its request: ${describePlan(plan)}`, async () => {
      assert.ifError(await runPlan({ ...plan, garbageMb: 150 }));
    });
  }

  it('spare 32 MB of objects with heavy garbage under 100 MB', async () => {
    const load = { kind: 'objects', sizeMb: 32, garbage: 'objects', garbageMb: 300 };
    assert.ifError(await runPlan({ way: 'heavy garbage', host: 'task', requestMb: 100, ...load }));
  });

  for (const verb of ['dropped', 'retained']) {
    it(`stop an overrun that follows a task that ${verb} 300 MB`, async () => {
      const load = { kind: 'buffers', sizeMb: 100, garbage: 'buffers', garbageMb: 0 };
      assert.ok(
        await runPlan({ way: `follows a task that ${verb} 300 MB`, host: 'task', requestMb: 32, ...load }),
      );
    });
  }

  it('replace a worker in which tasks have left much live memory', async () => {
    const leaving = leave.options({ cpus: 2, memory: '300MB', env: { NEW_WORKER: '1' } });
    const pids = [];
    for (let count = 0; count < 4; count++) pids.push(await leaving.run('buffers', true));
    assert.deepEqual(
      pids.map((pid) => pid === pids[0]),
      [true, true, true, false],
    );
  });

  it('stop growth in the timer of an idle actor', async () => {
    const plan = { way: 'at once', kind: 'buffers', host: 'timer', requestMb: 8, sizeMb: 80 };
    assert.ok(await runPlan(plan));
  });

  for (const kind of ['buffers', 'strings']) {
    it(`fail only the first of 100, 200 and 300 MB when it fills 400 MB of ${kind} under a 4 GB heap flag`, async () => {
      const run = (memory, sizeMb) => fill.options({ memory, env: heapOf(4096) }).run(kind, sizeMb);
      const [first, ...others] = await Promise.allSettled([
        run('100MB', 400),
        run('200MB', 50),
        run('300MB', 50),
      ]);
      assert.ok(first.reason instanceof OutOfMemoryError);
      assert.equal(first.reason.requestedBytes, 100 * MB);
      assert.ok(first.reason.observedBytes > 100 * MB);
      assert.match(first.reason.message, /fill was stopped .* request of 100 MB/);
      assert.deepEqual(
        others.map(({ value }) => value),
        [50, 50],
      );
    });
  }

  it('report an allocation too large for the heap as out of memory, with no request too', () =>
    assert.rejects(oneArray.options({ env: heapOf(32) }).run(200), {
      name: 'OutOfMemoryError',
      message: /heap/,
    }));

  it('are doubled up to maxMemory until the task fits', async () => {
    const gate = newGate();
    assert.equal(
      await fill.options({ memory: '40MB', maxMemory: '1GB', maxRetries: 0 }).run('buffers', 150, gate),
      150,
    );
    assert.equal(notes(gate).length, 3);
  });

  it('fail at maxMemory, and are not retried in any other way', async () => {
    const gate = newGate();
    const call = fill
      .options({ memory: '10MB', maxMemory: '15MB', retryErrors: true })
      .run('buffers', 150, gate);
    await assert.rejects(call, { name: 'OutOfMemoryError', requestedBytes: 15 * MB });
    assert.equal(notes(gate).length, 2);
  });

  it('only reserve with enforceMemory: false', async () => {
    assert.equal(await fill.options({ memory: '1MB', enforceMemory: false }).run('buffers', 150), 150);
  });

  it("cover all that an actor keeps: the running call gets the error, and later ones the actor's death", async () => {
    const holder = Holder.options({ memory: '50MB' }).remote();
    await holder.keep.run(45);
    const [over, later] = [holder.keep.remote(75), holder.pid.remote()];
    await assert.rejects(get(over), OutOfMemoryError);
    await assert.rejects(
      get(later),
      (error) => error instanceof ActorDiedError && error.cause instanceof OutOfMemoryError,
    );
  });

  it('start afresh when an actor restarts', async () => {
    const holder = Holder.options({ memory: '10MB', maxRestarts: 1 }).remote();
    await assert.rejects(holder.keep.run(100), OutOfMemoryError);
    assert.equal(await holder.keep.run(10), 1);
  });
});
