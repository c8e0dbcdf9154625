// Times a cluster on loopback: calls, large objects, and how soon a killed node is noticed.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { actor, get, init, nodes, shutdown, task, wait } from 'mobula';
import { Cluster } from 'mobula/testing';
import { processTree } from './support/process-tree.js';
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

/** Of the driver, the server, both nodes and their workers together. Other programs disturb it less than the clock. */
function processorUs() {
  const threadNs = (pid, thread) => parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'latin1'));
  const all = processTree().flatMap((pid) =>
    readdirSync(`/proc/${pid}/task`).map((thread) => threadNs(pid, thread)),
  );
  return all.reduce((sum, ns) => sum + ns) / 1000;
}

/** `work` resolves to how many units it did. */
async function timed(work) {
  const [startUs, startMs] = [processorUs(), performance.now()];
  const units = await work();
  return { value: (1000 * units) / (performance.now() - startMs), costUs: (processorUs() - startUs) / units };
}

/** The median of some rounds, after one to warm up. */
async function report(name, unit, round) {
  const samples = [];
  for (let count = 0; count <= ROUNDS; count++) samples.push(await round());
  const sorted = (field) =>
    samples
      .slice(1)
      .map((sample) => Math.round(sample[field]))
      .sort((a, b) => a - b);
  const [values, costUs] = [sorted('value'), sorted('costUs')[ROUNDS >> 1]];
  const cost = Number.isNaN(costUs) ? '' : `, ${costUs} µs of processor time each`;
  console.log(name.padEnd(36), `${values[ROUNDS >> 1]} ${unit} (${values[0]} to ${values.at(-1)})${cost}`);
  return values[ROUNDS >> 1];
}

const rateOf = (operation, count) => () =>
  timed(async () => {
    let done = 0;
    for (const endMs = performance.now() + ROUND_MS; performance.now() < endMs; done += count)
      await operation();
    return done;
  });

const batchOf = (remote) => async () => {
  const refs = Array.from({ length: BATCH }, () => remote.remote());
  await get(refs);
  for (const ref of refs) ref.release();
};

async function transferRate() {
  const ref = makeBytes.remote(OBJECT_BYTES);
  await wait([ref]);
  return timed(() => get(ref).then(() => OBJECT_BYTES / 1e6)).finally(() => ref.release());
}

async function noticeMs() {
  const node = await cluster.addNode({ cpus: 0 });
  const startMs = performance.now();
  node.signal('SIGKILL');
  while ((await nodes()).find(({ id }) => id === node.id).alive);
  return { value: performance.now() - startMs };
}

await cluster.addNode({ cpus: 2, objectStoreMemory: '400MB' });
await init({ address: cluster.address, objectStoreMemory: '400MB' });
const pinged = Pinged.remote();
for (let count = 0; count < 20; count++) await batchOf(noop)();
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
