// Fills the store with two objects and blocks. At the first input it drops one, and it runs until the input ends.
import { once } from 'node:events';
import { readSync } from 'node:fs';
import { init, put } from 'mobula';

await init({ cpus: 1, objectStoreMemory: '1MB' });
globalThis.kept = [];
while (globalThis.kept.length < 2) globalThis.kept.push(await put(new Uint8Array(2 ** 19 - 4096)));
console.log('ready');
readSync(0, Buffer.alloc(64));
globalThis.kept.pop();
await once(process.stdin.resume(), 'end');
