// Rules that end a trial, or the whole experiment, whatever the scheduler thinks.
import * as v from 'valibot';
import { InvalidArgumentError } from '../common/errors.js';
import { count, options, validate } from '../common/validate.js';
import { Journal } from './schedulers/journal.js';
import type { ExperimentInfo, Resumable } from './schedulers/scheduler.js';
import { notNegative, scoreEntries, scorer, type ScoreOptions } from './score.js';
import type { Result, Trial } from './types.js';

/** `'stop'` ends this trial and `'stop-all'` ends the experiment. */
export type Verdict = 'continue' | 'stop' | 'stop-all';

/** A `stop` option that keeps state. */
export interface Stopper extends Resumable {
  /** Sees every result. */
  check(trial: Trial, result: Result): Verdict;
}

export interface TrialPlateauOptions {
  /** By default the experiment's. */
  metric?: string;
  /** How many of the trial's latest results are looked at. By default 4. */
  window?: number;
  /** They are flat when their standard deviation is at most this. By default 0.01. */
  std?: number;
  /** How many results a trial gives before it can be stopped. By default `window`. */
  gracePeriod?: number;
}

const trialPlateauSchema = options({
  metric: scoreEntries.metric,
  window: count(2),
  std: notNegative,
  gracePeriod: count(0),
});

/** Stops a trial whose metric has stopped changing. */
export function trialPlateau(plateauOptions: TrialPlateauOptions = {}): Stopper {
  const where = 'trialPlateau()';
  const {
    metric,
    window = 4,
    std = 0.01,
    gracePeriod = 0,
  } = validate(where, trialPlateauSchema, plateauOptions);
  return stopperOf(where, (experiment) => {
    const curves = new Map<string, { latest: number[]; count: number }>();
    return {
      // A spread is the same in either mode.
      read: scorer(where, { metric, mode: 'max' }, experiment),
      judge(trialId, score) {
        const curve = curves.get(trialId) ?? { latest: [], count: 0 };
        curves.set(trialId, curve);
        if (curve.latest.push(score) > window) curve.latest.shift();
        const isDue = ++curve.count >= Math.max(window, gracePeriod);
        return isDue && deviation(curve.latest) <= std ? 'stop' : 'continue';
      },
    };
  });
}

export interface ExperimentPlateauOptions extends ScoreOptions {
  /** How many of the best trials are looked at. By default 10. */
  top?: number;
  /** They are level when the standard deviation of their best scores is at most this. By default 0.001. */
  std?: number;
  /** How many further results they must stay level for. By default 0. */
  patience?: number;
}

const experimentPlateauSchema = options({
  ...scoreEntries,
  top: count(2),
  std: notNegative,
  patience: count(0),
});

/** Ends the experiment when its best trials are all about as good as each other. */
export function experimentPlateau(plateauOptions: ExperimentPlateauOptions = {}): Stopper {
  const where = 'experimentPlateau()';
  const checked = validate(where, experimentPlateauSchema, plateauOptions);
  const { top = 10, std = 0.001, patience = 0 } = checked;
  return stopperOf(where, (experiment) => {
    // One entry for each trial, or a single trial that has converged would fill them all.
    const leaders = new Map<string, number>();
    let levelResults = 0;
    return {
      read: scorer(where, checked, experiment),
      judge(trialId, score) {
        leaders.set(trialId, Math.max(score, leaders.get(trialId) ?? score));
        if (leaders.size > top) leaders.delete([...leaders].reduce((a, b) => (b[1] <= a[1] ? b : a))[0]);
        const isLevel = leaders.size === top && deviation([...leaders.values()]) <= std;
        levelResults = isLevel ? levelResults + 1 : 0;
        return levelResults > patience ? 'stop-all' : 'continue';
      },
    };
  });
}

export interface TimeLimitOptions {
  /** Stops a trial at its first result after it has run for this long. */
  trialMs?: number;
  /** Ends the experiment once the running times of all its trials add up to this. */
  totalMs?: number;
}

const timeLimitSchema = v.pipe(
  options({ trialMs: notNegative, totalMs: notNegative }),
  v.check((limits) => (limits.trialMs ?? limits.totalMs) !== undefined, 'an object with trialMs or totalMs'),
);

/** Limits running time. Time spent queued, paused or between a crash and a resume does not count. */
export function timeLimit(limits: TimeLimitOptions): Stopper {
  const { trialMs = Infinity, totalMs = Infinity } = validate('timeLimit()', timeLimitSchema, limits);
  return stopperOf('timeLimit()', () => {
    const spentByTrialMs = new Map<string, number>();
    let spentMs = 0;
    return {
      read: (result) => result.time_this_iter_s * 1000,
      judge(trialId, iterationMs) {
        const spentByThisMs = (spentByTrialMs.get(trialId) ?? 0) + iterationMs;
        spentByTrialMs.set(trialId, spentByThisMs);
        spentMs += iterationMs;
        if (spentMs >= totalMs) return 'stop-all';
        return spentByThisMs >= trialMs ? 'stop' : 'continue';
      },
    };
  });
}

/** Stops when any of the stoppers says so. Each sees every result. */
export function anyStopper(...stoppers: Stopper[]): Stopper {
  if (!stoppers.every((stopper) => typeof stopper?.check === 'function')) {
    throw new InvalidArgumentError('anyStopper(): each argument must be a stopper, an object with check().');
  }
  return {
    setup: (experiment) => stoppers.forEach((stopper) => stopper.setup?.(experiment)),
    check(trial, result) {
      const verdicts = stoppers.map((stopper) => stopper.check(trial, result));
      return (['stop-all', 'stop'] as const).find((verdict) => verdicts.includes(verdict)) ?? 'continue';
    },
    save() {
      const changes = stoppers.map((stopper, index) => [index, stopper.save?.()]);
      const made = changes.filter(([, change]) => change !== undefined);
      return made.length > 0 ? Object.fromEntries(made) : undefined;
    },
    restore(saved) {
      const pages = saved as Record<number, unknown>[];
      stoppers.forEach((stopper, index) => {
        stopper.restore?.(pages.filter((page) => index in page).map((page) => page[index]));
      });
    },
  };
}

/** A stopper's logic, which sees one finite number from each result that has one. */
interface Rule {
  read(result: Result): number | undefined;
  judge(trialId: string, value: number): Verdict;
}

function stopperOf(where: string, createRule: (experiment: ExperimentInfo) => Rule): Stopper {
  let rule: Rule;
  let journal: Journal<[trialId: string, value: number], Verdict>;
  return {
    setup(experiment) {
      rule = createRule(experiment);
      journal = new Journal(where, (event) => rule.judge(...event));
    },
    check(trial, result) {
      const value = rule.read(result);
      return value !== undefined && Number.isFinite(value) ? journal.record([trial.id, value]) : 'continue';
    },
    save: () => journal.save(),
    restore: (saved) => journal.restore(saved),
  };
}

/** Measured from the first value, so that equal values give exactly 0. */
function deviation(values: number[]): number {
  const offsets = values.map((value) => value - values[0]);
  const mean = offsets.reduce((sum, offset) => sum + offset) / offsets.length;
  return Math.sqrt(offsets.reduce((sum, offset) => sum + (offset - mean) ** 2, 0) / offsets.length);
}
