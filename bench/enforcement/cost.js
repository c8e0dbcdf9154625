// What enforcement costs calls that make heavy garbage: processor time with it, over processor time without.
import { MB, task } from 'mobula';
import { hold, litter } from './memory.js';

const REQUEST_MB = 100;

/** Returns the processor time that the worker has used so far. */
const churn = task((kind, liveMb, garbageMb) => {
  if (garbageMb > 0) litter[kind](garbageMb, hold(kind === 'json' ? 'objects' : kind, liveMb));
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
});

async function timeMs(enforceMemory, kind, { calls, liveMb, garbageMb }) {
  // A variable of its own gives each measurement a new worker, and taking both CPUs keeps it to that one.
  const env = { MEASUREMENT: [enforceMemory, kind, calls, liveMb].join() };
  const call = churn.options({ cpus: 2, memory: REQUEST_MB * MB, enforceMemory, env });
  const startMs = await call.run(kind, 0, 0);
  for (let count = 0; count < calls; count++) await call.run(kind, liveMb, garbageMb);
  return (await call.run(kind, 0, 0)) - startMs;
}

const LOADS = {
  '32 MB live': { calls: 1, liveMb: 32, garbageMb: 500 },
  '100 MB live': { calls: 1, liveMb: REQUEST_MB, garbageMb: 500 },
  '200 short calls': { calls: 200, liveMb: 2, garbageMb: 8 },
};

export async function measureCost() {
  const rows = {};
  for (const kind of ['objects', 'strings', 'buffers', 'json']) {
    rows[kind] = {};
    for (const [name, load] of Object.entries(LOADS)) {
      const [freeMs, heldMs] = [await timeMs(false, kind, load), await timeMs(true, kind, load)];
      rows[kind][name] = `${(heldMs / freeMs).toFixed(2)}x of ${Math.round(freeMs)} ms`;
    }
  }
  console.log(
    `Processor time under an enforced request of ${REQUEST_MB} MB, against one that only reserves:`,
  );
  console.table(rows);
}
