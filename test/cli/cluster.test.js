// The commands that look at a cluster.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { cancel, init, nodes, put, shutdown } from 'mobula';
import { Cluster } from 'mobula/testing';
import { until } from '../support/until.js';
import { CLI, mobula, mobulaJson } from './support/command.js';
import { idle } from './support/tasks.js';

describe('the mobula command in a cluster', () => {
  let cluster;
  let node;
  before(async () => {
    cluster = await Cluster.start();
    const options = ['--cpus', '1', '--object-store-memory', '32 mb', '--resources', 'licence=2, disk=1'];
    node = spawn(process.execPath, [CLI, 'node', '--address', cluster.address, ...options], {
      stdio: 'ignore',
    });
    await init({ address: cluster.address, objectStoreMemory: '64MB' });
    await until(async () => (await nodes()).length === 2);
  });
  after(async () => {
    node.kill('SIGKILL');
    await shutdown();
    await cluster.stop();
  });

  it('shows every node but its own by --address, with what each holds', async () => {
    const ref = await put(new Uint8Array(2 ** 21));
    const report = await mobulaJson(['memory', '--address', cluster.address]);
    const sizes = report.nodes.map(({ store, lines }) => [store.capacityBytes / 2 ** 20, lines.length]);
    assert.deepEqual(sizes.sort(), [
      [32, 0],
      [64, 1],
    ]);
    ref.release();
  });

  it('shows the whole cluster from one of its nodes, with the calls that no node can take', async () => {
    const ref = idle.options({ gpus: 1 }).remote();
    const { stdout } = await mobula(['status', '--pid', node.pid]);
    assert.match(stdout, /licence +0 +2\n/);
    assert.match(stdout, /1 call of idle at .*cluster.test.js:\d+\n +for .*GPU/);
    await cancel(ref);
  });
});
