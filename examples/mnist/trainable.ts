// One trial: trains a classifier on the shared digits, and reports its validation accuracy with a checkpoint.
import { randomLcg } from 'd3-random';
import { get, type ObjectRef } from 'mobula';
import * as tune from 'mobula/tune';
import type { TuningData } from './digits.js';
import { initialWeights, Network, type TrainingSettings, type Weights } from './network.js';

const DIGITS_PER_ITERATION = 10_000;

export interface MnistConfig extends TrainingSettings {
  data: ObjectRef<TuningData>;
  hiddenUnits: number;
}

export interface MnistState {
  steps: number;
  weights: Weights;
}

export const classifier = tune.trainable(async (config: MnistConfig, ctx: tune.Context<MnistState>) => {
  // The arrays are views of the store: no trial has a copy, and none is charged for them.
  const { training, validation } = await get(config.data);
  const state = (await ctx.checkpoint?.load()) ?? {
    steps: 0,
    weights: initialWeights(config.hiddenUnits, randomLcg(0)),
  };
  const network = new Network(state.weights);

  // To stop or pause the trial, report() throws.
  while (true) {
    const loss = network.train(training, DIGITS_PER_ITERATION, config, randomLcg(++state.steps));
    await ctx.report({ accuracy: network.accuracy(validation), loss }, { checkpoint: state });
  }
});
