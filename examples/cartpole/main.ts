// `npm run cartpole`: learns to balance the pole at three step sizes, and says how long each took.
import { parseArgs } from 'node:util';
import { clusterResources, init, shutdown } from 'mobula';
import * as tune from 'mobula/tune';
import { policyGradient } from './trainable.js';

const SOLVED_RETURN = 195;

const { values: flags } = parseArgs({
  options: {
    'step-size': { type: 'string', multiple: true, default: ['0.1', '0.3', '1'] },
    storage: { type: 'string' },
  },
});

await init();
const { cpus } = await clusterResources();
const results = await tune.run(policyGradient, {
  name: `cartpole_${new Date().toISOString().replaceAll(':', '-')}`,
  storagePath: flags.storage,
  space: {
    stepSize: tune.grid(flags['step-size'].map(Number)),
    numWorkers: cpus >= 2 ? 2 : 1,
    objectStoreMemory: '1MB',
    objectStoreMemoryPerWorker: '8MB',
  },
  metric: 'mean_return',
  mode: 'max',
  stop: { mean_return: SOLVED_RETURN, training_iteration: 500 },
  checkpoints: { keep: 1 },
});
await shutdown();

console.log();
for (const { config, lastResult } of results.trials) {
  const { mean_return: meanReturn, timesteps_total: timesteps } = lastResult!;
  console.log(`Step size ${config.stepSize}: mean return ${meanReturn} after ${timesteps} timesteps`);
}
if (Number(results.best().lastResult?.mean_return) < SOLVED_RETURN) {
  console.error(`No trial reached a mean return of ${SOLVED_RETURN}.`);
  process.exitCode = 1;
}
