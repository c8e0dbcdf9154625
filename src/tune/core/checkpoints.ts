// Names a trial's checkpoints, and decides which of them are kept.
import { inspect } from 'node:util';
import { InvalidArgumentError } from '../../common/errors.js';
import { numberOf } from '../score.js';
import type { CheckpointOptions, Result } from '../types.js';
import type { Instruction } from './messages.js';
import type { CheckpointKind, CheckpointRecord, TrialRecord, TrialState } from './state.js';

/** `metric` scores the checkpoints for display when `scoreBy` does not. */
export type CheckpointPolicy = CheckpointOptions & { metric?: string };

export class CheckpointLedger {
  readonly #policy: CheckpointPolicy;
  readonly #instruct: (instruction: Instruction) => void;

  constructor(policy: CheckpointPolicy, instruct: (instruction: Instruction) => void) {
    this.#policy = policy;
    this.#instruct = instruct;
  }

  policyOf({ overrides }: TrialState): CheckpointPolicy {
    return overrides.checkpoints ? { ...this.#policy, ...overrides.checkpoints } : this.#policy;
  }

  /** Asks the trial's runner for the checkpoint that goes with `result`, once. */
  save(trial: TrialState, result: Result): void {
    if (trial.saving) return;
    const policy = this.policyOf(trial);
    const checkpoint = nameCheckpoint(trial, policy);
    result.checkpoint_dir_name = checkpoint.name;
    trial.saving = checkpoint;
    this.discard(trial, displaced(trial.checkpoints, policy));
    this.#instruct({ type: 'save', trial, checkpoint });
  }

  saved(trial: TrialState, kind: CheckpointKind): void {
    const checkpoint = trial.saving!;
    trial.saving = undefined;
    checkpoint.kind = kind;
    this.#keep(trial, checkpoint);
  }

  /** Gives up on the checkpoint that the trial's runner was asked for. False if there is none. */
  abandon(trial: TrialState): boolean {
    const wasSaving = trial.saving !== undefined;
    trial.saving = undefined;
    return wasSaving;
  }

  /** Makes a copy of the source's newest checkpoint the trial's newest. False if the source has none. */
  copy(source: TrialState, trial: TrialState): boolean {
    const original = source.checkpoints.at(-1);
    if (!original) return false;
    const { kind, score, checksum } = original;
    const checkpoint = { ...nameCheckpoint(trial, this.policyOf(trial)), kind, score, checksum };
    this.#instruct({ type: 'copy', trial, checkpoint, source, original });
    this.#keep(trial, checkpoint);
    return true;
  }

  discard(trial: TrialState, checkpoints: readonly CheckpointRecord[]): void {
    for (const checkpoint of checkpoints) {
      const position = trial.checkpoints.indexOf(checkpoint);
      if (position < 0) continue;
      trial.checkpoints.splice(position, 1);
      this.#instruct({ type: 'discard', trial, checkpoint });
    }
  }

  #keep(trial: TrialState, checkpoint: CheckpointRecord): void {
    trial.checkpoints.push(checkpoint);
    this.discard(trial, surplus(trial.checkpoints, this.policyOf(trial)));
  }
}

/** The record of a checkpoint that goes with the trial's last result. Its kind is known once it is saved. */
function nameCheckpoint(trial: TrialRecord, policy: CheckpointPolicy): CheckpointRecord {
  const result = trial.lastResult;
  const index = (result && chosenIndex(policy, result)) ?? trial.highestCheckpointIndex + 1;
  // No name is used twice: its first owner may be what the saved state would resume from.
  const suffix = index > trial.highestCheckpointIndex ? '' : `_${trial.namedCheckpoints}`;
  trial.highestCheckpointIndex = Math.max(trial.highestCheckpointIndex, index);
  trial.namedCheckpoints++;
  const metric = policy.scoreBy ?? policy.metric;
  return {
    name: `checkpoint_${String(index).padStart(6, '0')}${suffix}`,
    kind: 'value',
    iteration: result?.training_iteration ?? 0,
    timeTotalS: result?.time_total_s ?? 0,
    score: metric === undefined ? undefined : numberOf(result, metric),
  };
}

function chosenIndex(policy: CheckpointPolicy, result: Result): number | undefined {
  const index = policy.index?.(result);
  if (index === undefined || (Number.isSafeInteger(index) && index >= 0)) return index;
  throw new InvalidArgumentError(
    `Option "checkpoints.index" must return a whole number, at least 0, but returned ${inspect(index)}.`,
  );
}

/** The checkpoints that retention drops. The newest is never among them. */
function surplus(checkpoints: readonly CheckpointRecord[], policy: CheckpointPolicy): CheckpointRecord[] {
  const { keep = Infinity, scoreBy, mode = 'max' } = policy;
  if (checkpoints.length <= keep) return [];
  if (scoreBy === undefined) return checkpoints.slice(0, -keep);

  const merit = ({ score }: CheckpointRecord): number =>
    Number.isFinite(score) ? score! * (mode === 'max' ? 1 : -1) : -Number.MAX_VALUE;
  // The sort is stable, so of two equals the older goes.
  const worstFirst = checkpoints.toSorted((a, b) => merit(a) - merit(b));
  return worstFirst.slice(0, -keep).filter((checkpoint) => checkpoint !== checkpoints.at(-1));
}

/**
 * The checkpoints that one more would push out by age. Dropping them first frees their memory for it. One is
 * always left, because the new one may yet fail.
 */
function displaced(checkpoints: readonly CheckpointRecord[], policy: CheckpointPolicy): CheckpointRecord[] {
  const { keep = Infinity, scoreBy } = policy;
  return scoreBy === undefined ? surplus(checkpoints, { keep: Math.max(1, keep - 1) }) : [];
}
