// Gaussian-process regression that learns its kernel's shape and the noise from the observations.
import { Kernel } from './kernel.js';
import { cholesky, dot, inverseFrom, solveLower, solveUpper, triangle } from './linear-algebra.js';

const FIT_STEPS = 16;
/** Priors are normal in the logarithm. */
const TOTAL_WEIGHT_PRIOR = { mean: Math.log(12), sd: 2 };
const TOTAL_SOLO_VARIANCE_PRIOR = { mean: Math.log(1), sd: 2 };
const SOLO_WEIGHT_PRIOR = { mean: Math.log(10), sd: 2 };
const NOISE_PRIOR = { mean: Math.log(1e-3), sd: 4 };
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
  kernel: Kernel;
  /** A variance, on the kernel's scale. */
  noise: number;
}

export class GaussianProcess {
  readonly #kernel: Kernel;
  readonly #inputs: Float64Array[];
  readonly #factor: Float64Array[];
  readonly #fit: Fit;
  readonly #scratch: Float64Array;

  /** `pending` inputs are taken to turn out as predicted: that leaves the mean, and shrinks the variance. */
  constructor(observations: Observations, pending: Float64Array[]) {
    const hyperparameters = fitHyperparameters(observations);
    this.#kernel = hyperparameters.kernel;
    this.#inputs = [...observations.inputs, ...pending];
    this.#factor = factorOf(this.#inputs, hyperparameters);
    // The factor for the observations alone is the top of the factor for all.
    this.#fit = fitTargets(this.#factor.slice(0, observations.inputs.length), observations.targets);
    this.#scratch = new Float64Array(this.#inputs.length);
  }

  predict(input: Float64Array): Prediction {
    const { level, coefficients, variance } = this.#fit;
    const similarity = this.#scratch;
    for (let i = 0; i < similarity.length; i++) similarity[i] = this.#kernel.between(input, this.#inputs[i]);
    const mean = level + dot(coefficients, similarity, coefficients.length);
    solveLower(this.#factor, similarity);
    const explained = dot(similarity, similarity, similarity.length);
    return { mean, sd: Math.sqrt(variance * Math.max(this.#kernel.variance - explained, 1e-12)) };
  }
}

/** The Cholesky factor of the inputs' covariance. */
function factorOf(inputs: Float64Array[], { kernel, noise }: Hyperparameters): Float64Array[] {
  const matrix = triangle(inputs.length);
  for (let i = 0; i < inputs.length; i++) {
    for (let j = 0; j < i; j++) matrix[i][j] = kernel.between(inputs[i], inputs[j]);
    matrix[i][i] = kernel.variance + noise;
  }
  return cholesky(matrix);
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

/** Of the log marginal likelihood, by the log of each of the kernel's parameters and then of the noise. */
function likelihoodGradient({ inputs, targets, categorical }: Observations, at: Hyperparameters) {
  const factor = factorOf(inputs, at);
  const { coefficients, variance } = fitTargets(factor, targets);
  const inverse = inverseFrom(factor);
  const gradient = new Float64Array(2 * categorical.length + 2);
  for (let i = 0; i < inputs.length; i++) {
    for (let j = 0; j <= i; j++) {
      const pull = (coefficients[i] * coefficients[j]) / variance - inverse[i][j];
      // Each entry off the diagonal stands for its mirror image too.
      at.kernel.addGradient(inputs[i], inputs[j], j < i ? pull : pull / 2, gradient);
      if (j === i) gradient[gradient.length - 1] += (pull / 2) * (at.noise - MIN_NOISE);
    }
  }
  return gradient;
}

/**
 * Climbs the posterior by resilient backpropagation, which needs only the gradient's signs and no line search.
 * It starts from the priors each time: a start from the last fit would be state to save.
 */
function fitHyperparameters(observations: Observations): Hyperparameters {
  const axes = observations.categorical.length;
  const perAxis = ({ mean, sd }: typeof NOISE_PRIOR) => ({ mean: mean - Math.log(axes), sd });
  // Distances grow with the number of axes, so the expected length scale does too (Hvarfner et al., 2024).
  const weightPrior = perAxis(TOTAL_WEIGHT_PRIOR);
  // Two options are a whole unit apart, which two numbers seldom are.
  const choicePrior = { ...weightPrior, mean: weightPrior.mean - 2 };
  const priors = [
    ...observations.categorical.map((is) => (is ? choicePrior : weightPrior)),
    ...observations.categorical.map(() => perAxis(TOTAL_SOLO_VARIANCE_PRIOR)),
    SOLO_WEIGHT_PRIOR,
    NOISE_PRIOR,
  ];
  const logs = Float64Array.from(priors, ({ mean }) => mean);
  const steps = Float64Array.from(priors, ({ sd }) => sd / 4);
  const directions = new Float64Array(logs.length);
  const current = (): Hyperparameters => {
    const values = logs.map(Math.exp);
    const [soloWeight, noise] = values.subarray(2 * axes);
    const shape = {
      weights: values.subarray(0, axes),
      soloVariances: values.subarray(axes, 2 * axes),
      soloWeight,
    };
    return { kernel: new Kernel(shape, observations.categorical), noise: MIN_NOISE + noise };
  };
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
