// What a trainable is given while it runs, and the forms that it can take.
import type { Metrics, ReadableCheckpoint } from '../types.js';
import type { Checkpoint } from './checkpoint.js';

/** `State` is what its checkpoints hold, and `M` what it reports. */
export interface Context<State = unknown, M = Metrics> {
  readonly trialId: string;
  /** The trial's own directory, for whatever it wants to write. */
  readonly directory: string;
  /** Aborted when the trial is to pause or stop. */
  readonly signal: AbortSignal;
  /** The checkpoint to carry on from, or undefined at a fresh start. */
  readonly checkpoint: ReadableCheckpoint<State> | undefined;
  /** Reports one iteration. Await it: it throws when the trial is to pause or stop. */
  report(metrics: M | number, options?: { checkpoint?: State | Checkpoint }): Promise<void>;
}

export type Reduction = 'sum' | 'mean' | 'min' | 'max';

export type Reducible = number | number[] | Float32Array | Float64Array;

/** The context of one worker of a data-parallel trial. Only rank 0's results and checkpoints count. */
export interface ParallelContext<State = unknown, M = Metrics> extends Context<State, M> {
  readonly rank: number;
  readonly worldSize: number;
  /** Combines every worker's value, element by element, and gives each the outcome. By default their sum. */
  allReduce(value: number, reduction?: Reduction): Promise<number>;
  allReduce<Value extends Reducible>(value: Value, reduction?: Reduction): Promise<Value>;
}

type Awaitable<T> = T | Promise<T>;

/** It reports through its context, yields its results, or returns one. */
export type TrainFunction<C, Ctx, M = Metrics> = (
  config: C,
  context: Ctx,
) =>
  | Awaitable<M | number | void>
  | Iterator<M | number, M | number | void>
  | AsyncIterator<M | number, M | number | void>;

/** What a class trainable is given: it returns its results rather than reporting them. */
export type ClassContext = Pick<Context, 'trialId' | 'directory' | 'signal'>;

export interface TrainInstance<C, State = unknown, M = Metrics> {
  setup?(config: C, context: ClassContext): unknown;
  /** One iteration. A result with `done: true` is the last. */
  step(): Awaitable<M | number>;
  /** A storable value, or `Checkpoint.fromDirectory(path)`. */
  save?(): Awaitable<State>;
  /** Follows `setup`, with what `save` returned. */
  restore?(state: State): unknown;
  cleanup?(): unknown;
}
