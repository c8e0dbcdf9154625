import assert from 'node:assert/strict';
import { ActorDiedError, cancel, collectGarbage, get, getActor, kill, listActors, ready } from 'mobula';
import { newGate, noted, notes, open } from '../support/gate.js';
import { useRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import { Broken, Log, pushToNamed, Slow, Tidy } from './fixtures/actors.js';
import { held, throwSubclass } from './fixtures/calls.js';
import { ended, isRunning } from './fixtures/processes.js';

const diedOf = (pattern) => (error) => error instanceof ActorDiedError && pattern.test(error.cause.message);

describe("an actor's life", () => {
  useRuntime();

  it('does not begin if its constructor, its setup() or an argument fails, and the cause says which', async () => {
    const failures = [
      [Broken.remote('constructor'), /bad constructor/],
      [Broken.remote('setup'), /bad setup/],
      [Broken.remote('exit'), /exited with code 4/],
      [Broken.remote(throwSubclass.remote()), /over quota/],
    ];
    const check = async ([broken, cause]) => {
      await assert.rejects(broken.ping.run(), diedOf(cause));
      await assert.rejects(ready(broken), diedOf(cause));
    };
    await Promise.all(failures.map(check));
  });

  it('ends by kill(), for good: running, waiting and later calls fail', async () => {
    const gate = newGate();
    const log = Log.options({ maxRestarts: 5 }).remote();
    const refs = [log.block.remote(gate), log.all.remote()];
    const [pid] = await noted(gate);
    await kill(log);
    assert.ok(!isRunning(pid));
    for (const ref of [...refs, log.all.remote()]) await assert.rejects(get(ref), diedOf(/kill\(\)/));
    await kill(log);
  });

  it('ends by kill() before it has begun, too', async () => {
    const gate = newGate();
    const [starting, waiting] = [Slow.remote(gate), Log.remote(held.remote(gate))];
    await noted(gate, 2);
    for (const handle of [starting, waiting]) {
      await Promise.all([assert.rejects(ready(handle), ActorDiedError), kill(handle)]);
    }
    open(gate);
  });

  it('begins again after a crash, from its first arguments, up to maxRestarts', async () => {
    const log = Log.options({ maxRestarts: 1 }).remote('first');
    await log.push.run('lost');
    const [crashed, behind] = [log.crashOnce.remote(newGate()), log.all.remote()];
    await assert.rejects(get(crashed), diedOf(/exited with code 3/));
    assert.deepEqual(await get(behind), ['first']);
    const { attempt, pid } = await log.about.run();
    assert.deepEqual([attempt, (await listActors())[0].restarts], [1, 1]);
    process.kill(pid, 'SIGKILL');
    await ended(pid);
    await assert.rejects(log.all.run(), diedOf(/SIGKILL/));
  });

  it('runs the interrupted call again, first, if it has maxRetries', async () => {
    const log = Log.options({ maxRestarts: Infinity, maxRetries: 1 }).remote();
    const gate = newGate();
    const refs = [log.crashOnce.remote(gate), log.pid.remote()];
    assert.deepEqual(await get(refs), ['survived', notes(gate)[1]]);
  });

  it('begins again after a forced cancel', async () => {
    const gate = newGate();
    const log = Log.options({ maxRestarts: 1, maxRetries: 1 }).remote('first');
    const ref = log.block.remote(gate);
    await noted(gate);
    await cancel(ref, { force: true });
    await assert.rejects(get(ref), { name: 'TaskCancelledError' });
    assert.deepEqual(await log.all.run(), ['first']);
  });

  it('ends gracefully after `using`: its calls finish, and then it is disposed of', async () => {
    const [diary, gate] = [newGate(), newGate()];
    const tidy = Tidy.remote(diary);
    const results = Promise.all([tidy.work.run(gate), tidy.work.run(gate)]);
    tidy[Symbol.dispose]();
    assert.throws(() => tidy.work.remote(gate), { name: 'ReleasedRefError' });
    const [pid] = await noted(gate);
    open(gate);
    await results;
    await ended(pid);
    assert.deepEqual(notes(diary), ['worked', 'worked', 'disposed']);
  });

  it('ends gracefully when its last handle is collected', async () => {
    const [diary, gate] = [newGate(), newGate()];
    open(gate);
    await Tidy.remote(diary).work.run(gate);
    await until(() => collectGarbage().then(() => !isRunning(notes(gate)[0])));
    assert.deepEqual(notes(diary), ['worked', 'disposed']);
  });

  describe('with a name', () => {
    const Named = Log.options({ name: 'the log' });

    it('is found from anywhere, and no other can have that name', async () => {
      const log = Named.remote();
      await ready(log);
      await pushToNamed.run('the log', 'a');
      await assert.rejects(ready(Named.remote()), diedOf(/"the log" is taken/));
      assert.deepEqual(await log.all.run(), ['a']);
      await assert.rejects(getActor('another'), { message: /no living actor is named "another"/ });
    });

    it('gives the name up with its last handle, though a call still runs', async () => {
      const gate = newGate();
      const first = Named.remote('first');
      const running = first.hold.run(gate);
      await noted(gate);
      first[Symbol.dispose]();
      await assert.rejects(getActor('the log'), { message: /no living actor/ });
      for (const entry of ['second', 'third']) {
        const log = Named.remote(entry);
        assert.deepEqual(await log.all.run(), [entry]);
        log[Symbol.dispose]();
      }
      open(gate);
      await running;
    });

    it('and detached outlives its handles, until it is killed', async () => {
      Named.options({ detached: true }).remote('kept')[Symbol.dispose]();
      await collectGarbage();
      const log = await getActor('the log');
      assert.deepEqual(await log.all.run(), ['kept']);
      await kill(log);
      await assert.rejects(getActor('the log'));
      assert.throws(() => Log.options({ detached: true }).remote(), { message: /needs a "name"/ });
    });
  });
});
