import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { actorPool, cancel, get, kill, listActors, listTasks, put, ready, wait } from 'mobula';
import { newGate, noted, notes, open } from '../support/gate.js';
import { range } from '../support/lists.js';
import { useRuntime } from '../support/runtime.js';
import { Log, makeLog, pushTo, Slow } from './fixtures/actors.js';
import { echo, held, throwSubclass } from './fixtures/calls.js';

describe("an actor's calls", () => {
  useRuntime();

  it("run in their caller's order, on state that the constructor made from values and refs", async () => {
    const log = Log.remote(0, await put(1), echo.remote(2));
    for (let n = 3; n < 3000; n++) log.push.remote(n).release();
    assert.deepEqual(await log.all.run(), range(0, 2999));
  });

  it('keep that order behind a dependency, which holds up no other caller', async () => {
    const gate = newGate();
    const log = Log.remote();
    log.push.remote(held.remote(gate, 'first'));
    log.push.remote('second');
    log.push.remote(echo.remote('third'));
    await pushTo.run(log, 'other caller');
    open(gate);
    assert.deepEqual(await log.all.run(), ['other caller', 'first', 'second', 'third']);
  });

  it('go on after one that throws, has a failed or cancelled dependency, or does not exist', async () => {
    const log = Log.remote('kept');
    await assert.rejects(log.throw.run('no'), { name: 'RangeError', message: 'no' });
    await assert.rejects(log.push.run(throwSubclass.remote()), { code: 'E_QUOTA' });
    await assert.rejects(log.psuh.run(), { message: /Log\.psuh is not a method/ });
    const gate = newGate();
    const waiting = log.push.remote(held.remote(gate));
    const behind = log.all.run();
    await cancel(waiting);
    assert.deepEqual(await behind, ['kept']);
    open(gate);
  });

  it('run one at a time, even when they are async', async () => {
    const gate = newGate();
    const log = Log.remote();
    const refs = [log.hold.remote(gate), log.all.remote()];
    await noted(gate);
    const listed = (await listTasks()).map(({ name, state }) => `${name} ${state}`);
    assert.deepEqual(listed, ['Log.hold running', 'Log.all waiting']);
    open(gate);
    await get(refs);
  });

  it('overlap up to maxConcurrency, each with its own runtimeContext() and signal', async () => {
    const gate = newGate();
    const log = Log.options({ maxConcurrency: 3 }).remote();
    const [first, ...others] = range(0, 4).map(() => log.hold.remote(gate));
    await noted(gate, 3);
    assert.equal((await listTasks()).filter(({ state }) => state === 'running').length, 3);
    await cancel(first);
    await assert.rejects(get(first), { name: 'TaskCancelledError' });
    await noted(gate, 4);
    open(gate);
    const ids = await get(others);
    for (const [before, after] of ids) assert.equal(before, after);
    assert.equal(new Set(ids.flat()).size, 4);
  });

  it('wait for an async setup(), as ready() does', async () => {
    const gate = newGate();
    const slow = Slow.remote(gate);
    const check = slow.check.remote();
    let isReady = false;
    const readiness = ready(slow).then(() => (isReady = true));
    await noted(gate);
    assert.deepEqual([(await listActors())[0].state, isReady], ['starting', false]);
    assert.equal((await wait([check], { timeoutMs: 0 })).ready.length, 0);
    open(gate);
    await readiness;
    assert.equal(await get(check), true);
  });

  it('can be made through a handle that came from a task, or out of the store', async () => {
    const log = await makeLog.run('a');
    const stored = await get(await put({ log }));
    await stored.log.push.run('b');
    assert.deepEqual(await log.all.run(), ['a', 'b']);
  });

  it('can map and stream', async () => {
    const log = Log.remote();
    const seen = [];
    for await (const length of log.push.map('ab')) seen.push(length);
    for await (const ref of log.each.stream()) seen.push(await get(ref));
    assert.deepEqual(seen, [1, 2, 'a', 'b']);
  });

  it("see the actor's env and id, and its listing has the name of its variable", async () => {
    const log = Log.options({ env: { COLOUR: 'blue' } }).remote();
    const { colour, actorId, pid } = await log.about.run();
    const [listed] = await listActors();
    assert.deepEqual([colour, listed.className, listed.pid], ['blue', 'Log', pid]);
    assert.match(actorId, /^\w+$/);
  });

  it('are not set off by printing or awaiting the handle', async () => {
    const log = await Log.remote();
    assert.match(`${log} ${inspect(log)} ${JSON.stringify(log)}`, /^Actor\(\w+\) Actor\(\w+\) \{\}$/);
    assert.deepEqual(await listTasks(), []);
  });

  it('fail at their timeoutMs, and the actor lives on if it can still answer', async () => {
    const log = Log.remote('kept');
    const name = 'TaskTimeoutError';
    const [late, next] = [log.tidyUpOnAbort.options({ timeoutMs: 20 }).run(), log.all.run()];
    await assert.rejects(late, { name });
    assert.deepEqual(await next, ['kept', 'tidied']);
    await assert.rejects(log.hang.options({ timeoutMs: 20 }).run(), { name });
    await assert.rejects(log.blockFor.options({ timeoutMs: 10 }).run(30), { name });
    assert.equal(await log.push.run('alive'), 3);
    await assert.rejects(log.block.options({ timeoutMs: 20 }).run(newGate()), { name });
    await assert.rejects(log.all.run(), (error) => error.cause.name === name);
  });

  it("take the actor's maxQueued and queueTimeoutMs", async () => {
    const gate = newGate();
    const log = Log.options({ maxQueued: 1 }).remote();
    const running = log.hold.run(gate);
    await noted(gate);
    const queued = log.all.options({ queueTimeoutMs: 10 }).run();
    await assert.rejects(log.all.run(), { name: 'QueueFullError' });
    await assert.rejects(queued, { name: 'TaskTimeoutError' });
    open(gate);
    await running;
  });

  describe('through a pool', () => {
    it('go to the least busy, by run() and by map()', async () => {
      const gate = newGate();
      const a = Log.remote();
      const b = Log.remote();
      const pool = actorPool([a, b]);
      const busy = a.hold.run(gate);
      await noted(gate);
      for (const n of range(0, 2)) await pool.push.run(n);
      assert.deepEqual(await b.all.run(), [0, 1, 2]);
      open(gate);
      await busy;
      const pids = new Set();
      for await (const pid of pool.pid.map(range(0, 49))) pids.add(pid);
      assert.equal(pids.size, 2);
      assert.equal(notes(gate).length, 1);
    });

    it('pass over the dead, until all are', async () => {
      const [a, b] = [Log.remote(), Log.remote()];
      const pool = actorPool([a, b]);
      await kill(a);
      assert.deepEqual(await Promise.all(range(0, 2).map((n) => pool.push.run(n))), [1, 2, 3]);
      await kill(b);
      await assert.rejects(pool.all.run(), { name: 'ActorDiedError' });
    });

    it('need one actor at least', () => {
      assert.throws(() => actorPool([]), { message: /one or more actors/ });
      assert.throws(() => actorPool([Log]), { message: /actor's handle/ });
    });
  });
});
