// The work of the chaos run. Each job checks its own result.
import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import { actor, get, put, task } from 'mobula';

const LENGTH = 50_000;
const persistent = { maxRetries: 100 };

const square = task((n) => n * n, persistent);
const slowSquare = task((n) => delay(100, n * n), persistent);
const fill = task((value) => new Float64Array(LENGTH).fill(value), persistent);
const add = task((a, b) => a.map((value, index) => value + b[index]), persistent);
const total = task((numbers) => numbers.reduce((a, b) => a + b), persistent);
const sumOfSquares = task(async (n) => (await slowSquare.run(n)) + (await square.run(n + 1)), persistent);
const countTo = task(async function* (length) {
  for (let item = 0; item < length; item++) yield item;
}, persistent);

export const Counter = actor(
  class {
    count = 0;
    next() {
      return ++this.count;
    }
    echo(value) {
      return value;
    }
  },
);

/** `steady` is an actor whose node is never ended, and `roaming` one that restarts. */
export function jobsFor(steady, roaming) {
  let counted = 0;
  return {
    async batch(n) {
      const inputs = Array.from({ length: 100 }, (_, index) => n + index);
      assert.deepEqual(
        await get(inputs.map((input) => square.remote(input))),
        inputs.map((input) => input * input),
      );
    },
    async chain(n) {
      const [made, stored] = [fill.remote(n), await put(new Float64Array(LENGTH).fill(1))];
      const sum = add.remote(made, stored);
      await delay(300);
      assert.equal(await total.run(sum), LENGTH * (n + 1));
      assert.equal((await get(sum))[LENGTH - 1], n + 1);
      for (const ref of [made, stored, sum]) ref.release();
    },
    async nested(n) {
      assert.equal(await sumOfSquares.run(n), n * n + (n + 1) ** 2);
    },
    async stream() {
      let count = 0;
      for await (const ref of countTo.stream(20)) assert.equal(await get(ref), count++);
      assert.equal(count, 20);
    },
    async exactlyOnce() {
      const expected = Array.from({ length: 20 }, () => ++counted);
      assert.deepEqual(await get(expected.map(() => steady.next.remote())), expected);
    },
    async restarting(n) {
      assert.equal(await roaming.echo.run(n), n);
    },
  };
}
