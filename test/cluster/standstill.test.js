// Work that cannot start on a cluster, because all that it needs is held.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Cluster } from 'mobula/testing';
import { until } from '../support/until.js';
import { SMALL, startDriver } from './support/cluster.js';

const NODE = { ...SMALL, cpus: 1, resources: { licence: 1 } };

describe('a cluster at a standstill', () => {
  const runs = {};

  // Each takes seconds to be noticed, so all wait at once, each on a cluster of its own.
  before(() =>
    Promise.all(
      ['actor', 'parent', 'cycle', 'starting', 'paused', 'garbage'].map(async (program) => {
        const run = (runs[program] = { cluster: await Cluster.start(), stderr: '' });
        run.node = await run.cluster.addNode(NODE);
        run.driver = startDriver(run.cluster, 'stuck-driver.js', program, 'pipe');
        run.driver.stderr.on('data', (text) => (run.stderr += text));
        run.exited = once(run.driver, 'close');
      }),
    ),
  );

  after(async () => {
    for (const { driver, exited, cluster } of Object.values(runs)) {
      driver?.kill('SIGKILL');
      await exited;
      await cluster.stop();
    }
  });

  const warningOf = (run) => until(() => /Possible deadlock[^]*`mobula node`/.exec(run.stderr)?.[0]);

  it('names the actor that holds the CPU, and goes on when a node joins', async () => {
    const warning = await warningOf(runs.actor);
    for (const what of ['a call of where', 'a placement group'])
      assert.match(warning, RegExp(`${what} waits on node ${runs.actor.node.id} for 1 CPU.* actor Counter`));
    await runs.actor.cluster.addNode(NODE);
    assert.deepEqual(await runs.actor.exited, [0, null]);
    assert.equal(runs.actor.stderr.match(/Possible deadlock/g).length, 1);
  });

  it('names the parent that holds what its child needs', async () => {
    assert.match(await warningOf(runs.parent), /a call of where waits .*licence.* held by task whereChild/);
  });

  it('names an actor that awaits itself', async () => {
    assert.match(await warningOf(runs.cycle), /add waits .* the earlier calls of the actor Counter/);
  });

  it('names an actor that holds what its own start needs', async () => {
    assert.match(await warningOf(runs.starting), /a call of where waits .*licence.* held by actor Starter/);
  });

  it('says nothing while the driver only waits for a timer', async () => {
    assert.deepEqual(await runs.paused.exited, [0, null]);
    assert.equal(runs.paused.stderr, '');
  });

  it('frees an actor whose last handle is garbage on another node', async () => {
    assert.deepEqual(await runs.garbage.exited, [0, null]);
    assert.equal(runs.garbage.stderr, '');
  });
});
