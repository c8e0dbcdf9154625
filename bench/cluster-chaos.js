// Runs checked work on a cluster while nodes are killed, frozen, drained and cut off, and the server restarts.
// It fails unless every result is right and every store ends empty. It runs in network namespaces that it makes itself.
// Usage: node bench/cluster-chaos.js [rounds of faults]
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { collectGarbage, init, kill, nodes, ready, shutdown } from 'mobula';
import { NatsServer } from '#src/testing/nats-server.js';
import { within } from '#src/common/timers.js';
import { until } from '../test/support/until.js';
import { Counter, jobsFor } from './cluster/chaos-work.js';
import { addHost, HUB, setUpHub } from './cluster/hosts.js';

if (!process.env.MOBULA_CHAOS_ISOLATED) {
  const env = { ...process.env, MOBULA_CHAOS_ISOLATED: '1' };
  const command = ['--map-root-user', '--net', process.execPath, ...process.argv.slice(1)];
  process.exit(spawnSync('unshare', command, { env, stdio: 'inherit' }).status ?? 1);
}

const ROUNDS = Number(process.argv[2] ?? 2);
const NODE_TIMEOUT_MS = 4000;
const PROGRESS_DEADLINE_MS = 60_000;
const FLAGS = ['--cpus', '1', '--object-store-memory', '64MB', '--node-timeout-ms', String(NODE_TIMEOUT_MS)];

setUpHub();
const server = await NatsServer.start({ listen: `${HUB}:4222` });
const hosts = await Promise.all([1, 2, 3].map(addHost));
const startOn = async (host) => (host.node = await host.startNode(server.address, FLAGS));
await Promise.all(hosts.map(startOn));
await init({ address: server.address, objectStoreMemory: '64MB', nodeTimeoutMs: NODE_TIMEOUT_MS });

const untilDead = ({ id }) =>
  until(async () => !(await nodes()).some((node) => node.id === id && node.alive));
const replace = (fault) => async (host) => {
  await fault(host, host.node);
  assert.notEqual(await within(PROGRESS_DEADLINE_MS, host.node.exited), undefined, 'the node did not end');
  await startOn(host);
};
const [steadyHost, ...victims] = hosts;
const faults = {
  'a node is killed': replace((_, node) => node.signal('SIGKILL')),
  'a node freezes until it is declared dead': replace(async (_, node) => {
    node.signal('SIGSTOP');
    await untilDead(node);
    node.signal('SIGCONT');
  }),
  'the server restarts': () => server.kill().then(() => server.revive()),
  'a link is cut until its node is declared dead': replace(async (host, node) => {
    host.setLink('down');
    await untilDead(node);
    host.setLink('up');
  }),
  'a link is cut for a moment': async () => {
    steadyHost.setLink('down');
    await delay(300);
    steadyHost.setLink('up');
  },
  'a node drains': replace((_, node) => node.signal('SIGTERM')),
  'the server restarts without its storage': () =>
    server.kill().then(() => server.revive({ loseStorage: true })),
};

const steady = Counter.options({ placement: { nodeId: steadyHost.node.id } }).remote();
const roaming = Counter.options({ maxRestarts: 100, maxRetries: 100 }).remote();
await Promise.all([steady, roaming].map(ready));
const finished = {};
let isOver = false;
const loops = Object.entries(jobsFor(steady, roaming)).map(async ([name, job]) => {
  for (finished[name] = 0; !isOver; finished[name]++) await job(finished[name]).then(() => delay(20));
});

/** Every kind of job must finish twice more. */
async function progress() {
  const before = { ...finished };
  const stuck = () => Object.keys(before).filter((name) => finished[name] < before[name] + 2);
  await until(() => stuck().length === 0, PROGRESS_DEADLINE_MS).catch(() => assert.fail(`stuck: ${stuck()}`));
}

async function injectFaults() {
  let turn = 0;
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, fault] of Object.entries(faults)) {
      await progress();
      console.log(`${(performance.now() / 1000).toFixed(1)} s: ${name}`);
      await fault(victims[turn++ % victims.length]);
    }
  }
  await progress();
  isOver = true;
}

try {
  await Promise.all([injectFaults(), ...loops]);
  await Promise.all([steady, roaming].map(kill));
  let used;
  const isEmpty = async () => {
    await collectGarbage();
    used = (await nodes()).filter(({ alive }) => alive).map(({ store }) => store?.usedBytes);
    return used.every((bytes) => bytes === 0);
  };
  await until(isEmpty).catch(() => {});
  assert.deepEqual(used, [0, 0, 0, 0], 'bytes in the stores of the driver and its three nodes');
  console.log('Every result was right, and every store is at 0 bytes. Jobs finished:', finished);
} finally {
  isOver = true;
  await shutdown();
  for (const host of hosts) host.node.signal('SIGKILL');
  for (const host of hosts) host.remove();
  await server.stop();
}
