import assert from 'node:assert/strict';
import { collectGarbage, get, kill, listActors, listWorkers } from 'mobula';
import { newGate, noted, notes } from '../support/gate.js';
import { useRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import { Keeper, Log } from './fixtures/actors.js';
import { add, echo, readOneAndBlock } from './fixtures/calls.js';

const KILLS = 5;

/** Repeats the round while it kills, at whatever instruction, a worker that has done some of its work. */
async function underFire(round) {
  let kills = 0;
  const killer = async () => {
    for (const killed = new Set(); kills < KILLS; kills++) {
      const isBusy = ({ pid, finishedCalls }) => finishedCalls > 200 && !killed.has(pid);
      const { pid } = await until(async () => (await listWorkers()).find(isBusy));
      killed.add(pid);
      process.kill(pid, 'SIGKILL');
    }
  };
  const worker = async () => {
    while (kills < KILLS) await round();
  };
  await Promise.all([killer(), worker()]);
}

describe('when workers are killed at any moment', () => {
  useRuntime();

  it('every task, with its dependents, gives its own result', () => {
    const numbers = [...Array(500).keys()];
    const [source, sum] = [echo, add].map((f) => f.options({ maxRetries: KILLS }));
    return underFire(async () => {
      const sums = await get(numbers.map((n) => sum.remote(source.remote(n), -2 * n)));
      assert.deepEqual(
        sums,
        numbers.map((n) => 0 - n),
      );
    });
  });

  it("an actor's calls all finish, in order", async () => {
    const log = Log.options({ maxRestarts: Infinity, maxRetries: Infinity }).remote();
    let last = 0;
    await underFire(async () => {
      for (const length of await Promise.all(Array.from({ length: 500 }, () => log.push.run(0)))) {
        assert.ok(length === last + 1 || length === 1, `${length} after ${last}`);
        last = length;
      }
    });
  });

  it("a stream's generator is closed when its consumer dies", async () => {
    const [items, gate] = [newGate(), newGate()];
    const consumer = readOneAndBlock.options({ maxRetries: 0 }).run(items, gate);
    process.kill((await noted(gate))[0], 'SIGKILL');
    await assert.rejects(consumer, { name: 'WorkerCrashedError' });
    await until(() => notes(items).includes('closed'));
  });

  it('an actor outlives its maker, and ends gracefully with the last process that held it', async () => {
    const diary = newGate();
    const [maker, holder] = [Keeper.remote(), Keeper.remote()];
    await holder.keep.run(maker.make.remote(diary));
    await kill(maker);
    await collectGarbage();
    assert.equal((await listActors()).find(({ className }) => className === 'Tidy').state, 'alive');
    await kill(holder);
    assert.deepEqual(await noted(diary), ['disposed']);
  });
});
