// Rules that end a trial, or the whole experiment, whatever the scheduler thinks.
import type { Resumable } from './schedulers/scheduler.js';
import type { Result, Trial } from './types.js';

/** A `stop` option that keeps state. */
export interface Stopper extends Resumable {
  /** Sees every result. `'stop'` ends this trial and `'stop-all'` ends the experiment. */
  check(trial: Trial, result: Result): 'continue' | 'stop' | 'stop-all';
}
