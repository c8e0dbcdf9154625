// Seeded random numbers whose state can be saved, so that a resumed experiment makes the same draws.
import { createHash } from 'node:crypto';
import { randomNormal } from 'd3-random';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plusFromState } from 'pure-rand/generator/xoroshiro128plus';
import type { RandomGenerator } from 'pure-rand/types/RandomGenerator';

/** Plain JSON data. */
export type RandomState = readonly number[];

export class Random {
  readonly #generator: RandomGenerator;

  /** The stream named by the keys, as in `Random.from(seed, 'pbt')`. Different keys give unrelated streams. */
  static from(...keys: (number | string)[]): Random {
    const digest = createHash('sha256').update(JSON.stringify(keys)).digest();
    return new Random([0, 4, 8, 12].map((offset) => digest.readInt32LE(offset)));
  }

  /** Continues from a saved `state`. */
  constructor(state: RandomState) {
    this.#generator = xoroshiro128plusFromState(state);
  }

  get state(): RandomState {
    return this.#generator.getState();
  }

  /** From 0 up to, but not including, 1. */
  float(): number {
    return uniformFloat64(this.#generator);
  }

  /** A whole number from 0 up to, but not including, `count`. */
  int(count: number): number {
    return uniformInt(this.#generator, 0, count - 1);
  }

  normal(mean = 0, sd = 1): number {
    // A d3 sampler keeps a spare draw, which `state` would miss, so none is kept between calls.
    return randomNormal.source(() => this.float())(mean, sd)();
  }

  pick<T>(options: readonly T[]): T {
    return options[this.int(options.length)];
  }
}
