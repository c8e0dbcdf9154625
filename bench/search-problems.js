// Functions to minimise, each with its space and its least value. bench/peers/optuna_peer.py has the same ones.
import { choice, logRandInt, logUniform, randInt, uniform } from '#src/tune/space/index.js';

const { abs, cos, exp, log10, log2, PI, sin, sqrt } = Math;
const sum = (xs, term) => xs.reduce((total, x, i) => total + term(x, i), 0);

const HARTMANN_WEIGHTS = [1.0, 1.2, 3.0, 3.2];
const HARTMANN_SCALES = [
  [10, 3, 17, 3.5, 1.7, 8],
  [0.05, 10, 17, 0.1, 8, 14],
  [3, 3.5, 1.7, 10, 17, 8],
  [17, 8, 0.05, 10, 0.1, 14],
];
const HARTMANN_CENTRES = [
  [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886],
  [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991],
  [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.665],
  [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381],
];

const branin = ([a, b]) =>
  (b - (5.1 / (4 * PI ** 2)) * a ** 2 + (5 / PI) * a - 6) ** 2 + 10 * (1 - 1 / (8 * PI)) * cos(a) + 10;

const hartmann6 = (x) =>
  -sum(
    HARTMANN_WEIGHTS,
    (weight, k) => weight * exp(-sum(x, (v, i) => HARTMANN_SCALES[k][i] * (v - HARTMANN_CENTRES[k][i]) ** 2)),
  );

export const rosenbrock = (x) => sum(x.slice(1), (v, i) => 100 * (v - x[i] ** 2) ** 2 + (1 - x[i]) ** 2);

function ackley(x) {
  const radius = sqrt(sum(x, (v) => v ** 2) / x.length);
  return 20 + Math.E - 20 * exp(-0.2 * radius) - exp(sum(x, (v) => cos(2 * PI * v)) / x.length);
}

const styblinskiTang = (x) => sum(x, (v) => v ** 4 - 16 * v ** 2 + 5 * v) / 2;
const rastrigin = (x) => sum(x, (v) => 10 + v ** 2 - 10 * cos(2 * PI * v));
const griewank = (x) => 1 + sum(x, (v) => v ** 2) / 4000 - x.reduce((p, v, i) => p * cos(v / sqrt(i + 1)), 1);
/** A bowl whose axes are not those of the space. */
const ridge = (x) => sum(x, (_, i) => sum(x.slice(0, i + 1), (v) => v) ** 2);
/** Only three of the axes matter. */
const sparse = (x) => abs(x[1]) + 2 * abs(x[5]) + x[9] ** 2;

function levy(x) {
  const w = x.map((v) => 1 + v / 4);
  const inner = sum(w.slice(0, -1), (v) => (v - 1) ** 2 * (1 + 10 * sin(PI * v + 1) ** 2));
  return sin(PI * w[0]) ** 2 + inner + (w.at(-1) - 1) ** 2 * (1 + sin(2 * PI * w.at(-1)) ** 2);
}

const goldsteinPrice = ([a, b]) =>
  (1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a ** 2 - 14 * b + 6 * a * b + 3 * b ** 2)) *
  (30 + (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a ** 2 + 48 * b - 36 * a * b + 27 * b ** 2));

function zakharov(x) {
  const tilt = sum(x, (v, i) => ((i + 1) * v) / 2);
  return sum(x, (v) => v ** 2) + tilt ** 2 + tilt ** 4;
}

const powell = ([a, b, c, d]) => (a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4;
const cone = (x) => Math.hypot(...x);
/** Reflected in a slanted plane, so that its ripples do not follow the axes. */
const slantedLevy = (x) => levy(x.map((v) => v - (2 * sum(x, (u) => u)) / x.length));

export function box(objective, dimensions, low, high, optimum = 0) {
  const x = Array.from({ length: dimensions }, () => uniform(low, high));
  return { space: { x }, objective: (config) => objective(config.x), optimum };
}

/** Moves the optimum from the origin to between 30% and 80% of the way to a wall. */
function shifted(objective, dimensions, radius) {
  const offset = (i) => radius * (-1) ** i * (0.3 + 0.5 * ((0.618 * (i + 1)) % 1));
  return box((x) => objective(x.map((v, i) => v - offset(i))), dimensions, -radius, radius);
}

const network = {
  space: {
    lr: logUniform(1e-6, 1),
    width: logRandInt(8, 1025),
    layers: randInt(1, 9),
    dropout: uniform(0, 0.8, { step: 0.05 }),
    activation: choice([0, 1, 2, 3]),
  },
  objective: ({ lr, width, layers, dropout, activation }) =>
    0.3 * (log10(lr) + 1.5 + 0.1 * layers + 0.3 * activation) ** 2 +
    0.05 * (log2(width) - 8) ** 2 +
    0.04 * (layers - 6) ** 2 +
    2 * (dropout - 0.15) ** 2 +
    [0.4, 0.15, 0, 0.6][activation],
  optimum: 0,
};

const conditional = {
  space: {
    decay: logUniform(1e-6, 1e-1),
    model: choice([
      { kind: 'linear', c: logUniform(1e-3, 1e3) },
      { kind: 'forest', depth: randInt(2, 21), share: uniform(0, 1) },
      { kind: 'kernel', c: logUniform(1e-3, 1e3), gamma: logUniform(1e-5, 10) },
    ]),
  },
  objective({ decay, model: { kind, c, depth, share, gamma } }) {
    const common = 0.05 * (log10(decay) + 5) ** 2;
    if (kind === 'linear') return common + 0.5 + 0.05 * (log10(c) - 1) ** 2;
    if (kind === 'forest') return common + 0.25 + 0.004 * (depth - 15) ** 2 + (share - 0.3) ** 2;
    return common + 0.08 * (log10(c) - 2) ** 2 + 0.08 * (log10(gamma) + 3.5) ** 2;
  },
  optimum: 0,
};

const pipeline = {
  space: {
    stages: Array.from({ length: 6 }, () => choice([0, 1, 2, 3, 4])),
    gains: [uniform(0, 1), uniform(0, 1)],
  },
  objective: ({ stages, gains }) =>
    sum(stages, (stage, i) => (((3 * stage + i) % 5) * (i + 1)) / 20) +
    2 * (gains[0] - 0.2 - 0.1 * stages[0]) ** 2 +
    abs(gains[1] - 0.85),
  optimum: 0,
};

const lattice = {
  space: { sizes: Array.from({ length: 5 }, () => randInt(0, 32)), order: choice([0, 1, 2]) },
  objective: ({ sizes, order }) =>
    sqrt(ridge(sizes.map((size, i) => size - [25, 4, 22, 9, 28][i]))) + [3, 0, 6][order],
  optimum: 0,
};

/** Five families of model with three parameters each. The best family is the hardest to tune. */
const families = {
  space: {
    shared: [uniform(0, 1), uniform(0, 1)],
    model: choice([0, 1, 2, 3, 4].map((family) => ({ family, x: [0, 1, 2].map(() => uniform(0, 1)) }))),
  },
  objective: ({ shared, model: { family, x } }) =>
    sum(shared, (v) => (v - 0.7) ** 2) +
    0.1 * family +
    (2 - 0.3 * family) * sum(x, (v, i) => (v - ((0.2 + 0.37 * (family + i)) % 1)) ** 2),
  optimum: 0,
};

export const problems = {
  branin: { ...box(branin, 2, 0, 0, 5 / (4 * PI)), space: { x: [uniform(-5, 10), uniform(0, 15)] } },
  hartmann6: box(hartmann6, 6, 0, 1, -3.3223680114156),
  rosenbrock4: box(rosenbrock, 4, -2, 2),
  ackley5: box(ackley, 5, -32.768, 32.768),
  shifted_ackley5: shifted(ackley, 5, 32.768),
  styblinski4: box(styblinskiTang, 4, -5, 5, -156.6646628151),
  sparse12: shifted(sparse, 12, 2),
  network,
  conditional,
  pipeline,
  families,
  levy6: shifted(levy, 6, 10),
  rastrigin3: shifted(rastrigin, 3, 5.12),
  griewank8: shifted(griewank, 8, 600),
  ridge5: shifted(ridge, 5, 5),
  lattice,
  // The searchers' constants were chosen on the problems above, and not on those below.
  goldstein2: box(goldsteinPrice, 2, -2, 2, 3),
  zakharov6: shifted(zakharov, 6, 5),
  powell4: shifted(powell, 4, 4),
  slanted_levy5: shifted(slantedLevy, 5, 10),
  cone20: shifted(cone, 20, 1),
};
