// `npm run mnist`: tries many configs, while ASHA stops those that fall behind.
import * as tune from 'mobula/tune';
import { runJob } from './job.js';

await runJob({
  name: 'mnist',
  trials: 24,
  iterations: 27,
  space: {
    hiddenUnits: tune.choice([32, 64, 96]),
    learningRate: tune.logUniform(0.001, 0.1),
    dropout: tune.uniform(0, 0.3),
  },
  scheduler: (maxT) => tune.asha({ maxT, reductionFactor: 3 }),
});
