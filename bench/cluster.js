// Times a cluster on loopback: calls, large objects, and how soon a killed node is noticed.
import { execFileSync } from 'node:child_process';
import { actor, get, init, nodes, shutdown, task, wait } from 'mobula';
import { Cluster } from 'mobula/testing';
import { isolatedPeer, python } from './support/ray.js';

const noop = task(() => {});
const makeBytes = task((length) => new Uint8Array(length).fill(1));
const Pinged = actor(
  class {
    ping() {}
  },
);

const cluster = await Cluster.start();

const ROUNDS = 5;
const ROUND_MS = 700;
const BATCH = 1000;
const OBJECT_BYTES = 80e6;

/** The median of some rounds, after one to warm up. */
async function report(name, unit, round) {
  const samples = [];
  for (let count = 0; count <= ROUNDS; count++) samples.push(await round());
  const sorted = samples.slice(1).sort((a, b) => a - b);
  const [least, median, most] = [0, ROUNDS >> 1, ROUNDS - 1].map((at) => Math.round(sorted[at]));
  console.log(name.padEnd(36), `${median} ${unit} (${least} to ${most})`);
  return median;
}

const rateOf = (operation, count) => async () => {
  const startMs = performance.now();
  let done = 0;
  for (; performance.now() - startMs < ROUND_MS; done += count) await operation();
  return (1000 * done) / (performance.now() - startMs);
};

const batchOf = (remote) => async () => {
  const refs = Array.from({ length: BATCH }, () => remote.remote());
  await get(refs);
  for (const ref of refs) ref.release();
};

async function transferRate() {
  const ref = makeBytes.remote(OBJECT_BYTES);
  await wait([ref]);
  const startMs = performance.now();
  await get(ref);
  const megabytesPerSecond = OBJECT_BYTES / 1000 / (performance.now() - startMs);
  ref.release();
  return megabytesPerSecond;
}

async function noticeMs() {
  const node = await cluster.addNode({ cpus: 0 });
  const startMs = performance.now();
  node.signal('SIGKILL');
  while ((await nodes()).find(({ id }) => id === node.id).alive);
  return performance.now() - startMs;
}

await cluster.addNode({ cpus: 2, objectStoreMemory: '400MB' });
await init({ address: cluster.address, objectStoreMemory: '400MB' });
const pinged = Pinged.remote();
const batched = await report('Remote tasks, batches of 1,000', 'per s', rateOf(batchOf(noop), BATCH));
await report(
  'Remote task round trips',
  'per s',
  rateOf(() => noop.run(), 1),
);
await report('Remote actor calls, batches of 1,000', 'per s', rateOf(batchOf(pinged.ping), BATCH));
await report('An 80 MB object between nodes', 'MB/s', transferRate);
await report('A killed node is noticed after', 'ms', noticeMs);
await shutdown();
await cluster.stop();

if (python) {
  const output = execFileSync(...isolatedPeer('ray_peer.py', ['task_async_per_s']), { encoding: 'utf8' });
  const { value } = JSON.parse(output.split('\n').find((line) => line.includes('task_async_per_s')));
  console.log(
    'Ray on one node, the same batches'.padEnd(36),
    `${Math.round(value)} per s; mobula's remote rate is ${(batched / value).toFixed(1)}x that`,
  );
}
