// The model: finds the stored embedding that is nearest to a query.
import { actor } from 'mobula';

export const DIMENSIONS = 256;

export const Model = actor(
  class {
    readonly #weights: Float32Array;

    /** Given a ref, it gets a view of the stored array: no copy is made. */
    constructor(weights: Float32Array) {
      this.#weights = weights;
    }

    nearest(query: Float32Array): number {
      const weights = this.#weights;
      let best = { row: -1, distance: Infinity };
      for (let start = 0; start < weights.length; start += DIMENSIONS) {
        let distance = 0;
        for (let i = 0; i < DIMENSIONS; i++) distance += (weights[start + i] - query[i]) ** 2;
        if (distance < best.distance) best = { row: start / DIMENSIONS, distance };
      }
      return best.row;
    }
  },
  // Reading the store is free, so the limit may be far below the weights' size. A query is safe to repeat after a crash.
  { memory: '32MB', maxRestarts: 3, maxRetries: 1 },
);
