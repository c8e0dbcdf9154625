// A second driver, whose work cannot start in the way that its argument names.
import { setTimeout as delay } from 'node:timers/promises';
import { init, kill, placementGroup, ready } from 'mobula';
import { Counter, Starter, where, whereChild } from './work.js';

await init({ objectStoreMemory: '8MB' });
const programs = {
  async actor() {
    const holder = Counter.options({ cpus: 1 }).remote();
    await ready(holder);
    const group = placementGroup([{ cpus: 1 }]);
    await Promise.all([where.run(), group.ready().then(() => group.remove())]);
    await kill(holder);
  },
  parent: () => whereChild.options({ resources: { licence: 1 } }).run({ resources: { licence: 1 } }),
  async cycle() {
    const counter = Counter.remote();
    await counter.addTo.run(counter);
  },
  starting: () => ready(Starter.options({ resources: { licence: 1 } }).remote({ resources: { licence: 1 } })),
  async paused() {
    const holder = Counter.options({ cpus: 1 }).remote();
    await ready(holder);
    await Promise.all([where.run(), delay(6000).then(() => kill(holder))]);
  },
  async garbage() {
    await ready(Counter.options({ cpus: 1 }).remote());
    await where.run();
  },
};
await programs[process.argv[2]]();
