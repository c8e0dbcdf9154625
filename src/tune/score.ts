// Turns a result into the two numbers that every built-in rule works from: a score and a time.
import * as v from 'valibot';
import { InvalidArgumentError } from '../common/errors.js';
import { numberWhere, text } from '../common/validate.js';
import type { Mode, Result } from './types.js';
import type { ExperimentInfo } from './schedulers/scheduler.js';

export interface ScoreOptions {
  /** The key to judge by, `a/b` for a nested one. By default the experiment's. */
  metric?: string;
  /** By default the experiment's. */
  mode?: Mode;
}

export interface TimedScoreOptions extends ScoreOptions {
  /** The key that measures a trial's progress. By default `training_iteration`. */
  timeKey?: string;
}

export const scoreEntries = { metric: text, mode: v.picklist(['min', 'max'], "'min' or 'max'") };
export const timedScoreEntries = { ...scoreEntries, timeKey: text };

export const positive = numberWhere('a finite number above 0', (n) => n > 0 && n < Infinity);
export const notNegative = numberWhere('a finite number, at least 0', (n) => n >= 0 && n < Infinity);
/** Nearer to 1, a schedule would have thousands of rungs that each drop nothing. */
export const reductionFactor = numberWhere('a number from 1.5 to 1000', (n) => n >= 1.5 && n <= 1000);

/** The score of a metric that is NaN or infinite: below every other. */
export const DIVERGED = -Infinity;

/** The value under a key, where `a/b` also finds `{ a: { b } }`. */
function metricOf(metrics: unknown, key: string): unknown {
  if (typeof metrics !== 'object' || metrics === null) return undefined;
  const record = metrics as Record<string, unknown>;
  if (key in record) return record[key];
  const slash = key.indexOf('/');
  return slash < 0 ? undefined : metricOf(record[key.slice(0, slash)], key.slice(slash + 1));
}

/** The number under a key, or undefined if there is none. */
export function numberOf(metrics: unknown, key: string): number | undefined {
  const value = metricOf(metrics, key);
  return typeof value === 'number' || typeof value === 'bigint' ? Number(value) : undefined;
}

/** Higher is better in either mode. Undefined if the result lacks the metric. */
export function scoreOf(result: Result | undefined, metric: string, mode: Mode): number | undefined {
  const value = numberOf(result, metric);
  if (value === undefined) return undefined;
  if (!Number.isFinite(value)) return DIVERGED;
  return mode === 'max' ? value : -value;
}

/** Scores results by a rule's own metric and mode, or else by the experiment's. */
export function scorer(
  where: string,
  options: ScoreOptions,
  experiment: ExperimentInfo,
): (result: Result) => number | undefined {
  const { metric = experiment.metric, mode = experiment.mode } = options;
  if (metric === undefined || mode === undefined) {
    throw new InvalidArgumentError(
      `${where} cannot compare trials without "metric" and "mode". Give them to tune.run() or to ${where}.`,
    );
  }
  return (result) => scoreOf(result, metric, mode);
}
