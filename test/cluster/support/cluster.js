// Starts a cluster and a driver for tests, and checks that every store is empty afterwards.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { collectGarbage, init, listActors, listTasks, nodes, shutdown } from 'mobula';
import { Cluster } from 'mobula/testing';
import { until } from '../../support/until.js';

export const SMALL = { objectStoreMemory: '128MB', memory: '1GB' };
export const on = ({ id }) => ({ placement: { nodeId: id } });

/** Runs a script of this folder as another driver. */
export const startDriver = ({ address }, script, argument, stdio = 'inherit') =>
  spawn(process.execPath, [fileURLToPath(new URL(script, import.meta.url)), argument], {
    env: { ...process.env, MOBULA_ADDRESS: address },
    stdio,
  });

async function assertClusterEmpty() {
  let found;
  const isEmpty = async () => {
    await collectGarbage();
    const held = (await nodes()).filter(
      ({ alive, store, resources, available }) =>
        alive && (store?.usedBytes !== 0 || store.objectCount > 0 || available.cpus !== resources.cpus),
    );
    found = [...held, ...(await listTasks()), ...(await listActors())];
    return found.length === 0;
  };
  await until(isEmpty, 10_000).catch(() => assert.deepEqual(found, []));
}

async function start(rig, nodeOptions, driverOptions) {
  rig.cluster = await Cluster.start();
  rig.add = (options) => rig.cluster.addNode({ ...SMALL, cpus: 1, ...options });
  rig.nodes = await Promise.all(nodeOptions.map(rig.add));
  await init({ ...SMALL, address: rig.cluster.address, ...driverOptions });
}

async function stop(rig) {
  await shutdown();
  await rig.cluster?.stop();
}

/** One cluster for all tests of the enclosing `describe`. */
export function useCluster(nodeOptions, driverOptions) {
  const rig = {};
  before(() => start(rig, nodeOptions, driverOptions));
  afterEach(async function () {
    if (this.currentTest.state === 'passed') return assertClusterEmpty();
    await stop(rig);
    await start(rig, nodeOptions, driverOptions);
  });
  after(() => stop(rig));
  return rig;
}

/** A cluster of its own for one test. */
export async function withCluster(nodeOptions, driverOptions, test) {
  const rig = {};
  try {
    await start(rig, nodeOptions, driverOptions);
    await test(rig);
    await assertClusterEmpty();
  } finally {
    await stop(rig);
  }
}
