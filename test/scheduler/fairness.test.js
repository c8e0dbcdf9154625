// Order, sharing, setting aside and lending, as a program would see them.

import assert from 'node:assert/strict';
import { times } from '../support/lists.js';
import { Shell } from './shell.js';

const allDone = (shell) =>
  assert.deepEqual([...new Set(shell.calls.map(({ outcome }) => outcome))], ['done']);
const doneBy = (shell, demand) => shell.calls.filter((call) => call.demand === demand && call.outcome).length;
const atMost = (value, limit) => assert.ok(value <= limit, `${value} is not at most ${limit}`);
const ONE = { cpus: 1 };

describe('the order of demands', () => {
  it('goes by priority, then depth, then consumers, then the longest wait', () => {
    const shell = new Shell(ONE);
    shell.submit(shell.demand(ONE), 200);
    shell.run(100);
    const calls = [{}, {}, { hasConsumers: true }, { depth: 1 }, { priority: 1 }].map((options) => {
      shell.run(1);
      return shell.submit(shell.demand(ONE, options), 5);
    });
    shell.run(500);
    const order = calls.toSorted((a, b) => a.startedAtMs - b.startedAtMs).map((call) => calls.indexOf(call));
    assert.deepEqual(order, [4, 3, 2, 0, 1]);
  });

  it('runs a higher priority before the next call of a lower one', () => {
    const shell = new Shell({ cpus: 2 });
    shell.stream(shell.demand(ONE), 7);
    shell.run(200);
    const urgent = shell.submit(shell.demand(ONE, { priority: 1 }), 1);
    shell.run(100);
    atMost(urgent.startedAtMs, 207);
    assert.ok(!shell.calls.some(({ startedAtMs }) => startedAtMs > 200 && startedAtMs < urgent.startedAtMs));
  });

  for (const [cpus, streams] of [
    [1, 2],
    [2, 3],
    [3, 2],
    [4, 2],
  ]) {
    it(`shares ${cpus} CPUs evenly between ${streams} endless backlogs`, () => {
      const shell = new Shell({ cpus });
      const demands = times(streams, () => shell.demand(ONE));
      for (const demand of demands) {
        shell.stream(demand, 5);
        shell.run(200);
      }
      const before = demands.map((demand) => doneBy(shell, demand));
      shell.log.length = 0;
      shell.run(3000);
      const fair = (3000 * cpus) / 5 / streams;
      demands.forEach((demand, index) =>
        atMost(Math.abs(doneBy(shell, demand) - before[index] - fair), fair / 10),
      );
      atMost(shell.instructions('grant').length, cpus % streams === 0 ? 0 : (3000 / 30) * cpus);
    });
  }

  it('takes an idle lease at once for another demand', () => {
    const shell = new Shell(ONE);
    shell.submit(shell.demand(ONE), 1);
    shell.run(65);
    const call = shell.submit(shell.demand(ONE), 1);
    shell.run(1);
    assert.equal(call.startedAtMs, 65);
  });

  it('does not starve the driver behind an endless stream of deeper calls', () => {
    const shell = new Shell({ cpus: 2 });
    shell.stream(shell.demand(ONE, { depth: 1 }), 5);
    shell.run(200);
    const calls = [shell.submit(shell.demand(ONE), 1), shell.submit(shell.demand({ cpus: 2 }), 1)];
    shell.run(5000);
    for (const call of calls) assert.equal(call.outcome, 'done');
  });

  it('gives a task its worker amid the start of 200 actors', () => {
    const shell = new Shell({ cpus: 2 });
    times(200, () => shell.submit(shell.demand({}, { kind: 'actor' }), 1e6));
    shell.run(100);
    const call = shell.submit(shell.demand(ONE), 1);
    shell.run(200);
    assert.equal(call.outcome, 'done');
  });
});

describe('setting resources aside', () => {
  /** Four CPUs that never fall free together. */
  function busyShell(durationMs) {
    const shell = new Shell({ cpus: 4 });
    const small = shell.demand(ONE);
    for (const scale of [1, 1.1, 1.3, 1.7]) shell.stream(small, Math.round(durationMs * scale), 4);
    shell.run(300);
    return shell;
  }

  it('starts a 4-CPU task amid an endless stream of 1-CPU tasks', () => {
    const shell = busyShell(20);
    const large = shell.submit(shell.demand({ cpus: 4 }), 1);
    shell.run(200);
    assert.equal(large.outcome, 'done');
  });

  it('does so when the small tasks take seconds', () => {
    const shell = busyShell(2000);
    const large = shell.submit(shell.demand({ cpus: 4 }), 1);
    shell.run(15_000);
    assert.equal(large.outcome, 'done');
  });

  it('does so for a placement group', () => {
    const shell = busyShell(20);
    const group = shell.addGroup([{ cpus: 3 }, ONE]);
    shell.run(200);
    assert.equal(group.state, 'ready');
  });

  it('sets nothing aside for a request that an actor or a group keeps out', () => {
    for (const hold of [(s) => s.submit(s.demand(ONE, { kind: 'actor' }), 1e6), (s) => s.addGroup([ONE])]) {
      const shell = new Shell({ cpus: 4 });
      hold(shell);
      shell.run(100);
      shell.submit(shell.demand({ cpus: 4 }, { priority: 1 }), 1);
      const small = shell.demand(ONE);
      shell.stream(small, 10);
      shell.run(2060);
      atMost(600, doneBy(shell, small));
    }
  });

  it('keeps the machine at work while one very long call is in the way', () => {
    const shell = new Shell({ cpus: 4 });
    shell.submit(shell.demand(ONE), 1e6);
    shell.run(100);
    shell.submit(shell.demand({ cpus: 4 }), 1);
    const small = shell.demand(ONE);
    shell.stream(small, 50);
    shell.run(14_000);
    atMost(0.45 * 3 * (14_000 / 50), doneBy(shell, small));
  });

  it('lets the children of a running call past', () => {
    const shell = new Shell({ cpus: 2, memory: 100 });
    const child = shell.demand({ cpus: 1, memory: 10 }, { depth: 1 });
    shell.submit(shell.demand({ cpus: 1, memory: 50 }), function* () {
      yield 300;
      yield [shell.submit(child, 1)];
    });
    shell.run(100);
    shell.submit(shell.demand({ cpus: 2, memory: 100 }, { priority: 1 }), 1);
    shell.run(350);
    allDone(shell);
  });
});

describe('lending', () => {
  for (const [cpus, childMs] of [
    [1, 1],
    [1, 20],
    [1, 150],
    [0, 20],
  ]) {
    it(`needs few workers for 100 parents of ${cpus} CPU with 10 children of ${childMs} ms on 2 CPUs`, () => {
      const shell = new Shell({ cpus: 2 });
      const [parents, children] = [shell.demand({ cpus }), shell.demand(ONE, { depth: 1 })];
      times(100, () =>
        shell.submit(parents, function* () {
          yield 1;
          yield times(10, (index) => shell.submit(children, childMs + (index % 3)));
          yield 1;
        }),
      );
      shell.run(600 * (childMs + 2));
      allDone(shell);
      atMost(shell.peakWorkers, cpus === 0 ? 12 : 6);
    });
  }

  for (const [which, cpus, shapeOf, most] of [
    ['outrank their children', 1, () => [{}, { priority: 1 }], 8],
    ['each have a priority of their own', 1, (n) => [{}, { priority: 1 + n }], 25],
    ['each ask for a different amount of memory and no CPU', 0, (n) => [{ memory: 1 + n }, {}], 25],
  ]) {
    it(`needs few workers for 100 parents that ${which}`, () => {
      const shell = new Shell({ cpus: 2, memory: 1e6 });
      const children = shell.demand(ONE, { depth: 1 });
      const classes = new Map();
      for (let n = 0; n < 100; n++) {
        const [resources, options] = shapeOf(n);
        const key = JSON.stringify([resources, options]);
        if (!classes.has(key)) classes.set(key, shell.demand({ cpus, ...resources }, options));
        shell.submit(classes.get(key), () => [times(10, () => shell.submit(children, 100))].values());
      }
      shell.run(55_000);
      allDone(shell);
      atMost(shell.peakWorkers, most);
    });
  }

  it('lets 40 tasks of different classes reach one barrier', () => {
    const shell = new Shell({ cpus: 2 });
    const barrier = shell.gate();
    let arrived = 0;
    times(40, (priority) =>
      shell.submit(shell.demand(ONE, { priority }), function* () {
        if (++arrived === 40) shell.settle(barrier);
        yield [barrier];
      }),
    );
    shell.run(10_000);
    allDone(shell);
  });

  it('finishes a recursion 10 deep with workers in proportion to the depth', () => {
    const shell = new Shell({ cpus: 2 });
    const levels = times(11, (depth) => shell.demand(ONE, { depth }));
    const descend = (depth) =>
      shell.submit(levels[depth], function* () {
        yield 1;
        if (depth < 10) yield times(depth % 3 === 0 ? 1 : 2, () => descend(depth + 1));
      });
    descend(0);
    shell.run(5000);
    allDone(shell);
    atMost(shell.peakWorkers, 2 * 11 + 2);
  });

  for (const [resources, size, rival] of [
    [ONE, 10, false],
    [ONE, 10, true],
    [{}, 30, false],
  ]) {
    it(`lets ${size} tasks reach one barrier on 2 CPUs${rival ? ' beside an endless stream' : ''}`, () => {
      const shell = new Shell({ cpus: 2 });
      const [demand, barrier] = [shell.demand(resources), shell.gate()];
      let arrived = 0;
      const calls = times(size, () =>
        shell.submit(demand, function* () {
          if (++arrived === size) shell.settle(barrier);
          yield [barrier];
        }),
      );
      if (rival) shell.stream(shell.demand(ONE), 5);
      shell.run(5000);
      for (const call of calls) assert.equal(call.outcome, 'done');
      const leases = [...shell.workers.values()].filter((worker) => worker.demand === demand);
      atMost(leases.length, resources.cpus ? 2 : 8);
    });
  }

  for (const kind of ['tasks', 'actor']) {
    it(`keeps the children's lease while a parent (${kind}) waits for them in a loop`, () => {
      const shell = new Shell(ONE);
      const child = shell.demand(ONE, { depth: 1 });
      shell.submit(shell.demand(ONE, { kind }), function* () {
        for (let round = 0; round < 300; round++) {
          yield [shell.submit(child, 2)];
          yield 1;
        }
      });
      shell.run(1100);
      allDone(shell);
      atMost(shell.instructions('grant').length, 10);
    });
  }

  it('takes CPUs back at once and recalls the surplus lease', () => {
    const shell = new Shell(ONE);
    const gate = shell.gate();
    const parent = shell.submit(shell.demand(ONE), function* () {
      yield [gate];
      yield 500;
    });
    const other = shell.demand(ONE);
    shell.run(100);
    shell.stream(other, 5);
    shell.run(200);
    shell.settle(gate);
    shell.run(20);
    const doneBefore = doneBy(shell, other);
    shell.run(480);
    assert.ok(doneBefore > 0);
    assert.deepEqual([parent.endedAtMs, doneBy(shell, other)], [800, doneBefore]);
  });

  it('lends inside a bundle, and not out of it', () => {
    const shell = new Shell(ONE);
    const placement = { group: shell.addGroup([ONE]).id };
    shell.submit(shell.demand(ONE, { placement }), () => [[shell.gate()]].values());
    shell.run(100);
    const outside = shell.submit(shell.demand(ONE, { depth: 1 }), 1);
    const inside = shell.submit(shell.demand(ONE, { depth: 1, placement }), 1);
    shell.run(500);
    assert.deepEqual([inside.outcome, outside.outcome], ['done', undefined]);
  });

  it('lends no memory, and names the holders of what the children lack', () => {
    const shell = new Shell({ cpus: 2, memory: 200 * 2 ** 20 });
    const resources = { cpus: 1, memory: 100 * 2 ** 20 };
    const [parents, children] = [shell.demand(resources), shell.demand(resources, { depth: 1 })];
    times(2, () => shell.submit(parents, () => [[shell.submit(children, 1)]].values()));
    shell.run(5000);
    const { holders, ...rest } = shell.scheduler.obstacle({ demand: children.id });
    assert.deepEqual(rest, { waitingFor: '100 MB of memory (0 B free of 200 MB)', sinceMs: 60 });
    assert.deepEqual(holders.sort(), [1, 2]);
  });

  it('caps the workers of tasks that ask for no CPU, and shares them between demands', () => {
    const shell = new Shell({ cpus: 2 });
    shell.stream(shell.demand({}), 50, 100);
    shell.run(1000);
    const call = shell.submit(shell.demand({ cpus: 0.01 }), 1);
    shell.run(100);
    assert.deepEqual([call.outcome, shell.peakWorkers], ['done', 8 + 1]);
  });
});
