// `npm run model-pool`: several model actors answer queries from one copy of their weights.
import { parseArgs } from 'node:util';
import { actorPool, get, init, listWorkers, MB, put, ready, storeStats } from 'mobula';
import { DIMENSIONS, Model } from './model.js';

const { values: flags } = parseArgs({
  options: {
    actors: { type: 'string', default: '4' },
    'weights-mb': { type: 'string', default: '256' },
    queries: { type: 'string', default: '100' },
  },
});
const rowCount = Math.floor((Number(flags['weights-mb']) * MB) / Float32Array.BYTES_PER_ELEMENT / DIMENSIONS);
const megabytes = (bytes: number) => `${Math.round(bytes / MB)} MB`;

function randomWeights(): Float32Array {
  const weights = new Float32Array(rowCount * DIMENSIONS);
  for (let i = 0; i < weights.length; i++) weights[i] = Math.random();
  return weights;
}

/** Each is one of the rows, with noise. */
function* queriesNear(rows: number[], weights: Float32Array) {
  for (const row of rows) {
    yield weights.slice(row * DIMENSIONS, (row + 1) * DIMENSIONS).map((x) => x + (Math.random() - 0.5) / 2);
  }
}

await init();

using weights = await put(randomWeights());
const models = Array.from({ length: Number(flags.actors) }, () => Model.remote(weights));
await Promise.all(models.map(ready));
const pool = actorPool(models);

const rows = Array.from({ length: Number(flags.queries) }, () => Math.floor(Math.random() * rowCount));
const answers: number[] = [];
const startMs = performance.now();
for await (const row of pool.nearest.map(queriesNear(rows, await get(weights)))) answers.push(row);
const seconds = (performance.now() - startMs) / 1000;

const right = answers.filter((row, i) => row === rows[i]).length;
console.log(`${right} of ${rows.length} queries answered rightly in ${seconds.toFixed(1)} s`);
console.log(`The store holds ${megabytes((await storeStats()).usedBytes)}, for all ${models.length} actors`);
for (const { label, pid, finishedCalls, usedBytes } of await listWorkers()) {
  if (label !== 'actor Model') continue;
  console.log(`Actor ${pid} answered ${finishedCalls}, with ${megabytes(usedBytes)} of its own`);
}
