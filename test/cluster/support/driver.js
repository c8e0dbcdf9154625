// A second driver, which holds things on the cluster until it is killed.
import { init, put, ready, wait } from 'mobula';
import { Counter, fill, gated } from './work.js';

await init({ objectStoreMemory: '32MB' });
const held = [
  Counter.options({ name: 'kept', detached: true }).remote(40),
  Counter.options({ name: 'mortal' }).remote(),
];
await Promise.all(held.map(ready));
await held[0].keep.run([await put(new Float64Array(100_000))]);
held.push(fill.remote(1_000_000, 1));
await wait(held.slice(-1));
await gated.run(process.argv[2]);
console.log(held.length);
