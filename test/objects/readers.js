// Kills and replaces processes that hold an object by ref and by view, and checks that each leaves nothing.
import assert from 'node:assert/strict';
import { get, kill, listObjects, MB, put } from 'mobula';
import { currentSession } from '#src/api/session.js';
import { filled, isFilled, Keeper } from './fixtures/definitions.js';

const AT_ONCE = 4;
/** Slot 0, the node, the driver, and idle workers. */
const OTHER_SLOTS = 8;

export async function killReaders(count) {
  const ref = await put(filled(MB, 1));
  const readAndDie = async () => {
    const reader = Keeper.remote({ ref });
    await reader.view.run('array', { ref });
    await kill(reader);
  };
  for (let killed = 0; killed < count; killed += AT_ONCE) {
    await Promise.all(Array.from({ length: AT_ONCE }, readAndDie));
  }
  const [{ holders }] = await listObjects();
  assert.deepEqual(
    holders.map(({ pid, count }) => [pid, count]),
    [[process.pid, 1]],
  );
  const slotCount = currentSession().store.native.pids().length;
  assert.ok(slotCount <= AT_ONCE + OTHER_SLOTS, `${slotCount} slots have been used`);
  assert.ok(isFilled(await get(ref), MB, 1));
}
