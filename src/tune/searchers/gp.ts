// Bayesian optimisation. Suggestions alternate between a Gaussian process over the whole space, which finds
// the right valley, and one over the best trial's neighbours, which resolves its floor.
import type { Random } from '../random.js';
import { type Box, logElbowRoom, logExpectedImprovement, maximise } from './acquisition.js';
import { bestTrials, type Cube, type Row } from './cube.js';
import { GaussianProcess } from './gaussian-process.js';
import { type ModelOptions, modelSearcher } from './model.js';
import { rivalsOf } from './rivals.js';
import type { SearchContext, Searcher } from './searcher.js';

/** A fit takes time cubic in the number of its trials, so these bound the cost of a suggestion. */
const MAX_OBSERVED = 120;
const MAX_PENDING = 64;
const NEIGHBOURS_PER_AXIS = 3;
/** The neighbours get their own model once there are this many trials for each of them. */
const LOCAL_START = 1.5;
/** Their box reaches this many times their spread. */
const REACH = 1.5;
/** One suggestion in this many goes to a rival option. It is even, to fall on a whole-space turn. */
const RIVAL_PERIOD = 4;

export function gp(options: ModelOptions = {}): Searcher {
  return modelSearcher('gp', options, propose);
}

/** The trials that one model is fitted to, and the box in which it is asked. */
interface Region extends Box {
  members: number[];
}

function propose(context: SearchContext, cube: Cube, ended: number[]): Row[] {
  const { trials, random } = context;
  const best = bestTrials(trials, MAX_OBSERVED / 2);
  const leader = cube.rows[best[0]];
  const neighbourCount = Math.min(MAX_OBSERVED, 10 + NEIGHBOURS_PER_AXIS * cube.axes.length);
  if (trials.length % 2 === 1 && ended.length > LOCAL_START * neighbourCount) {
    const region = neighbourhood(cube, leader, nearest(cube, leader, ended, neighbourCount));
    return improveOn(leader, region, context, cube);
  }
  const region = wholeSpace(cube, best, ended, random);
  const rivals = trials.length % RIVAL_PERIOD === 0 ? rivalsOf(leader, cube, trials) : [];
  if (rivals.length === 0) return improveOn(leader, region, context, cube);
  const rival = random.pick(rivals);
  const hasItsOptions = (row: Row): boolean => cube.forks.every((axis) => Object.is(row[axis], rival[axis]));
  return improveOn(rival, region, context, cube, hasItsOptions);
}

/** Candidates by their expected improvement on the best of the points that are `eligible`, as `centre` is. */
function improveOn(
  centre: Row,
  region: Region,
  { trials, random }: SearchContext,
  cube: Cube,
  eligible: (row: Row) => boolean = () => true,
): Row[] {
  const targets = targetsOf(region.members.map((number) => trials[number].loss));
  if (!targets) return [];

  const inputOf = (row: Row): Float64Array => toInput(cube, region, row);
  const observed = region.members.map((number) => cube.rows[number]);
  const running = cube.rows.filter((_, number) => trials[number].state === 'running').slice(-MAX_PENDING);
  const pending = running.map(inputOf);
  const categorical = cube.axes.map(({ domain }) => !domain);
  const model = new GaussianProcess({ inputs: observed.map(inputOf), targets, categorical }, pending);
  // The lowest prediction, since under noise the lowest observation is partly luck.
  const known = [centre, ...observed, ...running].filter(eligible);
  const incumbent = Math.min(...known.map((row) => model.predict(inputOf(row)).mean));
  const merit = (row: Row): number => {
    if (!eligible(row)) return -Number.MAX_VALUE;
    const input = inputOf(row);
    return logExpectedImprovement(model.predict(input), incumbent) + logElbowRoom(input, pending);
  };
  return maximise(merit, cube, region, centre, random);
}

/** All trials, or when there are too many, the best and a random draw of the rest. */
function wholeSpace(cube: Cube, best: number[], ended: number[], random: Random): Region {
  const members = new Set(ended.length > MAX_OBSERVED ? best : ended);
  while (members.size < Math.min(MAX_OBSERVED, ended.length)) members.add(random.pick(ended));
  return { members: [...members], lows: cube.axes.map(() => 0), widths: cube.axes.map(() => 1) };
}

function nearest(cube: Cube, centre: Row, numbers: number[], count: number): number[] {
  const distances = Float64Array.from(numbers, (number) => {
    const row = cube.rows[number];
    let sum = 0;
    for (let axis = 0; axis < row.length; axis++) {
      const gap = Math.abs(row[axis] - centre[axis]) || 0;
      sum += cube.axes[axis].domain ? gap * gap : Math.min(gap, 0.1);
    }
    return sum;
  });
  const reach = distances.toSorted()[count - 1];
  return numbers.filter((_, index) => distances[index] <= reach).slice(0, count);
}

/** A box about the centre, as wide on each axis as the neighbours are spread. */
function neighbourhood(cube: Cube, centre: Row, members: number[]): Region {
  const spans = centre.map((middle, axis) => {
    const gaps = members
      .map((number) => cube.rows[number][axis] - middle)
      .filter((gap) => !Number.isNaN(gap));
    if (gaps.length === 0) return [0, 1];
    const reach = Math.max((REACH * Math.hypot(...gaps)) / Math.sqrt(gaps.length), 1e-6);
    return [Math.max(0, middle - reach), Math.min(1, middle + reach)];
  });
  return { members, lows: spans.map(([low]) => low), widths: spans.map(([low, high]) => high - low) };
}

function toInput(cube: Cube, { lows, widths }: Region, row: Row): Float64Array {
  const input = new Float64Array(row.length);
  for (let axis = 0; axis < row.length; axis++) {
    const absent = Number.isNaN(row[axis]);
    if (cube.axes[axis].domain) input[axis] = absent ? 0.5 : (row[axis] - lows[axis]) / widths[axis];
    else input[axis] = absent ? -1 : row[axis];
  }
  return input;
}

/**
 * Losses on a scale that is linear among the better half and logarithmic beyond, so that a diverged trial does
 * not flatten the rest. A failure counts as the worst. Undefined if they are all alike.
 */
function targetsOf(losses: number[]): Float64Array | undefined {
  const finite = Float64Array.from(losses.filter(Number.isFinite)).sort();
  // Halving avoids overflow.
  const excess = (loss: number): number => loss / 2 - finite[0] / 2;
  const scale = excess(finite.find((loss, i) => i >= finite.length >> 1 && loss > finite[0]) ?? NaN) || 1;
  const warp = (loss: number): number => Math.log1p(Math.min(excess(loss) / scale, 1e6));
  const worst = warp(finite[finite.length - 1]) || 1;
  const targets = Float64Array.from(losses, (loss) => (Number.isNaN(loss) ? worst : warp(loss)));
  return targets.some((target) => target !== targets[0]) ? targets : undefined;
}
