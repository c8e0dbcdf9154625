// A density over a space: a kernel about each of some points, plus a share that is spread evenly.
import type { Random } from '../random.js';
import type { Cube, Row } from './cube.js';

/** On average a kernel forgets this many of its axes, so that one bad value can be left for a distant one. */
const FORGOTTEN_AXES = 0.3;
/** How often a kernel draws a choice afresh. */
const REDRAWN_CHOICES = 0.3;

export class ParzenDensity {
  readonly #cube: Cube;
  readonly #centres: readonly Row[];
  readonly #shares: Float64Array;
  readonly #evenShare: number;
  readonly #bandwidths: readonly number[];
  readonly #forgetting: number;
  /** Per axis, the log of a kernel is the greater of `floor` and `peak - curvature * gap²`. */
  readonly #peaks: Float64Array;
  readonly #curvatures: Float64Array;
  readonly #floors: Float64Array;

  constructor(
    cube: Cube,
    centres: readonly Row[],
    weights: readonly number[],
    bandwidths: readonly number[],
  ) {
    const { axes } = cube;
    this.#cube = cube;
    this.#centres = centres;
    this.#bandwidths = bandwidths;
    this.#evenShare = 1 / (centres.length + 1);
    const scale = (1 - this.#evenShare) / weights.reduce((sum, weight) => sum + weight, 0);
    this.#shares = new Float64Array(weights).map((weight) => weight * scale);
    this.#forgetting = FORGOTTEN_AXES / Math.max(axes.length, 4);

    this.#peaks = new Float64Array(axes.length);
    this.#curvatures = new Float64Array(axes.length);
    this.#floors = new Float64Array(axes.length);
    axes.forEach(({ domain, optionCount }, axis) => {
      const peak = domain
        ? 1 / (bandwidths[axis] * Math.sqrt(2 * Math.PI))
        : (1 - REDRAWN_CHOICES) * optionCount + REDRAWN_CHOICES;
      this.#peaks[axis] = Math.log(peak);
      this.#curvatures[axis] = domain ? 0.5 / bandwidths[axis] ** 2 : Number.MAX_VALUE;
      this.#floors[axis] = Math.log(domain ? this.#forgetting : REDRAWN_CHOICES);
    });
  }

  sample(random: Random): Row {
    let left = random.float();
    const centre = this.#centres.find((_, index) => (left -= this.#shares[index]) < 0);
    if (!centre) return this.#cube.randomRow(random);
    const row = centre.map((position, axis) => {
      if (!this.#cube.axes[axis].domain) return random.float() < REDRAWN_CHOICES ? NaN : position;
      if (random.float() < this.#forgetting) return NaN;
      // Reflected at the walls, so that draws do not pile up on them.
      return 1 - Math.abs(1 - Math.abs(random.normal(position, this.#bandwidths[axis])));
    });
    return this.#cube.settle(row, random);
  }

  /** The log of the density, as a multiple of the even one. */
  logAt(row: Row): number {
    const centres = this.#centres;
    const peaks = this.#peaks;
    const curvatures = this.#curvatures;
    const floors = this.#floors;
    // Summed relative to the largest term so far: with hundreds of axes the terms themselves overflow.
    let largest = 0;
    let sum = this.#evenShare;
    for (let index = 0; index < centres.length; index++) {
      const centre = centres[index];
      let log = 0;
      for (let axis = 0; axis < row.length; axis++) {
        const gap = row[axis] - centre[axis];
        // An axis that either point lacks says nothing.
        if (!Number.isNaN(gap)) log += Math.max(floors[axis], peaks[axis] - curvatures[axis] * gap * gap);
      }
      if (log > largest) {
        sum *= Math.exp(largest - log);
        largest = log;
      }
      sum += this.#shares[index] * Math.exp(log - largest);
    }
    return largest + Math.log(sum);
  }
}
