// Lays out a saved experiment as a table: a row for each trial, and a column for each parameter and metric.
import type { Results, Trial } from 'mobula/tune';
import { TuneError } from '../common/errors.js';
import { flatten, reportedLeaves, toPlain, type Scalar } from '../tune/plain.js';
import type { ExperimentTable, TrialRow } from './experiment-table.js';

export type Judging = Partial<Pick<Results, 'metric' | 'mode'>>;

const MAX_COLUMNS = 100;
const PLACEHOLDER = '/$placeholder';

/** JSON has no NaN or Infinity, and a diverged trial should say so. */
const toCell = (value: Scalar | undefined): Scalar =>
  typeof value === 'number' && !Number.isFinite(value) ? String(value) : (value ?? null);

/** A config's leaves. A ref or a function in it is saved only as a placeholder. */
export function parametersOf(config: object): Map<string, Scalar> {
  const leaves = [...flatten(toPlain(config))];
  return new Map(
    leaves.map(([key, value]) =>
      key.endsWith(PLACEHOLDER) ? [key.slice(0, -PLACEHOLDER.length), `(not saved: ${value})`] : [key, value],
    ),
  );
}

function columnsOf(rows: Map<string, Scalar>[], first?: string): string[] {
  const keys = new Set(first === undefined ? [] : [first]);
  for (const row of rows) for (const key of row.keys()) keys.add(key);
  return [...keys].slice(0, MAX_COLUMNS);
}

export function bestOf(
  results: Results,
  { metric = results.metric, mode = results.mode }: Judging = {},
): Trial | undefined {
  try {
    return metric && mode ? results.best({ metric, mode }) : undefined;
  } catch (error) {
    if (error instanceof TuneError) return undefined;
    throw error;
  }
}

export function tabulate(results: Results, judging: Judging = {}): ExperimentTable {
  const { metric = results.metric, mode = results.mode } = judging;
  const configs = results.trials.map(({ config }) => parametersOf(config));
  const reports = results.trials.map(({ lastResult }) => reportedLeaves(lastResult ?? {}));
  const [parameters, metrics] = [columnsOf(configs), columnsOf(reports, metric)];
  const trials = results.trials.map(({ id, status, lastResult, error }, index): TrialRow => ({
    id,
    status,
    iteration: lastResult?.training_iteration ?? 0,
    timeMs: Math.round((lastResult?.time_total_s ?? 0) * 1000),
    parameters: parameters.map((key) => toCell(configs[index].get(key))),
    metrics: metrics.map((key) => toCell(reports[index].get(key))),
    error: error && String(error),
  }));
  const bestId = bestOf(results, judging)?.id;
  return { name: results.name, metric, mode, bestId, parameters, metrics, trials };
}
