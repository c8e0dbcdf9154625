// An experiment as a table, and how its rows are ordered. The dashboard's page runs this too.
import type { STATUS_WORDS } from '../common/printable.js';

export type Cell = string | number | boolean | null;

export interface TrialRow {
  id: string;
  status: keyof typeof STATUS_WORDS;
  iteration: number;
  timeMs: number;
  parameters: Cell[];
  metrics: Cell[];
  error?: string;
}

export interface ExperimentTable {
  name: string;
  metric?: string;
  mode?: 'min' | 'max';
  bestId?: string;
  parameters: string[];
  /** The one that trials are judged by comes first. */
  metrics: string[];
  trials: TrialRow[];
}

/** In either direction numbers come first, then text, then what is missing. */
export function sortedBy(
  trials: TrialRow[],
  cellOf: (trial: TrialRow) => Cell,
  isDescending: boolean,
): TrialRow[] {
  const rank = (cell: Cell): number => (typeof cell === 'number' ? 0 : cell === null ? 2 : 1);
  const direction = isDescending ? -1 : 1;
  return trials.toSorted((first, second) => {
    const [a, b] = [cellOf(first), cellOf(second)];
    return rank(a) - rank(b) || direction * (a === b ? 0 : a! < b! ? -1 : 1);
  });
}

/** Failed trials come last. Without a metric and a mode, the order is that of creation. */
export const bestFirst = ({ trials, metric, mode }: ExperimentTable): TrialRow[] =>
  metric && mode
    ? sortedBy(trials, (trial) => (trial.error ? null : trial.metrics[0]), mode === 'max')
    : trials;

export function countByStatus(
  trials: readonly Pick<TrialRow, 'status'>[],
): Record<TrialRow['status'], number> {
  const counts = { RUNNING: 0, PAUSED: 0, PENDING: 0, TERMINATED: 0, ERROR: 0 };
  for (const { status } of trials) counts[status]++;
  return counts;
}

/** The positions of the parameters that are not the same in all trials. */
export const variedParameters = ({ parameters, trials }: ExperimentTable): number[] =>
  [...parameters.keys()].filter(
    (at) => trials.length === 1 || trials.some((trial) => trial.parameters[at] !== trials[0].parameters[at]),
  );
