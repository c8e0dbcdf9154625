// The median stopping rule (Golovin et al., 2017).
import { count, options, validate } from '../../common/validate.js';
import { DIVERGED, notNegative, positive, timedScoreEntries, type TimedScoreOptions } from '../score.js';
import { schedulerOf, type Policy } from './policy.js';
import type { Decision, Scheduler } from './scheduler.js';
import { Scores } from './standings.js';

export interface MedianStoppingOptions extends TimedScoreOptions {
  /** Results before this time stop no trial and count in no mean. By default 1. */
  gracePeriod?: number;
  /** How many other trials must have reached a time before one is stopped there. By default 3. */
  minSamples?: number;
  /** A trial is judged once in each stretch of this length. By default 1. */
  interval?: number;
}

const schema = options({
  ...timedScoreEntries,
  gracePeriod: notNegative,
  minSamples: count(1),
  interval: positive,
});

/** Stops a trial whose best score so far is below the median of the others' running means at the same time. */
export function medianStopping(medianOptions: MedianStoppingOptions = {}): Scheduler {
  const checked = validate('medianStopping()', schema, medianOptions);
  const { gracePeriod = 1, minSamples = 3, interval = 1 } = checked;
  return schedulerOf('medianStopping()', checked, () => medianPolicy(gracePeriod, minSamples, interval));
}

function medianPolicy(gracePeriod: number, minSamples: number, interval: number): Policy {
  const curves = new Map<string, { best: number; mean: number; count: number; stretch: number }>();
  const meansByStretch = new Map<number, Scores>();

  return {
    report(trialId, time, score): Decision {
      if (score === undefined) return 'continue';
      const curve = curves.get(trialId) ?? { best: DIVERGED, mean: 0, count: 0, stretch: -1 };
      curves.set(trialId, curve);
      curve.best = Math.max(curve.best, score);
      if (time < gracePeriod) return 'continue';
      if (score !== DIVERGED) curve.mean += (score - curve.mean) / ++curve.count;

      const stretch = Math.floor(time / interval);
      if (stretch <= curve.stretch) return 'continue';
      curve.stretch = stretch;
      const means = meansByStretch.get(stretch) ?? new Scores();
      meansByStretch.set(stretch, means);
      const isBehind = means.length >= minSamples && curve.best < means.quantile(0.5);
      if (score !== DIVERGED) means.add(curve.mean);
      return isBehind ? 'stop' : 'continue';
    },
    end: (trialId) => void curves.delete(trialId),
  };
}
