// Runs the CartPole trainable with the config in its first argument, on a small store, and prints what it throws.
import { init } from 'mobula';
import * as tune from 'mobula/tune';
import { policyGradient } from '../../examples/cartpole/trainable.js';

const [config, storagePath] = process.argv.slice(2);

await init({ cpus: 4, memory: '100MB', objectStoreMemory: '100MB' });
await tune
  .run(policyGradient, {
    space: JSON.parse(config),
    stop: { timesteps_total: 1 },
    storagePath,
    verbose: false,
  })
  .catch((error) => console.log(String(error)));
