// The benchmark's tasks and actors.
import { actor, task } from 'mobula';
import * as functions from './functions.js';

export const noop = task(functions.noop);
export const limitedNoop = task(functions.noop, { memory: '100MB' });
export const echo = task(functions.echo);
export const increment = task(functions.increment);
export const makeArray = task(functions.makeArray);
export const touchPages = task(functions.touchPages);
export const compute = task(functions.compute);

export const fanOut = task(async (children) => {
  await Promise.all(Array.from({ length: children }, () => noop.run()));
});

export const countTo = task(function* (count) {
  for (let item = 0; item < count; item++) yield item;
});

export const Pinger = actor(
  class Pinger {
    ping() {}

    async pingOther(other, count) {
      for (let call = 0; call < count; call++) await other.ping.run();
    }
  },
);
