// Policy gradient as a trial: rollout actors play, and the trial learns from what they send back.
import { randomLcg } from 'd3-random';
import { actor, put, type Size } from 'mobula';
import * as tune from 'mobula/tune';
import { OBSERVATION_SIZE } from './environment.js';
import { improve, play, type Batch } from './policy.js';

/** CartPole counts as solved at a mean return of 195 over this many episodes. */
const EPISODES_PER_ITERATION = 100;

const DEFAULTS = {
  stepSize: 0.5,
  numWorkers: 1,
  /** What the trial itself may keep in the store. */
  objectStoreMemory: '1MB' as Size,
  /** What each rollout actor may keep in the store. */
  objectStoreMemoryPerWorker: '8MB' as Size,
};

export type CartPoleConfig = Partial<typeof DEFAULTS>;

interface State {
  weights: Float64Array;
  timesteps: number;
}

const RolloutWorker = actor(
  class {
    rollOut(weights: Float64Array, episodes: number, seed: number): Batch {
      return play(weights, episodes, randomLcg(seed));
    }
  },
);

/** A bundle for the trial, which mostly waits, and one for each of its actors. */
function bundlesOf(config: CartPoleConfig): tune.Resources[] {
  const { numWorkers, objectStoreMemory, objectStoreMemoryPerWorker } = { ...DEFAULTS, ...config };
  if (!Number.isInteger(numWorkers) || numWorkers < 1) {
    throw new RangeError(`numWorkers must be a whole number, at least 1, but is ${numWorkers}.`);
  }
  const worker = { cpus: 1, objectStoreMemory: objectStoreMemoryPerWorker };
  return [{ cpus: 0, objectStoreMemory }, ...Array.from({ length: numWorkers }, () => worker)];
}

export const policyGradient = tune.trainable(
  async (config: CartPoleConfig, ctx: tune.Context<State>) => {
    const [, ...workerBundles] = bundlesOf(config);
    const workers = workerBundles.map((bundle) => RolloutWorker.options(bundle).remote());
    const episodesEach = Math.ceil(EPISODES_PER_ITERATION / workers.length);
    const state = (await ctx.checkpoint?.load()) ?? {
      weights: new Float64Array(OBSERVATION_SIZE),
      timesteps: 0,
    };

    // To stop or pause the trial, report() throws. Its actors end with it.
    while (true) {
      using weights = await put(state.weights);
      const batches = await Promise.all(
        workers.map((worker, rank) => worker.rollOut.run(weights, episodesEach, state.timesteps + rank)),
      );
      const timesteps = batches.reduce((sum, batch) => sum + batch.actions.length, 0);
      state.weights = improve(state.weights, batches, config.stepSize ?? DEFAULTS.stepSize);
      state.timesteps += timesteps;
      await ctx.report(
        { mean_return: timesteps / (episodesEach * workers.length), timesteps_total: state.timesteps },
        { checkpoint: state },
      );
    }
  },
  { resources: bundlesOf },
);
