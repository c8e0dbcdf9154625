// What users and plug-ins are given of a trial: a read-only window on its state.
import { join } from 'node:path';
import { inspect } from 'node:util';
import {
  configOf,
  type CheckpointKind,
  type CheckpointRecord,
  type TrialRecord,
  type TrialState,
} from './core/state.js';
import { wrongKind } from './trainable/checkpoint.js';
import type { Result, Trial, TrialCheckpoint } from './types.js';

/** Where views get what a trial's state does not hold. */
export interface Sources {
  readonly directory: string;
  history(trial: TrialRecord): Promise<Result[]>;
  /** Its value, or its directory. */
  read(trial: TrialState, checkpoint: CheckpointRecord): Promise<unknown>;
}

export function withView(record: TrialRecord, sources: Sources): TrialState {
  const trial = record as TrialRecord & { view: Trial };
  trial.view = new TrialView(trial, sources);
  return trial;
}

export class TrialView implements Trial {
  readonly #trial: TrialState;
  readonly #sources: Sources;
  #checkpointViews: WeakMap<CheckpointRecord, TrialCheckpoint> | undefined;

  constructor(trial: TrialState, sources: Sources) {
    this.#trial = trial;
    this.#sources = sources;
  }

  get id() {
    return this.#trial.id;
  }
  get index() {
    return this.#trial.index;
  }
  get config() {
    return configOf(this.#trial);
  }
  get status() {
    return this.#trial.status;
  }
  get resources() {
    return this.#trial.resources;
  }
  get lastResult() {
    return this.#trial.lastResult;
  }
  get error() {
    return this.#trial.error;
  }
  get numFailures() {
    return this.#trial.numFailures;
  }
  get checkpoint() {
    const newest = this.#trial.checkpoints.at(-1);
    return newest && this.viewOf(newest);
  }
  get checkpoints() {
    return this.#trial.checkpoints.map((record) => this.viewOf(record));
  }
  get directory() {
    return join(this.#sources.directory, this.#trial.directoryName);
  }

  history(): Promise<Result[]> {
    return this.#sources.history(this.#trial);
  }

  viewOf(record: CheckpointRecord): TrialCheckpoint {
    const views = (this.#checkpointViews ??= new WeakMap());
    if (!views.has(record)) views.set(record, this.#createView(record));
    return views.get(record)!;
  }

  toJSON(): object {
    const { id, config, status, resources, lastResult, error, numFailures, checkpoint, directory } = this;
    return { id, config, status, resources, lastResult, error, numFailures, checkpoint, directory };
  }

  [inspect.custom](): object {
    return this.toJSON();
  }

  #createView(record: CheckpointRecord): TrialCheckpoint {
    const { name, iteration, score } = record;
    const read = (kind: CheckpointKind): Promise<unknown> =>
      kind === record.kind ? this.#sources.read(this.#trial, record) : Promise.reject(wrongKind(record.kind));
    return {
      name,
      path: join(this.directory, name),
      iteration,
      score,
      load: () => read('value'),
      asDirectory: () => read('directory') as Promise<string>,
    };
  }
}
