// How alike the Gaussian process expects two points to score. A Matérn 5/2 kernel over all axes is added to one
// for each axis alone (Duvenaud et al., 2011), which carries what is learned of an axis to distant points.

export interface KernelShape {
  /** The inverse squared length scale of each axis in the joint part, whose variance is 1. */
  weights: Float64Array;
  /** The variance of each single-axis part. */
  soloVariances: Float64Array;
  /** Their inverse squared length scale. */
  soloWeight: number;
}

export class Kernel {
  /** Of a point with itself. */
  readonly variance: number;
  readonly #weights: Float64Array;
  readonly #soloVariances: Float64Array;
  readonly #soloWeight: number;
  readonly #categorical: boolean[];

  constructor({ weights, soloVariances, soloWeight }: KernelShape, categorical: boolean[]) {
    this.variance = soloVariances.reduce((sum, variance) => sum + variance, 1);
    this.#weights = weights;
    this.#soloVariances = soloVariances;
    this.#soloWeight = soloWeight;
    this.#categorical = categorical;
  }

  between(a: Float64Array, b: Float64Array): number {
    let squared = 0;
    let solo = 0;
    for (let axis = 0; axis < a.length; axis++) {
      const gap = squaredGap(a[axis], b[axis], this.#categorical[axis]);
      squared += this.#weights[axis] * gap;
      // A rational quadratic kernel, which costs no exponential.
      const closeness = 1 / (1 + this.#soloWeight * gap);
      solo += this.#soloVariances[axis] * closeness * closeness;
    }
    const r = Math.sqrt(5 * squared);
    return (1 + r + (r * r) / 3) * Math.exp(-r) + solo;
  }

  /** Adds `pull` times the derivative of `between` by the log of each number of the shape, in its order. */
  addGradient(a: Float64Array, b: Float64Array, pull: number, gradient: Float64Array): void {
    const weights = this.#weights;
    let squared = 0;
    let soloSlope = 0;
    for (let axis = 0; axis < a.length; axis++) {
      const gap = squaredGap(a[axis], b[axis], this.#categorical[axis]);
      squared += weights[axis] * gap;
      const closeness = 1 / (1 + this.#soloWeight * gap);
      const solo = pull * this.#soloVariances[axis] * closeness * closeness;
      gradient[a.length + axis] += solo;
      soloSlope -= 2 * solo * (1 - closeness);
    }
    const r = Math.sqrt(5 * squared);
    const slope = pull * (-5 / 6) * (1 + r) * Math.exp(-r);
    for (let axis = 0; axis < a.length; axis++) {
      gradient[axis] += slope * weights[axis] * squaredGap(a[axis], b[axis], this.#categorical[axis]);
    }
    gradient[2 * a.length] += soloSlope;
  }
}

function squaredGap(a: number, b: number, categorical: boolean): number {
  return categorical && a !== b ? 1 : (a - b) * (a - b);
}
