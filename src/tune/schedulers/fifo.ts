// The default scheduler.
import type { Scheduler } from './scheduler.js';

/** Runs every trial to its end, in the order of creation. */
export function fifo(): Scheduler {
  return { onTrialResult: () => 'continue' };
}
