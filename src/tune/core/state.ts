// What the controller knows about a trial. It is plain data: no ref, actor or timer can hide in it.
import type { TrialSample } from '../searchers/index.js';
import type { Config, ResourceRequest, Result, Trial, TrialOverrides, TrialStatus } from '../types.js';

/** The queues in which a trial waits for its turn, most urgent first. */
export const LANES = ['restarting', 'resumed', 'new', 'paused'] as const;
type Lane = (typeof LANES)[number];

/** An attempt waits for a runner, sets it up, runs, and gives it back. */
export const ATTEMPT_PHASES = ['placing', 'starting', 'running', 'leaving'] as const;

/** Where a trial is. Finer than its status, which only says what users need to know. */
export type Phase = Lane | (typeof ATTEMPT_PHASES)[number] | 'held' | 'ended';

export type CheckpointKind = 'value' | 'directory';

export interface CheckpointRecord {
  name: string;
  kind: CheckpointKind;
  iteration: number;
  timeTotalS: number;
  score: number | undefined;
  /** Of a directory checkpoint's files, once they are on disk. A value's file carries its own. */
  checksum?: number;
}

export interface TrialRecord {
  index: number;
  id: string;
  directoryName: string;
  /** Where the search put it. Undefined for a trial that was added by hand. */
  sample: TrialSample | undefined;
  overrides: TrialOverrides;
  resources: ResourceRequest;
  status: TrialStatus;
  phase: Phase;
  /** Orders the trials of one phase by when they entered it. */
  ticket: number;
  /** Every config that it has had, the present one last. */
  configs: Config[];
  lastResult: Result | undefined;
  /** The highest iteration that the scheduler and the stopper have seen. */
  judgedIteration: number;
  /** It is to end once it has reached this iteration. */
  stopIteration: number | undefined;
  /** It is to give up its runner at its next checkpoint, and wait here. */
  pauseInto: 'paused' | 'held' | 'resumed' | undefined;
  /** It is to restart from this trial's checkpoint, once neither of them is in the middle of one. */
  exploit: { sourceId: string; config: Config } | undefined;
  numFailures: number;
  error: Error | undefined;
  /** Oldest first. */
  checkpoints: CheckpointRecord[];
  /** The checkpoint that its runner has been asked for, and has not handed over yet. */
  saving: CheckpointRecord | undefined;
  /** How many checkpoints have been named, and the highest index among them. */
  namedCheckpoints: number;
  highestCheckpointIndex: number;
}

export interface TrialState extends TrialRecord {
  /** What users and plug-ins are given. */
  readonly view: Trial;
}

export function newRecord(
  given: Pick<
    TrialRecord,
    'index' | 'id' | 'directoryName' | 'sample' | 'overrides' | 'resources' | 'configs'
  >,
): TrialRecord {
  return {
    ...given,
    status: 'PENDING',
    phase: 'new',
    ticket: 0,
    lastResult: undefined,
    judgedIteration: 0,
    stopIteration: undefined,
    pauseInto: undefined,
    exploit: undefined,
    numFailures: 0,
    error: undefined,
    checkpoints: [],
    saving: undefined,
    namedCheckpoints: 0,
    highestCheckpointIndex: -1,
  };
}

export const configOf = (trial: TrialRecord): Config => trial.configs.at(-1)!;

export const iterationOf = (trial: TrialRecord): number => trial.lastResult?.training_iteration ?? 0;

export const isStopping = (trial: TrialRecord): boolean =>
  iterationOf(trial) >= (trial.stopIteration ?? Infinity);

/** Whether it would lose nothing by leaving its runner now. */
export const isAtCheckpoint = (trial: TrialRecord): boolean =>
  trial.checkpoints.at(-1)?.iteration === iterationOf(trial);

export const hasAttempt = (trial: TrialRecord): boolean =>
  (ATTEMPT_PHASES as readonly Phase[]).includes(trial.phase);
