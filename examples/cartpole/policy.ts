// A logistic policy for CartPole: how it plays, and the REINFORCE gradient that improves it.
import { CartPole, OBSERVATION_SIZE } from './environment.js';

const DISCOUNT = 0.99;

/** The steps of some episodes, end to end. */
export interface Batch {
  observations: Float32Array;
  /** 1 for a push to the right. */
  actions: Uint8Array;
  /** The discounted reward from each step to the end of its episode. */
  returns: Float32Array;
}

function chanceOfRight(weights: Float64Array, observations: ArrayLike<number>, offset = 0): number {
  return 1 / (1 + Math.exp(-weights.reduce((sum, weight, k) => sum + weight * observations[offset + k], 0)));
}

export function play(weights: Float64Array, episodes: number, random: () => number): Batch {
  const [observations, actions, returns]: number[][] = [[], [], []];
  for (let episode = 0; episode < episodes; episode++) {
    const game = new CartPole(random);
    while (!game.isOver) {
      const pushesRight = random() < chanceOfRight(weights, game.observation);
      observations.push(...game.observation);
      actions.push(Number(pushesRight));
      game.step(pushesRight);
    }
    for (let left = game.steps; left > 0; left--) returns.push((1 - DISCOUNT ** left) / (1 - DISCOUNT));
  }
  return {
    observations: Float32Array.from(observations),
    actions: Uint8Array.from(actions),
    returns: Float32Array.from(returns),
  };
}

/** The weights, moved by `stepSize` towards the actions that did better than the mean of their batch. */
export function improve(weights: Float64Array, batches: Batch[], stepSize: number): Float64Array {
  const gradient = new Float64Array(OBSERVATION_SIZE);
  for (const { observations, actions, returns } of batches) {
    const baseline = returns.reduce((sum, each) => sum + each) / returns.length;
    for (let step = 0; step < actions.length; step++) {
      const offset = step * OBSERVATION_SIZE;
      const push =
        (actions[step] - chanceOfRight(weights, observations, offset)) * (returns[step] - baseline);
      for (let k = 0; k < OBSERVATION_SIZE; k++) gradient[k] += push * observations[offset + k];
    }
  }
  const length = Math.hypot(...gradient) || 1;
  return weights.map((weight, k) => weight + (stepSize * gradient[k]) / length);
}
