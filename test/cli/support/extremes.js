// Runs an experiment in ./mobula_results whose metrics are as wide, as narrow and as empty as numbers get.
import { init } from 'mobula';
import * as tune from 'mobula/tune';

const train = tune.trainable(async ({ x }, context) => {
  for (const step of [1, 2]) {
    await context.report({
      huge: step * 10 ** (x * 100),
      tiny: step * 10 ** (x * -100),
      signed: (x % 2 ? 1.7e308 : -1.7e308) / step,
      flat: 1e17,
      narrow: 1 + (x + step) * Number.EPSILON,
      zero: 0,
      diverged: step === 1 ? NaN : -1,
    });
  }
});

await init({ cpus: 1, objectStoreMemory: '64MB' });
await tune.run(train, { space: { x: tune.grid([0, 1, 2, 3]) }, verbose: false });
console.log('finished');
