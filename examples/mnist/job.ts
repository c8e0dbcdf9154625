// What the two MNIST jobs share: their command line, the shared data, and the final test.
import { parseArgs } from 'node:util';
import { init, put, shutdown } from 'mobula';
import * as tune from 'mobula/tune';
import { loadTestDigits, loadTuningData } from './digits.js';
import { Network } from './network.js';
import { classifier, type MnistConfig } from './trainable.js';

interface Job {
  name: string;
  space: { [Key in Exclude<keyof MnistConfig, 'data'>]: number | tune.Domain<number> };
  scheduler: (iterations: number) => tune.Scheduler;
  /** The defaults of `--trials` and `--iterations`. */
  trials: number;
  iterations: number;
}

export async function runJob(job: Job): Promise<void> {
  const { values: flags } = parseArgs({
    options: { trials: { type: 'string' }, iterations: { type: 'string' }, storage: { type: 'string' } },
  });
  const iterations = Number(flags.iterations ?? job.iterations);

  await init();
  using data = await put(loadTuningData());
  const results = await tune.run(classifier, {
    name: `${job.name}_${new Date().toISOString().replaceAll(':', '-')}`,
    storagePath: flags.storage,
    space: { ...job.space, data },
    numSamples: Number(flags.trials ?? job.trials),
    seed: 1,
    metric: 'accuracy',
    mode: 'max',
    scheduler: job.scheduler(iterations),
    stop: { training_iteration: iterations },
    resources: { cpus: 1, memory: '100MB' },
    checkpoints: { keep: 1 },
  });

  const best = results.best();
  const { weights } = await best.checkpoint!.load();
  const { hiddenUnits, learningRate, dropout } = best.config;
  const percent = (share: unknown) => `${(100 * Number(share)).toFixed(2)}%`;
  console.log(`\nBest config: ${JSON.stringify({ hiddenUnits, learningRate, dropout })}`);
  console.log(`Validation accuracy: ${percent(best.lastResult?.accuracy)}`);
  console.log(
    `Test accuracy: ${percent(new Network(weights).accuracy(loadTestDigits()))} on 10,000 held-out digits`,
  );
  console.log(`Results: ${results.directory}`);
  console.log('Data: MNIST, by Yann LeCun, Corinna Cortes and Christopher J. C. Burges');
  await shutdown();
}
