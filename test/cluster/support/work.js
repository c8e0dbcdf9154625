// The tasks and actors that the cluster tests run.
import { actor, get, put, runtimeContext, task } from 'mobula';
import { pass } from '../../support/gate.js';

const here = () => runtimeContext().nodeId;

export const echo = task((value) => value);
export const where = task(() => here());
export const whereChild = task((options) => where.options(options).run());
export const fill = task((length, value) => new Float64Array(length).fill(value));
export const fillOn = task((nodeId, length) => [fill.options({ placement: { nodeId } }).remote(length, 1)]);
export const plusOne = task((numbers) => numbers.map((number) => number + 1));
export const sum = task((numbers) => ({ sum: numbers.reduce((a, b) => a + b, 0), node: here() }));
export const sumInside = task(async ([ref]) => (await get(ref)).reduce((a, b) => a + b, 0));
export const putInside = task(async (length) => [await put(new Float64Array(length).fill(1))]);
export const bump = task((counter) => counter.add.run(1));
export const fail = task((message) => {
  throw Object.assign(new RangeError(message), { detail: { code: 7 } });
});
export const fibonacci = task(async (n) => {
  if (n < 2) return n;
  const [a, b] = await Promise.all([fibonacci.run(n - 1), fibonacci.run(n - 2)]);
  return a + b;
});
export const count = task(function* (length, itemLength = 1) {
  for (let item = 0; item < length; item++) yield new Float64Array(itemLength).fill(item);
});

async function passGate(gate) {
  const { attempt, signal } = runtimeContext();
  await pass(gate, signal);
  return { node: here(), attempt };
}

export const gated = task((gate) => passGate(gate));

export const Starter = actor(
  class Starter {
    constructor(options) {
      this.options = options;
    }
    async setup() {
      await where.options(this.options).run();
    }
  },
);

export const Counter = actor(
  class Counter {
    constructor(total = 0) {
      if (total < 0) throw new RangeError('negative');
      this.total = total;
    }
    add(amount) {
      return (this.total += amount);
    }
    addTo(counter) {
      return counter.add.run(this.total);
    }
    where() {
      return here();
    }
    whereChild() {
      return where.run();
    }
    keep(refs) {
      this.kept = refs;
    }
    async readKept() {
      return (await get(this.kept[0])).length;
    }
    gated(gate) {
      return passGate(gate);
    }
    crash() {
      process.exit(1);
    }
  },
);
