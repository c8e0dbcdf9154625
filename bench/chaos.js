// Several processes put, get, nest and release checked objects, and are killed with SIGKILL while they do.
// Usage: npm run bench:chaos -- [--kills 10000] [--victims 3] [--spill]
import { parseArgs } from 'node:util';
import { cancel, collectGarbage, get, init, kill, shutdown, storeStats, wait } from 'mobula';
import { Board, victim } from './chaos/members.js';

const HANG_MS = 30_000;
const LOOK_MS = 100;

const { values } = parseArgs({
  options: {
    kills: { type: 'string', default: '10000' },
    victims: { type: 'string', default: '3' },
    spill: { type: 'boolean', default: false },
  },
});
const [kills, victims] = [Number(values.kills), Number(values.victims)];
if (![kills, victims].every((count) => Number.isInteger(count) && count > 0)) {
  console.error('--kills and --victims take a whole number, at least 1.');
  process.exit(2);
}

let counts = { kills: 0, steps: 0 };
const watchdog = setTimeout(() => {
  console.error(`FAILED: nothing has moved for ${HANG_MS / 1000} s, after ${counts.kills} kills.`);
  process.exit(1);
}, HANG_MS);

// Starting workers is nearly all of the cost. They make no connection, so they need not read certificates.
delete process.env.NODE_EXTRA_CA_CERTS;
await init({
  cpus: victims,
  // With spill, the store is small enough for objects to be on their way to and from the disk during the kills.
  objectStoreMemory: values.spill ? '4MB' : '256MB',
  spill: values.spill,
  // 0 is V8's default. With any other value, Node compiles its own modules again instead of using their cache.
  execArgv: ['--max-old-space-size=0', '--no-enable-source-maps', '--v8-pool-size=1'],
});
const startMs = performance.now();
const board = Board.remote(kills);
const calls = Array.from({ length: victims }, () => victim.remote(board));

while (counts.kills < kills) {
  // A victim that found a wrong byte or a lost object throws here.
  await get((await wait(calls, { timeoutMs: LOOK_MS })).ready);
  const before = counts.kills;
  counts = await board.counts.run();
  if (counts.kills > before) watchdog.refresh();
  if (Math.floor(counts.kills / 1000) > Math.floor(before / 1000)) console.log(`${counts.kills} of ${kills}`);
}

await Promise.all(calls.map((call) => cancel(call, { force: true })));
for (const { reason } of await Promise.allSettled(calls.map((call) => get(call)))) {
  if (reason.name !== 'TaskCancelledError') throw reason;
}
for (const call of calls) call.release();
await board.counts.run();
await board.verifyAll.run();
await kill(board);

await collectGarbage();
const { usedBytes, spilledBytes, objectCount } = await storeStats();
const seconds = (performance.now() - startMs) / 1000;
console.log(`${counts.kills} kills in ${seconds.toFixed(1)} s, amid ${counts.steps} puts and gets:`);
console.log(`0 wrong, 0 hangs, ${usedBytes + spilledBytes} bytes left in ${objectCount} objects`);
process.exitCode = usedBytes + spilledBytes + objectCount === 0 ? 0 : 1;
clearTimeout(watchdog);
await shutdown();
