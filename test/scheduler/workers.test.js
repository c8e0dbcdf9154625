// How many processes there are: starting, the spare, retirement, failed starts, and whom to end when memory is short.

import assert from 'node:assert/strict';
import { chooseVictims } from '#src/scheduler/index.js';
import { times } from '../support/lists.js';
import { Shell } from './shell.js';

const ONE = { cpus: 1 };

describe('worker processes', () => {
  it('keeps one spare, which a call gets at once', () => {
    const shell = new Shell({ cpus: 4 });
    shell.run(100_000);
    assert.deepEqual([shell.workers.size, shell.isQuiet], [1, true]);
    const call = shell.submit(shell.demand(ONE), 1000);
    shell.run(100);
    assert.deepEqual([call.startedAtMs, shell.workers.size], [100_000, 2]);
  });

  it('starts 50 actors a few at a time, in order', () => {
    const shell = new Shell({ cpus: 2 });
    const actors = times(50, () => shell.actor({}));
    shell.run(2000);
    assert.deepEqual(
      actors.map(({ startedAtMs }) => startedAtMs),
      times(50, (index) => 60 * (1 + Math.floor(index / 2))),
    );
  });

  it('reuses a worker for another class of its key, and for no other key', () => {
    const shell = new Shell(ONE);
    for (const workerKey of ['a', 'a', 'b']) {
      shell.submit(shell.demand(ONE, { workerKey }), 1);
      shell.run(200);
    }
    const [first, second, third] = shell.instructions('grant').map(({ worker }) => worker);
    assert.deepEqual([second === first, third === first], [true, false]);
  });

  it('retires surplus workers soon, and the rest later', () => {
    const shell = new Shell({ cpus: 2 });
    const demand = shell.demand({});
    times(8, () => shell.submit(demand, 500));
    const sizes = [1000, 3000, 40_000].map((ms) => (shell.run(ms), shell.workers.size));
    assert.deepEqual(sizes, [8 + 1, 2 + 1, 1]);
  });

  it('fails the calls of a key that cannot start, stops trying, and tries again for a later call', () => {
    const shell = new Shell(ONE);
    shell.start = (key) => ({ ms: 60, fails: key === 'broken' });
    const broken = shell.demand(ONE, { workerKey: 'broken' });
    const calls = [...times(20, () => shell.submit(broken, 1)), shell.submit(shell.demand(ONE), 1)];
    shell.run(60_000);
    assert.deepEqual(
      calls.map(({ outcome }) => outcome),
      [...times(20, () => 'startFailed'), 'done'],
    );
    assert.equal(shell.instructions('spawn').filter(({ workerKey }) => workerKey === 'broken').length, 3);
    shell.start = () => ({ ms: 60, fails: false });
    const later = shell.submit(broken, 1);
    shell.run(100);
    assert.equal(later.outcome, 'done');
  });

  it('does not hold the failed starts of the spare against a call that comes much later', () => {
    const shell = new Shell(ONE);
    shell.start = () => ({ ms: 60, fails: shell.nowMs < 1000 });
    shell.run(60_000);
    assert.equal(shell.instructions('spawn').length, 3);
    const call = shell.submit(shell.demand(ONE), 1);
    shell.run(100);
    assert.equal(call.outcome, 'done');
  });

  it('stops replacing a spare that keeps dying once it is ready, until there is work', () => {
    const shell = new Shell(ONE);
    for (let round = 0; round < 10; round++) {
      shell.run(100);
      for (const worker of shell.workers.values()) shell.exit(worker);
    }
    assert.equal(shell.instructions('spawn').length, 3);
    const call = shell.submit(shell.demand(ONE), 1);
    shell.run(200);
    assert.deepEqual([call.outcome, shell.workers.size], ['done', 2]);
  });
});

describe('the choice of victims', () => {
  it('ends all idle workers, then tasks before actors, retriable ones first, the newest first', () => {
    const rows = [
      ['actor', false, 9],
      ['task', true, 1],
      ['idle', false, 0],
      ['task', false, 8],
      ['task', true, 2],
      ['actor', true, 3],
      ['idle', false, 0],
    ];
    let left = rows.map(([state, retriable, startedAtMs], worker) => ({
      worker,
      state,
      retriable,
      startedAtMs,
      privateBytes: 1,
    }));
    for (const victims of [[2, 6], [4], [1], [3], [5], [0], []]) {
      assert.deepEqual(chooseVictims(left), victims);
      left = left.filter(({ worker }) => !victims.includes(worker));
    }
  });
});
