// Times one case in this process, and prints each contender's figure as JSON: run-case.js NAME SCALE ROUND_MS
import { fileURLToPath } from 'node:url';
import { init, shutdown } from 'mobula';
import { cases } from './cases.js';

const [name, scale, roundMs] = [process.argv[2], Number(process.argv[3]), Number(process.argv[4])];
const { make, measure, init: options, isLong } = cases[name];
const ROUNDS = isLong ? 1 : 3;
const CPUS = 2;
/** V8 compiles for over a second in each process, and again after the first pause. */
const WARM_UPS_MS = isLong ? [0] : [1000, 500];

/** Piscina's figure is the best of these. */
const PISCINA_SETTINGS = [
  { maxThreads: CPUS },
  { maxThreads: CPUS, concurrentTasksPerWorker: 64 },
  { maxThreads: 1, concurrentTasksPerWorker: 64 },
].slice(0, isLong ? 1 : undefined);

async function startPools() {
  const { Piscina } = await import('piscina');
  const filename = fileURLToPath(new URL('functions.js', import.meta.url));
  const shared = { filename, name: 'noop', recordTiming: false, idleTimeout: Infinity };
  return PISCINA_SETTINGS.map(
    (settings) => new Piscina({ ...shared, ...settings, minThreads: settings.maxThreads }),
  );
}

async function rate(operation, durationMs) {
  const startMs = performance.now();
  let count = 0;
  let elapsedMs;
  do {
    await operation();
    count++;
  } while ((elapsedMs = performance.now() - startMs) < durationMs);
  return (1000 * count) / elapsedMs;
}

/** The contenders take turns, so that a noisy spell falls on all alike. */
async function compare({ work = 1, mobula, piscina, hardware }) {
  const pools = piscina ? await startPools() : [];
  const contenders = [
    ['mobula', mobula],
    ...pools.map((pool) => ['piscina', () => piscina(pool)]),
    ...(hardware ? [['hardware', hardware]] : []),
  ];
  const samples = contenders.map(() => []);
  for (const durationMs of WARM_UPS_MS)
    for (const [, operation] of contenders) await rate(operation, durationMs);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [position, [, operation]] of contenders.entries())
      samples[position].push(await rate(operation, roundMs));
  }
  await Promise.all(pools.map((pool) => pool.destroy()));

  const figures = {};
  for (const [position, [who]] of contenders.entries()) {
    figures[who] = Math.max(figures[who] ?? 0, work * samples[position].sort((a, b) => a - b)[ROUNDS >> 1]);
  }
  return figures;
}

await init({ cpus: CPUS, ...options });
console.log(JSON.stringify(measure ? { mobula: await measure(scale) } : await compare(await make(scale))));
await shutdown();
