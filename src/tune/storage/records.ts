// Turns trials and their results into rows, and back. Only what is listed here is saved, so nothing live can be.
import { serialize } from 'mobula';
import { iterationOf, type TrialRecord, type TrialState } from '../core/state.js';
import type { Config, Mode, Result, TrialOverrides } from '../types.js';
import type { Database, Row } from './database.js';
import { canSerialize, type Placeholders } from './placeholders.js';

export interface ExperimentRecord {
  name: string;
  metric: string | undefined;
  mode: Mode | undefined;
  seed: number;
  spaceSignature: string;
  plannedSamples: number;
  /** Whether a stopper has ended the search. */
  isStopped: boolean;
  commitCount: number;
}

/** Its config is a position in the trial's `configs`, rather than a copy in every result. */
export type SavedResult = Omit<Result, 'config'> & { training_iteration: number; config: number };

export type SavedTrial = Omit<TrialRecord, 'configs' | 'lastResult'> & {
  lastResult: SavedResult | undefined;
};

export const packResult = (trial: TrialRecord, result: Result): SavedResult => ({
  ...result,
  config: trial.configs.lastIndexOf(result.config),
});

const unpackResult = (configs: readonly Config[], saved: SavedResult): Result =>
  ({ ...saved, config: configs[saved.config] }) as Result;

/** A snapshot, except that a checkpoint's record may still be given its checksum. */
export function packTrial(trial: TrialState, placeholders: Placeholders): SavedTrial {
  const { index, id, directoryName, sample, resources, status, phase, ticket, lastResult, exploit } = trial;
  const { judgedIteration, stopIteration, pauseInto, numFailures, error, saving } = trial;
  const { namedCheckpoints, highestCheckpointIndex } = trial;
  return {
    ...{ index, id, directoryName, sample, resources, status, phase, ticket, numFailures },
    ...{ judgedIteration, stopIteration, pauseInto, saving, namedCheckpoints, highestCheckpointIndex },
    overrides: withoutFunctions(trial.overrides),
    lastResult: lastResult && packResult(trial, lastResult),
    exploit: exploit && { sourceId: exploit.sourceId, config: placeholders.strip(exploit.config, id) },
    error: error && (canSerialize(error) ? error : bareError(error)),
    checkpoints: [...trial.checkpoints],
  };
}

export function configsRow(trial: TrialRecord, placeholders: Placeholders): Row {
  return [
    ['configs', trial.index],
    serialize(trial.configs.map((config) => placeholders.strip(config, trial.id))),
  ];
}

/** In creation order, with placeholders in their configs. */
export function readTrials(database: Database): TrialRecord[] {
  const allConfigs = database.read<Config[]>('configs');
  return database.read<SavedTrial>('trial').map((saved) => {
    const configs = allConfigs[saved.index];
    return { ...saved, configs, lastResult: saved.lastResult && unpackResult(configs, saved.lastResult) };
  });
}

/** Pages are only ever added. An iteration that was run again replaces its first run, and all that followed that. */
export function historyOf(
  trial: TrialRecord,
  pages: readonly SavedResult[][],
  length = iterationOf(trial),
): Result[] {
  const history: SavedResult[] = [];
  for (const saved of pages.flat()) history.splice(saved.training_iteration - 1, Infinity, saved);
  return history.slice(0, length).map((saved) => unpackResult(trial.configs, saved));
}

function withoutFunctions({ stop, checkpoints, ...others }: TrialOverrides): TrialOverrides {
  const data = Object.entries(checkpoints ?? {}).filter(([key]) => key !== 'index');
  return {
    ...others,
    stop: typeof stop === 'function' ? undefined : stop,
    checkpoints: Object.fromEntries(data),
  };
}

/** For an error that holds a ref. */
function bareError({ name, message, stack }: Error): Error {
  return Object.assign(new Error(message), { name, stack });
}
