// What being observable costs while nobody looks, and how long a look takes at a very full node.
import { median } from 'd3-array';
import { init, put, shutdown, task } from 'mobula';
import { currentSession } from '#src/api/session.js';
import { addon } from '#src/store/native.js';
import { Store } from '#src/store/store.js';

const PAIRS = 201;
const BATCH = 1000;
const BATCHES_PER_ROUND = 5;
const MILLION = 1_000_000;

const noop = task(() => 0);
const stuck = task(() => new Promise(() => setInterval(() => {}, 1000)), { resources: { gate: 1 } });

await init({ cpus: 2, objectStoreMemory: '1GB', resources: { gate: 1 } });
const { client, sites } = currentSession();

/** Of this process, per call: other work on the machine moves it less than it moves the clock. */
async function processorNs(count, work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (1000 * (user + system)) / count;
}

let isSampling = true;
const sampleCall = sites.sampleCall.bind(sites);
sites.sampleCall = (callee) => (isSampling ? sampleCall(callee) : 0);

function round(samples) {
  isSampling = samples;
  return processorNs(BATCH * BATCHES_PER_ROUND, async () => {
    for (let batch = 0; batch < BATCHES_PER_ROUND; batch++)
      await Promise.all(Array.from({ length: BATCH }, () => noop.run()));
  });
}

const pairs = [];
for (let pair = 0; pair < PAIRS; pair++) {
  const isFirst = pair % 2 === 0;
  const [first, second] = [await round(isFirst), await round(!isFirst)];
  pairs.push(isFirst ? [first, second] : [second, first]);
}
isSampling = true;
const callNs = median(pairs, ([, without]) => without);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
console.log(`A batched call: ${callNs.toFixed(0)} ns of the driver's time`);
console.log(`Sampling lines: ${percent(median(pairs, ([sampling, without]) => sampling / without) - 1)}`);

// The history is one store within `endCall`, which the scheduler needs anyway, so this is an upper bound.
const { native } = new Store(addon().createSegment(2 ** 20), true);
const endCallNs = await processorNs(MILLION, () => {
  for (let call = 0; call < MILLION; call++) native.endCall(1, 0);
});
native.close();
console.log(`Ending a call, with its history: ${endCallNs.toFixed(0)} ns in the worker`);

async function timeLook(what, name) {
  const times = [];
  for (let look = 0; look < 7; look++) {
    const startMs = performance.now();
    await client.request(name);
    times.push(performance.now() - startMs);
  }
  console.log(`${name} of ${what}: ${median(times).toFixed(0)} ms`);
}

const refs = [];
while (refs.length < MILLION) refs.push(await put(refs.length));
await timeLook('a million objects', 'memoryTotals');
for (const ref of refs.splice(0)) ref.release();
while (refs.length < MILLION) refs.push(stuck.remote());
await timeLook('a million waiting calls', 'overview');
await shutdown();
