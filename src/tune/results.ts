// The outcome of an experiment, from a run or from its saved state.
import { deserialize } from 'mobula';
import { InvalidArgumentError, TuneError } from '../common/errors.js';
import { flag, options, validate } from '../common/validate.js';
import type { TrialRecord } from './core/state.js';
import { location } from './options.js';
import { scoreEntries, scoreOf, type ScoreOptions } from './score.js';
import { CheckpointFiles } from './storage/checkpoint-files.js';
import { Database } from './storage/database.js';
import { historyOf, readTrials, type ExperimentRecord, type SavedResult } from './storage/records.js';
import { Site } from './storage/site.js';
import type { Config, Metrics, Mode, Result, Trial } from './types.js';
import { withView, type Sources } from './views.js';

const bestSchema = options(scoreEntries);
const loadSchema = options({ sharedStorage: flag });

export class Results<C = Config, M = Metrics, State = unknown> {
  readonly name: string;
  /** What `load` takes. */
  readonly directory: string;
  readonly metric: string | undefined;
  readonly mode: Mode | undefined;
  /** In creation order. */
  readonly trials: readonly Trial<C, M, State>[];

  /** @internal */
  constructor(experiment: Pick<Results<C, M, State>, 'name' | 'directory' | 'metric' | 'mode' | 'trials'>) {
    this.name = experiment.name;
    this.directory = experiment.directory;
    this.metric = experiment.metric;
    this.mode = experiment.mode;
    this.trials = experiment.trials;
  }

  /** The errors of the trials that failed. */
  get errors(): Error[] {
    return this.trials.flatMap(({ error }) => error ?? []);
  }

  /** The trial whose last result is best. One that failed, or whose metric is missing or not finite, never is. */
  best(by: ScoreOptions = {}): Trial<C, M, State> & { readonly lastResult: Result<C, M> } {
    const { metric = this.metric, mode = this.mode } = validate('best()', bestSchema, by);
    if (metric === undefined || mode === undefined) {
      throw new InvalidArgumentError(
        'best() needs "metric" and "mode". Give them to tune.run() or to best().',
      );
    }
    let [best, bestScore] = [undefined as Trial<C, M, State> | undefined, -Infinity];
    for (const trial of this.trials) {
      const score = scoreOf(trial.lastResult as Result | undefined, metric, mode) ?? -Infinity;
      if (score > bestScore && !trial.error) [best, bestScore] = [trial, score];
    }
    if (best) return best as never;
    throw new TuneError(
      `No trial is best: none that did not fail has a finite "${metric}" in its last result.`,
    );
  }
}

/** Reads an experiment as it was last saved, even while it runs. */
export async function load<C = Config, M = Metrics, State = unknown>(
  directory: string | URL,
  loadOptions: { sharedStorage?: boolean } = {},
): Promise<Results<C, M, State>> {
  const { sharedStorage } = validate('tune.load()', loadSchema, loadOptions);
  const site = new Site(validate('tune.load()', location, directory), sharedStorage);
  try {
    const results = (await site.fetchState()) && (await readResults(site));
    if (results) return results as Results<C, M, State>;
  } finally {
    // Or whoever follows a running experiment would fill the disk with copies of its state.
    await site.removeWorkingCopy();
  }
  throw new TuneError(`${site.address} holds no experiment. Give tune.load() the "storagePath/name" of one.`);
}

/** @internal */
export function readResults(site: Site): Promise<Results | undefined> {
  return Database.inspect(site, (database) => {
    const [experiment] = database.read<ExperimentRecord>('experiment');
    const records = readTrials(database);
    const sources: Sources = {
      directory: site.directory,
      history: site.hasWorkingCopy ? historyInMemory(database, records) : (trial) => readHistory(site, trial),
      read: (trial, checkpoint) => new CheckpointFiles(site, trial, checkpoint).read(),
    };
    const trials = records.map((record) => withView(record, sources).view);
    return experiment && new Results({ ...experiment, directory: site.address, trials });
  });
}

function historyInMemory(database: Database, trials: TrialRecord[]): Sources['history'] {
  const pages = trials.map(({ index }) => database.readBytes('results', index));
  return async (trial) => historyOf(trial, pages[trial.index].map(deserialize<SavedResult[]>));
}

/** @internal */
export function readHistory(site: Site, trial: TrialRecord): Promise<Result[]> {
  return Database.inspect(site, (database) =>
    historyOf(trial, database.read<SavedResult[]>('results', trial.index)),
  );
}
