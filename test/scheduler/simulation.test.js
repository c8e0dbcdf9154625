// Random programs and faults against the scheduler. Replay one with `SEED=123 npx mocha` on this file.

import assert from 'node:assert/strict';
import { Random } from '#src/tune/random.js';
import { times } from '../support/lists.js';
import { Shell } from './shell.js';

const SEEDS = Number(process.env.SEEDS ?? 1000);
const BUSY_MS = 400;

/** In some programs callers hold what their callees need, and so may deadlock; some have more classes than a plan sees. */
class Program {
  crashes = 0;
  #demands = new Map();
  /** Calls that the scheduler has said can never start, since the last fault. */
  #doomed = new Set();

  constructor(random, shell) {
    this.random = random;
    this.shell = shell;
    this.isWide = random.int(10) === 0;
    const holds = () =>
      random.int(3) === 0 ? this.#anyResources() : { cpus: random.pick([0, 0.5, 1, 1, 2]) };
    this.leaves = times(this.isWide ? 40 : 3, () => this.#shape(this.#anyResources()));
    this.callers = times(2, () => this.#shape(holds()));
    shell.afterPlan = () => this.#watchDeadlocks();
  }

  /** Lets a deadlock stand for a while before it is broken, to see that it is one. */
  #watchDeadlocks() {
    const { shell } = this;
    for (const call of this.#doomed) assert.ok(!shell.workerOf(call), 'a false deadlock');
    const deadlock = this.#doomed.size === 0 && shell.deadlock();
    if (!deadlock) return;
    const doomed = (this.#doomed = new Set(shell.victimsOf(deadlock)));
    assert.ok(doomed.size > 0, 'a deadlock names calls to fail');
    shell.after(1500, () => {
      for (const call of doomed) shell.cancel(call, 'deadlock');
      doomed.clear();
    });
  }

  #anyResources() {
    const { random } = this;
    const extra = random.pick([
      {},
      {},
      { memory: 300 },
      { memory: 700 },
      { gpus: 0.6 },
      { gpus: 0.3 },
      { gpus: 2 },
    ]);
    return { cpus: random.pick([0, 0.01, 0.33, 1, 1, 1, 2, this.shell.total.cpus]), ...extra };
  }

  #shape(resources) {
    const { random } = this;
    const workerKey = random.pick(['key', 'key', 'other']);
    return {
      resources,
      workerKey,
      priority: random.pick([0, 0, 0, 1, -1]),
      hasConsumers: random.int(4) === 0,
    };
  }

  #demand({ resources, ...shape }, depth, placement, isCaller) {
    const held = isCaller && depth === 0 && !placement ? { ...resources, licence: 1 } : resources;
    const options = { ...shape, depth, placement };
    if (this.random.int(8) === 0) return this.shell.demand(held, { ...options, kind: 'actor' });
    const key = JSON.stringify([held, options]);
    if (!this.#demands.has(key)) this.#demands.set(key, this.shell.demand(held, options));
    return this.#demands.get(key);
  }

  call(depth, placement) {
    const { random, shell } = this;
    const duration = () => random.pick([1, 1, 5, 20, 80]);
    const isCaller = depth < 3 && random.int(3 + depth) === 0;
    const demand = this.#demand(
      random.pick(isCaller ? this.callers : this.leaves),
      depth,
      placement,
      isCaller,
    );
    const children = () => times(1 + random.int(3), () => this.call(depth + 1, placement));
    return shell.submit(demand, function* () {
      for (let rounds = isCaller ? 1 + random.int(2) : 0; rounds > 0; rounds--) {
        yield duration();
        yield children();
      }
      yield duration();
    });
  }

  /** A group that is removed when its calls are done, or sooner. */
  group() {
    const { random, shell } = this;
    const group = shell.addGroup(times(1 + random.int(2), () => this.#anyResources()));
    const calls = times(1 + random.int(3), () =>
      this.call(0, { group: group.id, bundle: random.pick([0, undefined]) }),
    );
    const remove = () => {
      if (group.state === 'removed') return;
      this.#doomed.clear();
      shell.removeGroup(group);
    };
    for (const call of calls) call.watchers.push(() => calls.every(({ outcome }) => outcome) && remove());
    if (random.int(2) === 0) shell.after(random.int(BUSY_MS), remove);
  }

  fault() {
    const { random, shell } = this;
    this.#doomed.clear();
    const kind = random.int(5);
    if (kind < 2 && shell.workers.size > 0) {
      this.crashes++;
      shell.exit(random.pick([...shell.workers.values()]));
    } else if (kind < 4) shell.calls.filter(() => random.int(4) === 0).forEach((call) => shell.cancel(call));
    else {
      shell.apply({ type: 'pressure', high: true });
      shell.after(random.int(BUSY_MS), () => shell.apply({ type: 'pressure', high: false }));
    }
  }
}

function simulate(seed) {
  const random = Random.from(seed);
  const total = { cpus: random.pick([1, 2, 2, 4]), gpus: random.pick([0, 2, 2]), memory: 1000, licence: 3 };
  const shell = new Shell(total);
  const failureRate = random.pick([0, 0, 0.1, 0.6]);
  shell.start = () => ({ ms: 5 + random.int(60), fails: random.float() < failureRate });
  const program = new Program(random, shell);
  const sometime = (most, action) =>
    times(random.int(most + 1), () => shell.after(random.int(BUSY_MS), action));
  sometime(program.isWide ? 60 : 14, () => program.call(0));
  sometime(2, () => program.group());
  sometime(4, () => program.fault());
  shell.run(600_000);

  assert.equal(shell.calls.filter(({ outcome }) => !outcome).length, 0, 'calls that never ended');
  assert.ok(shell.isQuiet, 'an idle scheduler asks for no wake-up');
  assert.deepEqual(shell.scheduler.available([]), total);
  const mayLackSpare = failureRate > 0 || program.crashes >= 3;
  assert.ok(mayLackSpare ? shell.workers.size <= 1 : shell.workers.size === 1, 'only the spare is left');
  for (const id of shell.demands.keys()) shell.apply({ type: 'demandRemoved', demand: id });
  shell.run(1);
  const { demands, groups, queue, ledger } = shell.scheduler;
  assert.equal(
    demands.size + groups.size + queue.lines.size + queue.aisles.size + ledger.openGroups.size,
    0,
    'records left behind',
  );
  return shell;
}

describe('the scheduler under simulation', () => {
  if (process.env.SEED)
    return it(`passes seed ${process.env.SEED}`, () => void simulate(Number(process.env.SEED)));

  it(`ends all work and gets all resources back, for ${SEEDS} seeds`, function () {
    this.timeout(SEEDS * 200);
    const seen = new Set();
    for (let seed = 0; seed < SEEDS; seed++) {
      try {
        const { log, calls } = simulate(seed);
        for (const { type, when, cause } of log) seen.add(when ?? cause ?? type);
        if (calls.some(({ outcome }) => outcome === 'deadlock')) seen.add('deadlock');
      } catch (cause) {
        throw new Error(`Replay with SEED=${seed}: ${cause.message}`, { cause });
      }
    }
    const everything =
      'deadlock evict grant groupReady groupRefused groupRemoved idle infeasible next spawn startFailed stop';
    assert.equal([...seen].sort().join(' '), everything);
  });

  it('gives the same instructions for the same seed', () => {
    assert.deepEqual(simulate(7).log, simulate(7).log);
  });
});
