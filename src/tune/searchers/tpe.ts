// The multivariate tree-structured Parzen estimator (Bergstra et al., 2011): it suggests a point that is likely
// among the best trials and unlikely among the rest.
import { bestTrials, type Cube, type Row } from './cube.js';
import { type ModelOptions, modelSearcher } from './model.js';
import { ParzenDensity } from './parzen.js';
import { rivalsOf } from './rivals.js';
import type { SearchContext, Searcher } from './searcher.js';

const CANDIDATES = 16;
const GOOD_SHARE = 0.12;
const MAX_GOOD = 25;
/** Bounds the cost of a suggestion. The latest trials are kept, since they lie where the search is now. */
const MAX_REST = 200;
/** Of the good trials' standard deviation, this much widens a kernel. */
const SPREAD_SHARE = 0.5;
/** Divided by the number of trials, this is the narrowest kernel. */
const LEAST_WIDTH = 2.5;
const RANK_POWER = 2;

export function tpe(options: ModelOptions = {}): Searcher {
  return modelSearcher('tpe', options, propose);
}

function propose({ trials, random }: SearchContext, cube: Cube, ended: number[]): Row[] {
  const top = bestTrials(trials, Math.min(MAX_GOOD, Math.ceil(GOOD_SHARE * ended.length)) + 1);
  // A trial that only ties with the first of the rest is not good: it may lie anywhere on a plateau.
  const cutoff = trials[top[top.length - 1]].loss;
  const better = top.filter((number) => trials[number].loss < cutoff);
  const best = better.length > 0 ? better : top;
  const rivals = rivalsOf(cube.rows[best[0]], cube, trials);
  const goodRows = [...best.map((number) => cube.rows[number]), ...rivals];
  // Running trials count among the rest, which spreads out a parallel batch. So do failed ones.
  const restRows: Row[] = [];
  for (let number = trials.length - 1; number >= 0 && restRows.length < MAX_REST; number--) {
    if (!best.includes(number)) restRows.push(cube.rows[number]);
  }

  const bandwidths = cube.axes.map((_, axis) => bandwidth(cube, axis, goodRows, ended));
  const rankWeights = best.map((_, rank) => (best.length - rank) ** RANK_POWER);
  // Together, the rivals weigh as much as the best trials.
  const rivalWeight = rankWeights.reduce((sum, weight) => sum + weight) / rivals.length;
  const good = new ParzenDensity(
    cube,
    goodRows,
    [...rankWeights, ...rivals.map(() => rivalWeight)],
    bandwidths,
  );
  const rest = new ParzenDensity(cube, restRows, Array(restRows.length).fill(1), bandwidths);

  const candidates = Array.from({ length: CANDIDATES }, () => {
    const row = good.sample(random);
    return { row, merit: good.logAt(row) - rest.logAt(row) };
  });
  return candidates.sort((a, b) => b.merit - a.merit).map(({ row }) => row);
}

/** Narrow where the good trials agree and as evidence grows, but wide enough to reach the next step. */
function bandwidth(cube: Cube, axis: number, goodRows: Row[], ended: number[]): number {
  const { domain, parent } = cube.axes[axis];
  const positions = goodRows.map((row) => row[axis]).filter((position) => !Number.isNaN(position));
  if (!domain || positions.length === 0) return 0.5;
  const evidence = parent < 0 ? ended : ended.filter((number) => !Number.isNaN(cube.rows[number][axis]));
  const mean = positions.reduce((sum, x) => sum + x) / positions.length;
  const spread = Math.sqrt(positions.reduce((sum, x) => sum + (x - mean) ** 2, 0) / positions.length);
  const value = domain.fromUnit(mean);
  const stepWidth = domain.toUnit(value + (domain.step ?? 0)) - domain.toUnit(value);
  return Math.min(
    0.5,
    Math.max(Math.hypot(LEAST_WIDTH / evidence.length, SPREAD_SHARE * spread), 0.4 * stepWidth),
  );
}
