// Starts a runtime for tests, and checks that they leave no object, resource, process or descriptor behind.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import * as mobula from 'mobula';
import { Cluster } from 'mobula/testing';
import { openFiles, processTree } from '../../bench/support/process-tree.js';

/** Set MOBULA_TEST_CLUSTER=1 to run these runtimes as clusters of two nodes. */
const ON_CLUSTER = process.env.MOBULA_TEST_CLUSTER === '1';
const DEFAULTS = { cpus: 2, memory: '4GB', objectStoreMemory: '256MB' };
const LEAK_DEADLINE_MS = 5000;

/** Whatever a test has dropped must be freed by collection alone. */
async function assertNothingHeld() {
  const empty = {
    usedBytes: 0,
    objectCount: 0,
    spilledBytes: 0,
    tasks: [],
    actors: [],
    available: await mobula.clusterResources(),
  };
  const look = async () => {
    await mobula.collectGarbage();
    const stores = ON_CLUSTER
      ? (await mobula.nodes()).map(({ store }) => store)
      : [await mobula.storeStats()];
    const [usedBytes, objectCount, spilledBytes] = ['usedBytes', 'objectCount', 'spilledBytes'].map((field) =>
      stores.reduce((sum, store) => sum + store[field], 0),
    );
    const [tasks, actors, available] = await Promise.all([
      mobula.listTasks(),
      mobula.listActors(),
      mobula.availableResources(),
    ]);
    return { usedBytes, objectCount, spilledBytes, tasks, actors, available };
  };
  // A call that the test did not await may still be ending.
  let found = await look();
  for (
    const endMs = Date.now() + LEAK_DEADLINE_MS;
    JSON.stringify(found) !== JSON.stringify(empty) && Date.now() < endMs;
  ) {
    found = await look();
  }
  assert.deepEqual({ ...found, objects: await mobula.listObjects({ limit: 5 }) }, { ...empty, objects: [] });
}

/** The driver's node offers nothing, so that every call crosses to the second. */
async function startOnCluster({ execArgv, ...options }) {
  const cluster = await Cluster.start();
  const node = await cluster.addNode({ ...options, drainTimeoutMs: 0 });
  const { objectStoreMemory, spill } = options;
  await mobula.init({
    address: cluster.address,
    infeasibleTimeoutMs: 0,
    memory: 0,
    objectStoreMemory,
    spill,
    execArgv,
  });
  return { stop: () => cluster.removeNode(node, { graceful: true }).finally(() => cluster.stop()) };
}

async function start(options) {
  const earlier = new Set(processTree());
  const cluster = ON_CLUSTER ? await startOnCluster({ ...DEFAULTS, ...options }) : undefined;
  if (!cluster) await mobula.init({ ...DEFAULTS, ...options });
  return async () => {
    const own = processTree().filter((pid) => !earlier.has(pid));
    await mobula.shutdown();
    await cluster?.stop();
    const living = new Set(readdirSync('/proc').map(Number));
    assert.deepEqual(
      own.filter((pid) => living.has(pid)),
      [],
      'processes outlived the shutdown',
    );
    assert.deepEqual(openFiles(process.pid, /^\/memfd:mobula/), [], 'the segment is still open');
  };
}

/** One runtime for all tests of the enclosing `describe`, with a leak check after each. */
export function useRuntime(options) {
  let stop;
  before(async () => (stop = await start(options)));
  afterEach(async function () {
    if (this.currentTest.state === 'passed') return assertNothingHeld();
    // What a failed test left must not fail the next.
    await stop();
    stop = await start(options);
  });
  after(() => stop?.());
}

/** A runtime of its own for one test. */
export async function withRuntime(options, test) {
  const stop = await start(options);
  try {
    await test();
    await assertNothingHeld();
  } finally {
    await stop();
  }
}
