// The interface between Tune's controller and a trial scheduler: events in, plain instructions out.
import type { Config, Mode, Result, Trial } from '../types.js';

/**
 * What becomes of the trial that has just reported.
 *
 * - `'continue'`: it runs on.
 * - `'stop'`: it is terminated.
 * - `'pause'`: it gives up its resources and joins the back of the queue, behind trials that have not
 *   started yet, so paused trials resume in turn.
 * - `'hold'`: it is paused and stays so until an instruction resumes or stops it. A held trial does not count
 *   against `maxConcurrent` or `maxPending`.
 *
 * A pause or a hold waits for a checkpoint. Until one comes, the trial runs on and the scheduler sees its
 * results; answering those with `'continue'` leaves the earlier request standing.
 */
export type Decision = 'continue' | 'pause' | 'hold' | 'stop';

/** An order about any trial. One about a trial that has ended is ignored. */
export type Instruction =
  /** Queues a held trial, ahead of new ones, or withdraws a hold that still waits for its checkpoint. */
  | { type: 'resume'; trialId: string }
  | { type: 'stop'; trialId: string }
  /**
   * Pauses the trial without waiting for a checkpoint of its own, and queues it to restart from the newest
   * checkpoint of `sourceId` with `config`. It keeps counting its own `training_iteration`. If the source has
   * no checkpoint, nothing changes.
   */
  | { type: 'exploit'; trialId: string; sourceId: string; config: Config };

/** What a scheduler or a stopper learns about its experiment. */
export interface ExperimentInfo {
  metric?: string;
  mode?: Mode;
  /** The experiment's seed, which a resume keeps. */
  seed: number;
  /** In creation order and always up to date, the trials from before a resume included. */
  readonly trials: readonly Trial[];
}

/** How a scheduler or a stopper starts, and how its state outlives the process. */
export interface Resumable {
  /** Comes first, and forgets any earlier experiment. */
  setup?(experiment: ExperimentInfo): void;
  /**
   * Plain data that says what has changed since the last call, or undefined if nothing has. Tune appends it to
   * the experiment in the same transaction as the events that caused it.
   */
  save?(): unknown;
  /** On resume, right after `setup`: all that `save` has ever returned, oldest first. */
  restore?(saved: unknown[]): void;
}

/** Decides which trials run on. Every method is synchronous. An iteration that is run again is not shown again. */
export interface Scheduler extends Resumable {
  /** A trial has been created, or is tried again after it had ended. Not repeated on resume. */
  onTrialAdd?(trial: Trial): void;
  onTrialResult(trial: Trial, result: Result): Decision;
  /** A trial has reached TERMINATED or ERROR, for any reason, this scheduler's own orders included. */
  onTrialEnd?(trial: Trial): void;
  /**
   * Every unfinished trial is held and no new one will come. If the instructions that follow neither resume
   * nor stop a held trial, Tune stops them all, so no scheduler can leave an experiment waiting for ever.
   */
  onIdle?(): void;
  /** The orders not handed over yet. Asked for after each call above, once its decision has been applied. */
  takeInstructions?(): Instruction[];
}
