// A second driver, which awaits nothing that it starts.
import { init } from 'mobula';
import { Counter, gated } from './work.js';

await init({ objectStoreMemory: '32MB' });
Counter.options({ name: 'left', detached: true }).remote(7);
gated.remote(process.argv[2]);
