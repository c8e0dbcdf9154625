// What a point is worth trying under a model's prediction, and the search for the point that is worth most.
import type { Random } from '../random.js';
import type { Cube, Row } from './cube.js';
import type { Prediction } from './gaussian-process.js';

const SCATTERED_CANDIDATES = 150;
const STEPS_PER_CLIMB = 100;
/** As a share of the box. */
const ELBOW_ROOM = 0.05;

/** Bounds on each numeric axis. */
export interface Box {
  lows: number[];
  widths: number[];
}

/** As a logarithm, so that it still ranks points where the improvement underflows (Ament et al., 2023). */
export function logExpectedImprovement({ mean, sd }: Prediction, incumbent: number): number {
  const z = (incumbent - mean) / sd;
  const t = Math.abs(z);
  // Laplace's continued fraction for the normal tail, begun from an estimate of its own remainder.
  let fraction = (Math.sqrt(t * t + 4 * 12.5) - t) / 2;
  for (let k = 12; k > 0; k--) fraction = k / (t + fraction);
  const logTail = Math.log(fraction / (t + fraction) / Math.sqrt(2 * Math.PI)) - (t * t) / 2;
  return Math.log(sd) + (z > 0 ? Math.log(z + Math.exp(logTail)) : logTail);
}

/** A penalty for crowding running trials. A model that is sure of its optimum would send a whole batch there. */
export function logElbowRoom(input: Float64Array, pending: Float64Array[]): number {
  let closest = Infinity;
  for (const other of pending) {
    let squared = 0;
    for (let axis = 0; axis < input.length; axis++) squared += (input[axis] - other[axis]) ** 2;
    closest = Math.min(closest, squared);
  }
  // Steep enough to outweigh any difference in expected improvement.
  return -1e12 * Math.max(0, 1 - closest / ELBOW_ROOM ** 2);
}

/** Candidates, best first: scatters some over the box and some about `centre`, and climbs from the best. */
export function maximise(
  meritOf: (row: Row) => number,
  cube: Cube,
  box: Box,
  centre: Row,
  random: Random,
): Row[] {
  const rate = (row: Row): Candidate => ({ row, merit: meritOf(cube.settle(row, random)) });
  const isNew = ({ row }: Candidate): boolean => !cube.isTried(row);
  const scatter = (make: () => Row): Candidate[] =>
    Array.from({ length: SCATTERED_CANDIDATES }, () => rate(make())).sort(byMerit);
  const climb = (top: Candidate): Candidate => {
    for (let step = 0, size = 0.1; step < STEPS_PER_CLIMB; step++) {
      const next = rate(nudge(cube, box, top.row, size, random));
      const better = next.merit > top.merit && isNew(next);
      if (better) top = next;
      size = Math.min(0.5, size * (better ? 1.5 : 0.92));
    }
    return top;
  };

  const far = scatter(() =>
    cube.axes.map(({ domain }, axis) => (domain ? box.lows[axis] + random.float() * box.widths[axis] : NaN)),
  );
  const near = scatter(() => nudge(cube, box, centre, 0.5 * 0.02 ** random.float(), random));
  const starts = [far.find(isNew), near.find(isNew)].filter((start) => start !== undefined);
  return [...starts.map(climb), ...far, ...near].sort(byMerit).map(({ row }) => row);
}

interface Candidate {
  row: Row;
  merit: number;
}

function byMerit(a: Candidate, b: Candidate): number {
  return b.merit - a.merit;
}

/** Moves along one axis, a few or all, by about `size` of the box. A choice that is to change becomes NaN. */
function nudge(cube: Cube, { lows, widths }: Box, from: Row, size: number, random: Random): Row {
  const share = random.pick([0, 2 / from.length, 1]);
  const certain = random.int(from.length);
  return from.map((position, axis) => {
    if (axis !== certain && random.float() >= share) return position;
    if (!cube.axes[axis].domain) return axis === certain || random.float() < size ? NaN : position;
    const moved = random.normal(position, size * widths[axis]);
    return Math.min(lows[axis] + widths[axis], Math.max(lows[axis], moved));
  });
}
