// What users and plug-ins see of an experiment: trials, their results, and the hooks that observe them.
import type { Size } from '../common/sizes.js';

export type Config = Record<string, unknown>;

/** What a trial reports. Values may be nested objects, NaN or missing. */
export type Metrics = Record<string, unknown>;

export type Mode = 'min' | 'max';

export type TrialStatus = 'PENDING' | 'RUNNING' | 'PAUSED' | 'TERMINATED' | 'ERROR';

/** The fields that are filled into every result, under Ray Tune's names. */
export interface ResultFields<C = Config> {
  /** Counts from 1, and carries on from the checkpoint that the trial was restored from. */
  training_iteration: number;
  trial_id: string;
  /** Whether this is the trial's last result. */
  done: boolean;
  /** Seconds since 1970. */
  timestamp: number;
  time_this_iter_s: number;
  time_total_s: number;
  iterations_since_restore: number;
  /** The name of the checkpoint that came with this result. */
  checkpoint_dir_name: string | null;
  pid: number;
  hostname: string;
  config: C;
}

export type Result<C = Config, M = Metrics> = M & ResultFields<C>;

/** One bundle of resources. */
export interface Resources {
  cpus?: number;
  gpus?: number;
  memory?: Size;
  objectStoreMemory?: Size;
  /** Custom resources, as in `{ licence: 1 }`. */
  resources?: Record<string, number>;
}

/** One bundle, or a list: the trial runs in the first, and its own tasks and actors in any. */
export type ResourceRequest = Resources | readonly Resources[];

export interface ReadableCheckpoint<State = unknown> {
  /** The value of a value checkpoint. */
  load(): Promise<State>;
  /** A directory that holds the files of a directory checkpoint. Read it; do not change it. */
  asDirectory(): Promise<string>;
}

/** A checkpoint that a trial has made. */
export interface TrialCheckpoint<State = unknown> extends ReadableCheckpoint<State> {
  /** As in `checkpoint_000003`. */
  readonly name: string;
  /** Its directory, inside the trial's. It is written in the background: `onCheckpoint` says when it is there. */
  readonly path: string;
  /** The `training_iteration` of the result that it came with. */
  readonly iteration: number;
  /** That result's value of `checkpoints.scoreBy`, or else of the experiment's metric. */
  readonly score: number | undefined;
}

/** A read-only view of a trial. One object stands for the trial throughout a run, and is always up to date. */
export interface Trial<C = Config, M = Metrics, State = unknown> {
  readonly id: string;
  /** Its place in creation order, from 0. */
  readonly index: number;
  readonly config: C;
  readonly status: TrialStatus;
  readonly resources: ResourceRequest;
  readonly lastResult: Result<C, M> | undefined;
  /** Why it failed, while its status is `'ERROR'`. */
  readonly error: Error | undefined;
  readonly numFailures: number;
  /** Its newest checkpoint. */
  readonly checkpoint: TrialCheckpoint<State> | undefined;
  /** The checkpoints that retention has kept, oldest first. */
  readonly checkpoints: readonly TrialCheckpoint<State>[];
  /** An absolute path. Whoever first writes into the directory creates it. */
  readonly directory: string;
  /** Every result, in order. */
  history(): Promise<Result<C, M>[]>;
}

/** A read-only view of an experiment, always up to date. */
export interface Experiment<C = Config, M = Metrics, State = unknown> {
  readonly name: string;
  readonly directory: string;
  readonly metric: string | undefined;
  readonly mode: Mode | undefined;
  /** In creation order. Trials are made as they are needed, so the list grows. */
  readonly trials: readonly Trial<C, M, State>[];
  /** Drawn at random unless it was given. A resume keeps it. */
  readonly seed: number;
  /** How many trials there will be in the end, if that is known. */
  readonly plannedTrials: number | undefined;
  /** How many trials have each status. */
  readonly counts: Readonly<Record<TrialStatus, number>>;
}

/**
 * Hooks that observe an experiment. They run in the driver, after the change that they announce. A promise that
 * one returns is awaited before the next step, and an error that one throws ends the experiment, resumably.
 */
export interface Callback<C = Config, M = Metrics, State = unknown> {
  /** Once, before all else. After a resume, `experiment.trials` already holds the earlier trials. */
  onStart?(experiment: Experiment<C, M, State>): unknown;
  /** Each time that the trial starts to run: at first, after a pause and after a failure. */
  onTrialStart?(trial: Trial<C, M, State>): unknown;
  onTrialResult?(trial: Trial<C, M, State>, result: Result<C, M>): unknown;
  /** The checkpoint is on disk and recorded. One that retention drops before that is never announced. */
  onCheckpoint?(trial: Trial<C, M, State>, checkpoint: TrialCheckpoint<State>): unknown;
  onTrialPause?(trial: Trial<C, M, State>): unknown;
  /** Each failure. The status is `'PENDING'` if the trial will be tried again, and `'ERROR'` if not. */
  onTrialError?(trial: Trial<C, M, State>, error: Error): unknown;
  onTrialComplete?(trial: Trial<C, M, State>): unknown;
  /** After each step of the controller: at least twice a second, and up to once a result. */
  onStep?(experiment: Experiment<C, M, State>): unknown;
  /** Once, however the run ends. */
  onEnd?(experiment: Experiment<C, M, State>): unknown;
}

/** A callback that writes results to files, which the controller keeps in step with the saved state. */
export interface Logger extends Callback {
  /**
   * Makes the trial's files hold exactly `history`, whatever they hold now, a torn line included. Called on resume
   * for each unfinished trial, and when a failed trial goes back to its checkpoint.
   */
  rewind(trial: Trial, history: readonly Result[]): void;
  /** Writes out all that is buffered, or throws. Called before each commit of the state. */
  flush(): void | Promise<void>;
}

/** Ends a trial once any of these metrics has reached its value, or once the function returns true. */
export type StopRule<C = Config, M = Metrics> =
  Readonly<Record<string, number>> | ((trial: Trial<C, M>, result: Result<C, M>) => boolean);

export interface CheckpointOptions<C = Config, M = Metrics> {
  /** How many each trial keeps. The newest is always among them, or is kept besides. By default all. */
  keep?: number;
  /** Keep the best by this metric, rather than the newest. */
  scoreBy?: string;
  /** Which end of `scoreBy` is best. By default the experiment's mode, or else `'max'`. */
  mode?: Mode;
  /** A class trainable is saved after every this many iterations. */
  frequency?: number;
  /** A class trainable is saved when its trial ends. */
  atEnd?: boolean;
  /** The number in the checkpoint's name. By default they count from 0. */
  index?: (result: Result<C, M>) => number | undefined;
}

/** What one trial may have different from the rest of its experiment. */
export interface TrialOverrides<C = Config, M = Metrics> {
  resources?: ResourceRequest;
  stop?: StopRule<C, M>;
  maxFailures?: number;
  checkpoints?: CheckpointOptions<C, M>;
}
