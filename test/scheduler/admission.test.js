// What gets in and what is refused: exact amounts, GPUs, placement groups and memory pressure.

import assert from 'node:assert/strict';
import { times } from '../support/lists.js';
import { Shell } from './shell.js';

const MB = 2 ** 20;
const started = (calls) => calls.map(({ startedAtMs }) => startedAtMs !== undefined);
const waitingFor = (shell, { demand }) => shell.scheduler.obstacle({ demand: demand.id }).waitingFor;

describe('admission', () => {
  for (const name of ['memory', 'objectStoreMemory']) {
    it(`fits two 100 MB actors in 200 MB of ${name}, and a third when one is killed`, () => {
      const shell = new Shell({ cpus: 1, [name]: 200 * MB });
      const actors = times(3, () => shell.actor({ [name]: 100 * MB }));
      shell.run(5000);
      assert.deepEqual(started(actors), [true, true, false]);
      assert.equal(waitingFor(shell, actors[2]), `100 MB of ${name} (0 B free of 200 MB)`);
      shell.exit(shell.workerOf(actors[0]), 'killed');
      shell.run(100);
      assert.deepEqual(started(actors), [true, true, true]);
    });
  }

  it('adds fractions exactly', () => {
    const shell = new Shell({ cpus: 0.3, licence: 1 });
    const actors = times(3, () => shell.actor({ cpus: 0.1, licence: 0.1 }));
    shell.run(1000);
    actors.push(shell.actor({ cpus: 0.0001 }));
    shell.run(1000);
    assert.deepEqual(started(actors), [true, true, true, false]);
    assert.deepEqual(shell.scheduler.available([]), { cpus: 0, licence: 0.7 });
  });

  it('counts the lease of an idle worker as available', () => {
    const shell = new Shell({ cpus: 2 });
    shell.submit(shell.demand({ cpus: 1 }), 1);
    shell.run(100);
    const [{ worker }] = shell.instructions('grant');
    assert.deepEqual(
      [shell.scheduler.available([]), shell.scheduler.available([worker])],
      [{ cpus: 1 }, { cpus: 2 }],
    );
  });

  for (const [resources, words] of [
    [{ cpus: 3 }, /asked for 3 CPUs, but this node has 2 CPUs in total.*raise cpus in init/],
    [{ memory: 200 * MB + 1 }, /200 MB of memory \(209715201 bytes\)/],
    [{ gpus: 0.5 }, /asked for 0.5 GPUs, but this node has 0 GPUs/],
    [{ licence: 1 }, /raise resources.licence in init/],
  ]) {
    it(`refuses ${JSON.stringify(resources)} at once, each time, and starts no worker for it`, () => {
      const shell = new Shell({ cpus: 2, memory: 200 * MB }, { spareKey: 'spare' });
      const demand = shell.demand(resources);
      for (let round = 0; round < 2; round++) {
        const call = shell.submit(demand, 1);
        shell.run(0);
        assert.equal(call.outcome, 'infeasible');
      }
      assert.match(shell.instructions('refuse')[0].message, words);
      assert.equal(shell.scheduler.infeasible(resources), shell.instructions('refuse')[0].message);
      assert.equal(shell.workers.size, 1);
    });
  }

  it('starts nothing beside a running call while memory is short, but never stands still', () => {
    const shell = new Shell({ cpus: 4 });
    shell.apply({ type: 'pressure', high: true });
    const calls = times(3, () => shell.submit(shell.demand({ cpus: 1 }), 500));
    shell.run(400);
    assert.deepEqual(started(calls), [true, false, false]);
    assert.equal(waitingFor(shell, calls[1]), 'the machine to have memory to spare');
    shell.run(400);
    assert.deepEqual(started(calls), [true, true, false]);
    shell.apply({ type: 'pressure', high: false });
    shell.run(100);
    assert.deepEqual(started(calls), [true, true, true]);
  });
});

describe('GPUs', () => {
  const devicesOf = (shell, calls) => calls.map((call) => shell.workerOf(call)?.gpuIds.join());

  it('runs two of three 0.6-GPU actors on 2 GPUs', () => {
    const shell = new Shell({ cpus: 2, gpus: 2 });
    const actors = times(3, () => shell.actor({ gpus: 0.6 }));
    shell.run(1000);
    assert.deepEqual(devicesOf(shell, actors), ['gpu0', 'gpu1', undefined]);
    assert.equal(waitingFor(shell, actors[2]), '0.6 GPUs (0.8 free of 2, but not on one device)');
  });

  it('packs fractions together, so that whole devices stay whole', () => {
    const shell = new Shell({ cpus: 2, gpus: 3 });
    const actors = [0.5, 0.25, 0.25, 2].map((gpus) => shell.actor({ gpus }));
    shell.run(1000);
    assert.deepEqual(devicesOf(shell, actors), ['gpu0', 'gpu0', 'gpu0', 'gpu1,gpu2']);
  });

  it('refuses a group whose fractions cannot be packed', () => {
    const shell = new Shell({ cpus: 2, gpus: 2 });
    shell.addGroup(times(3, () => ({ gpus: 0.6 })));
    shell.run(0);
    assert.match(shell.instructions('groupRefused')[0].message, /cannot span devices/);
  });
});

describe('placement groups', () => {
  it('holds nothing until all bundles fit', () => {
    const shell = new Shell({ cpus: 4 });
    const groups = times(2, () => shell.addGroup([{ cpus: 1 }, { cpus: 2 }]));
    const placed = shell.submit(shell.demand({ cpus: 1 }, { placement: { group: groups[1].id } }), 1);
    shell.run(1000);
    assert.deepEqual([groups[0].state, groups[1].state], ['ready', 'waiting']);
    assert.deepEqual(shell.scheduler.available([]), { cpus: 1 });
    assert.equal(waitingFor(shell, placed), 'its placement group to be ready');
    shell.removeGroup(groups[0]);
    shell.run(100);
    assert.equal(placed.outcome, 'done');
  });

  it('says when groups hold what a call lacks', () => {
    const shell = new Shell({ cpus: 2 });
    shell.addGroup([{ cpus: 2 }]);
    const call = shell.submit(shell.demand({ cpus: 1 }), 1);
    shell.run(100);
    assert.equal(waitingFor(shell, call), '1 CPU (0 free of 2; placement groups hold 2)');
  });

  it('keeps a call to the bundle that it names, and refuses one that no bundle holds', () => {
    const shell = new Shell({ cpus: 4 });
    const group = shell.addGroup([{ cpus: 1 }, { cpus: 2 }]).id;
    const place = (cpus, bundle) => shell.actor({ cpus }, { placement: { group, bundle } });
    const actors = [place(1, 0), place(1, 0), place(2)];
    const refused = [place(2, 0), place(3), place(1, 2)];
    shell.run(1000);
    assert.deepEqual(started(actors), [true, false, true]);
    for (const { outcome } of refused) assert.equal(outcome, 'infeasible');
  });

  it('gives a removed group back only when its workers are gone', () => {
    const shell = new Shell({ cpus: 1 });
    const group = shell.addGroup([{ cpus: 1 }]);
    const actors = times(2, () => shell.actor({ cpus: 1 }, { placement: { group: group.id } }));
    shell.run(1000);
    shell.removeGroup(group);
    shell.run(1);
    assert.deepEqual(shell.scheduler.available([]), { cpus: 0 });
    shell.run(10);
    assert.deepEqual(shell.scheduler.available([]), { cpus: 1 });
    assert.deepEqual([actors[0].outcome, actors[1].outcome], ['evicted', 'groupRemoved']);
  });
});
