// What must and must not compile in a program that uses `mobula/tune`.
import { put, type ObjectRef } from 'mobula';
import * as tune from 'mobula/tune';

const plain = tune.trainable(
  async (config: { lr: number; data: ObjectRef<number[]> }, ctx: tune.Context<{ epoch: number }>) => {
    const epoch: number | undefined = (await ctx.checkpoint?.load())?.epoch;
    await ctx.report({ loss: config.lr }, { checkpoint: { epoch: epoch ?? 0 } });
    // @ts-expect-error -- not this trainable's state
    await ctx.report({ loss: 1 }, { checkpoint: { step: 1 } });
  },
);

const data = await put([1]);
const results = await tune.run(plain, {
  space: { lr: tune.logUniform(1e-4, 1), data },
  resources: (config) => ({ cpus: config.lr }),
  stop: (trial, result) => trial.config.lr > result.training_iteration,
  callbacks: [tune.tensorBoard(), { onTrialResult: (trial) => trial.config.lr.toFixed() }],
  scheduler: tune.asha(),
});
export const lr: number = results.best().config.lr;
export const epoch: number | undefined = (await results.best().checkpoint?.load())?.epoch;
// @ts-expect-error -- lr is a number
await tune.run(plain, { space: { lr: tune.choice(['high']), data } });
// @ts-expect-error -- data is missing
await tune.run(plain, { space: { lr: 1 } });

const typedMetrics = tune.trainable(async (_config: object, ctx: tune.Context<unknown, { loss: number }>) => {
  await ctx.report({ loss: 1 });
  // @ts-expect-error -- misspelt
  await ctx.report({ lsos: 1 });
});
export const loss: number = (await tune.run(typedMetrics, { stop: tune.trialPlateau() })).best().lastResult
  .loss;

const stepper = tune.trainable(
  class {
    weights: number[] = [];
    setup(config: { depth: number }) {
      this.weights = Array(config.depth).fill(0);
    }
    step() {
      return { accuracy: 1 };
    }
    save() {
      return { weights: this.weights };
    }
    restore(state: { weights: number[] }) {
      this.weights = state.weights;
    }
  },
  { resources: (config) => ({ cpus: config.depth }) },
);
const controller = new tune.Controller(stepper, { callbacks: [tune.tensorBoard()] });
export const accuracy: number | undefined = controller.addTrial({ depth: 1 }).lastResult?.accuracy;
// @ts-expect-error -- depth is a number
controller.addTrial({ depth: 'deep' });

interface Settings {
  steps: number;
}
const yielder = tune.trainable(function* ({ steps }: Settings) {
  for (let step = 0; step < steps; step++) yield { step };
});
await tune.run(yielder, { space: { steps: tune.randInt(1, 5) }, callbacks: [tune.tensorBoard()] });
await tune.run(
  tune.trainable(({ x }) => Number(x)),
  { space: { x: tune.uniform(0, 1) } },
);

tune.dataParallel(async (_config, ctx) => (await ctx.allReduce(new Float32Array(1), 'mean'))[ctx.rank], {
  workers: 2,
});
// @ts-expect-error -- a bare function is no trainable
await tune.run(() => 1);
