// Gaussian-process regression with a Matérn 5/2 kernel, a length scale per axis, and learned noise.
import { cholesky, dot, inverseFrom, solveLower, solveUpper, triangle } from './linear-algebra.js';

const FIT_STEPS = 16;
const PRIOR_WEIGHT = 12;
const PRIOR_SD = 2;
/** Also keeps the kernel matrix positive definite when points coincide. */
const MIN_NOISE = 1e-6;

export interface Prediction {
  mean: number;
  sd: number;
}

/** Inputs should span about 0 to 1. On an axis that is `categorical`, only equality counts. */
export interface Observations {
  inputs: Float64Array[];
  targets: Float64Array;
  categorical: boolean[];
}

interface Hyperparameters {
  /** The inverse squared length scale of each axis. */
  weights: Float64Array;
  /** As a share of the signal's variance. */
  noise: number;
}

export class GaussianProcess {
  readonly #weights: Float64Array;
  readonly #categorical: boolean[];
  readonly #inputs: Float64Array[];
  readonly #factor: Float64Array[];
  readonly #fit: Fit;
  readonly #scratch: Float64Array;

  /** `pending` inputs are taken to turn out as predicted: that leaves the mean, and shrinks the variance. */
  constructor(observations: Observations, pending: Float64Array[]) {
    const hyperparameters = fitHyperparameters(observations);
    this.#weights = hyperparameters.weights;
    this.#categorical = observations.categorical;
    this.#inputs = [...observations.inputs, ...pending];
    this.#factor = cholesky(kernelMatrix(this.#inputs, this.#categorical, hyperparameters).values);
    // The factor for the observations alone is the top of the factor for all.
    this.#fit = fitTargets(this.#factor.slice(0, observations.inputs.length), observations.targets);
    this.#scratch = new Float64Array(this.#inputs.length);
  }

  predict(input: Float64Array): Prediction {
    const { level, coefficients, variance } = this.#fit;
    const similarity = this.#scratch;
    for (let i = 0; i < similarity.length; i++) {
      const r = scaledDistance(input, this.#inputs[i], this.#categorical, this.#weights);
      similarity[i] = matern(r, Math.exp(-r));
    }
    const mean = level + dot(coefficients, similarity, coefficients.length);
    solveLower(this.#factor, similarity);
    const explained = dot(similarity, similarity, similarity.length);
    return { mean, sd: Math.sqrt(variance * Math.max(1 - explained, 1e-12)) };
  }
}

/** `decay` is exp(-r), which the derivative needs too. */
function matern(r: number, decay: number): number {
  return (1 + r + (r * r) / 3) * decay;
}

function squaredGap(a: number, b: number, categorical: boolean): number {
  return categorical && a !== b ? 1 : (a - b) * (a - b);
}

function scaledDistance(a: Float64Array, b: Float64Array, categorical: boolean[], weights: Float64Array) {
  let sum = 0;
  for (let axis = 0; axis < a.length; axis++) {
    sum += weights[axis] * squaredGap(a[axis], b[axis], categorical[axis]);
  }
  return Math.sqrt(5 * sum);
}

/** The lower triangles of the kernel, and of its derivative by the weighted squared distance. */
function kernelMatrix(inputs: Float64Array[], categorical: boolean[], { weights, noise }: Hyperparameters) {
  const values = triangle(inputs.length);
  const slopes = triangle(inputs.length);
  for (let i = 0; i < inputs.length; i++) {
    for (let j = 0; j < i; j++) {
      const r = scaledDistance(inputs[i], inputs[j], categorical, weights);
      const decay = Math.exp(-r);
      values[i][j] = matern(r, decay);
      slopes[i][j] = (-5 / 6) * (1 + r) * decay;
    }
    values[i][i] = 1 + noise;
  }
  return { values, slopes };
}

interface Fit {
  level: number;
  variance: number;
  coefficients: Float64Array;
}

/** The constant mean and the signal's variance, for which the most likely values have a closed form. */
function fitTargets(factor: Float64Array[], targets: Float64Array): Fit {
  const count = targets.length;
  const ones = solveLower(factor, new Float64Array(count).fill(1));
  const whitened = solveLower(factor, targets.slice());
  const level = dot(ones, whitened, count) / dot(ones, ones, count);
  const residuals = whitened.map((value, i) => value - level * ones[i]);
  const variance = Math.max(dot(residuals, residuals, count) / count, 1e-12);
  return { level, variance, coefficients: solveUpper(factor, residuals) };
}

/** Of the log marginal likelihood, by the log of each weight and then of the noise. */
function likelihoodGradient({ inputs, targets, categorical }: Observations, at: Hyperparameters) {
  const { values, slopes } = kernelMatrix(inputs, categorical, at);
  const factor = cholesky(values);
  const { coefficients, variance } = fitTargets(factor, targets);
  const inverse = inverseFrom(factor);
  const axes = categorical.length;
  const gradient = new Float64Array(axes + 1);
  for (let i = 0; i < inputs.length; i++) {
    const a = inputs[i];
    for (let j = 0; j < i; j++) {
      const b = inputs[j];
      const pull = ((coefficients[i] * coefficients[j]) / variance - inverse[i][j]) * slopes[i][j];
      for (let axis = 0; axis < axes; axis++) {
        gradient[axis] += pull * squaredGap(a[axis], b[axis], categorical[axis]);
      }
    }
    gradient[axes] += (coefficients[i] ** 2 / variance - inverse[i][i]) / 2;
  }
  return gradient.map((slope, index) => slope * (at.weights[index] ?? at.noise - MIN_NOISE));
}

/**
 * Climbs the posterior by resilient backpropagation, which needs only the gradient's signs and no line search.
 * It starts from the priors each time: a start from the last fit would be state to save.
 */
function fitHyperparameters(observations: Observations): Hyperparameters {
  const axes = observations.categorical.length;
  // Distances grow with the number of axes, so the expected length scale does too (Hvarfner et al., 2024).
  const weightPrior = { mean: Math.log(PRIOR_WEIGHT / axes), sd: PRIOR_SD };
  const noisePrior = { mean: Math.log(1e-3), sd: 4 };
  // Two options are a whole unit apart, which two numbers seldom are.
  const choicePrior = { ...weightPrior, mean: weightPrior.mean - 2 };
  const priors = [...observations.categorical.map((is) => (is ? choicePrior : weightPrior)), noisePrior];
  const logs = Float64Array.from(priors, ({ mean }) => mean);
  const steps = Float64Array.from(priors, ({ sd }) => sd / 4);
  const directions = new Float64Array(logs.length);
  const current = (): Hyperparameters => ({
    weights: logs.slice(0, axes).map(Math.exp),
    noise: MIN_NOISE + Math.exp(logs[axes]),
  });
  for (let step = 0; step < FIT_STEPS; step++) {
    const gradient = likelihoodGradient(observations, current());
    priors.forEach(({ mean, sd }, i) => {
      const direction = Math.sign(gradient[i] - (logs[i] - mean) / sd ** 2);
      if (directions[i]) steps[i] *= direction === directions[i] ? 1.2 : 0.5;
      directions[i] = direction;
      logs[i] += direction * steps[i];
    });
  }
  return current();
}
