// The events that the controller's core is told of, and the instructions with which it answers.
import type { Metrics, ResourceRequest, Result } from '../types.js';
import {
  configOf,
  iterationOf,
  type CheckpointKind,
  type CheckpointRecord,
  type TrialState,
} from './state.js';

/** One result as a runner gives it. */
export interface Report {
  metrics: Metrics;
  timestampS: number;
  durationS: number;
  iterationsSinceRestore: number;
  pid: number;
  hostname: string;
  /** `'offered'`: a checkpoint came with it. `'on-demand'`: one can be asked for. */
  checkpoint: 'offered' | 'on-demand' | 'none';
}

/** The trial's next result. */
export function resultOf(trial: TrialState, report: Report): Result {
  return {
    // A literal that opens with a spread takes V8 microseconds for the fields that follow it.
    __proto__: Object.prototype,
    ...report.metrics,
    training_iteration: iterationOf(trial) + 1,
    trial_id: trial.id,
    done: report.metrics.done === true,
    timestamp: report.timestampS,
    time_this_iter_s: report.durationS,
    time_total_s: (trial.lastResult?.time_total_s ?? 0) + report.durationS,
    iterations_since_restore: report.iterationsSinceRestore,
    checkpoint_dir_name: null,
    pid: report.pid,
    hostname: report.hostname,
    config: configOf(trial),
  };
}

/** Why an attempt is over. */
export type Exit =
  | { reason: 'halted' }
  | { reason: 'returned' }
  | { reason: 'failed'; error: Error; retriable: boolean }
  | { reason: 'damaged'; checkpoint: CheckpointRecord };

/** An attempt sends `placed`, `started`, then `reported` and `saved` as it is told, and always ends in `exited`. */
export type AttemptEvent = { trial: TrialState } & (
  | { type: 'placed' }
  | { type: 'started' }
  | { type: 'reported'; report: Report }
  | { type: 'saved'; kind: CheckpointKind }
  | { type: 'exited'; exit: Exit }
);

export type Event =
  | AttemptEvent
  /** More trials may be launched now. */
  | { type: 'fill' }
  | { type: 'added'; trial: TrialState }
  | { type: 'pause'; trial: TrialState }
  | { type: 'resize'; trial: TrialState; resources: ResourceRequest }
  /** Every trial is to end, and no more are to be made. */
  | { type: 'out-of-time' }
  /** Every trial is to leave its runner, and stay resumable. */
  | { type: 'interrupt' };

export type Instruction = { trial: TrialState } & (
  | { type: 'launch' }
  | { type: 'proceed' }
  | { type: 'save'; checkpoint: CheckpointRecord }
  | { type: 'halt' }
  | { type: 'copy'; checkpoint: CheckpointRecord; source: TrialState; original: CheckpointRecord }
  | { type: 'discard'; checkpoint: CheckpointRecord }
  | { type: 'record'; result: Result }
  /** Results after the trial's `lastResult` no longer count. */
  | { type: 'rewind' }
  | { type: 'announce'; hook: 'onTrialStart' | 'onTrialPause' | 'onTrialComplete' }
  | { type: 'announce-error'; error: Error }
);
