// `npm run mnist:pbt`: trains a population, in which the worst restart as mutated copies of the best.
import * as tune from 'mobula/tune';
import { runJob } from './job.js';

const mutations = { learningRate: tune.logUniform(0.001, 0.1), dropout: tune.uniform(0, 0.3) };

await runJob({
  name: 'mnist-pbt',
  trials: 8,
  iterations: 18,
  // The width is never mutated, because a copy has to fit the weights that it inherits.
  space: { ...mutations, hiddenUnits: 64 },
  scheduler: () => tune.pbt({ interval: 2, mutations, factors: [0.6, 1.2], synchronous: true }),
});
