// A program with two leaks and a stuck task, which runs until its standard input ends. Tests find lines by their marks.
import { once } from 'node:events';
import { actor, get, init, put, ready, task } from 'mobula';

const resize = task((n) => n, { cpus: 0.5 });
const train = task(() => 0, { memory: '600MB' });
const evaluate = task((weights) => weights);
const crash = task(() => process.kill(process.pid, 'SIGKILL'), { maxRetries: 0 });
const Model = actor(
  class Model {
    hang() {
      console.log('ready');
      return new Promise(() => setInterval(() => {}, 1000));
    }
  },
  { memory: '700MB', name: '<img src=x>\u001b[31m' },
);

await init({ cpus: 2, memory: '1GB', objectStoreMemory: '100MB' });
await get(
  [1, 2, 3].map((n) => resize.remote(n)),
  { copy: true },
);
await crash.run().catch(() => {});

const kept = [];
for (let i = 0; i < 5; i++) kept.push(await put(new Uint8Array(8 * 2 ** 20))); // large leak
kept.push(await get(kept[0]), await get(kept[0]));
for (let i = 0; i < 20_000; i++) kept.push(await put(`small ${i}`.padEnd(200))); // small leak

const model = Model.remote(); // hog
await ready(model);
for (let i = 0; i < 5000; i++) kept.push(train.remote()); // stuck
kept.push(evaluate.remote(kept.at(-1)));
kept.push(model.hang.remote()); // hangs

await once(process.stdin.resume(), 'end');
process.exit(Number(kept.length === 0));
