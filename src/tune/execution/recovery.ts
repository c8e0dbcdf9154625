// Reads what an earlier run saved, and refuses to go on where that would overwrite it or change its meaning.
import { inspect } from 'node:util';
import { TuneError } from '../../common/errors.js';
import type { AdviserDeltas } from '../core/advisers.js';
import type { TrialRecord } from '../core/state.js';
import type { Settings } from '../options.js';
import type { Database } from '../storage/database.js';
import { trialIndexOf } from '../storage/names.js';
import { readTrials, type ExperimentRecord } from '../storage/records.js';
import type { Site } from '../storage/site.js';

export interface Saved {
  /** Undefined if the experiment starts now. */
  experiment: ExperimentRecord | undefined;
  trials: TrialRecord[];
  advice: AdviserDeltas[];
}

export async function readSaved(
  database: Database,
  site: Site,
  settings: Settings,
  signature: string,
): Promise<Saved> {
  const refuse = (problem: string): never => {
    throw new TuneError(`The experiment ${site.address} ${problem}`);
  };
  const [experiment] = database.read<ExperimentRecord>('experiment');
  const trials = readTrials(database);
  if (!experiment && (await site.shelf.list('')).some((name) => trialIndexOf(name) !== undefined)) {
    refuse('already exists, but its state is missing. Use another name, or remove the directory.');
  }
  if (trials.length === 0) return { experiment: undefined, trials, advice: [] };
  if (!settings.resume) refuse('already exists. Continue it with "resume: true", or use another name.');

  for (const key of ['seed', 'metric', 'mode'] as const) {
    const [before, now] = [experiment[key], settings[key]];
    if (before === undefined || now === undefined || before === now) continue;
    refuse(`ran with ${key} ${inspect(before)}, and cannot resume with ${inspect(now)}. Use another name.`);
  }
  if (signature !== experiment.spaceSignature && trials.some(({ sample }) => sample)) {
    refuse('ran with another space. Give the same space again, or use another name.');
  }
  return { experiment, trials, advice: database.read<AdviserDeltas>('advice') };
}
