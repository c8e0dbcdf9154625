// Brings an experiment's files back in line with its saved state, after a run that may have been killed.
import { join } from 'node:path';
import pMap from 'p-map';
import type { TrialRecord } from '../core/state.js';
import { PARALLEL } from './files.js';
import { isCheckpointName, isTunesOwn, trialIndexOf } from './names.js';
import type { Site } from './site.js';

/** Removes the trials and checkpoints that the state does not name: no one was ever told that they were saved. */
export async function removeLeftovers(site: Site, trials: readonly TrialRecord[]): Promise<void> {
  const unsavedTrials = (await site.shelf.list('')).filter(
    (name) => (trialIndexOf(name) ?? -1) >= trials.length,
  );
  await pMap(unsavedTrials, (name) => site.remove(name), PARALLEL);

  const tidy = async ({ directoryName, checkpoints }: TrialRecord): Promise<void> => {
    const kept = new Set(checkpoints.map(({ name }) => name));
    for (const name of await site.shelf.list(directoryName)) {
      if (isCheckpointName(name) && !kept.has(name)) await site.remove(`${directoryName}/${name}`);
    }
  };
  await pMap(
    trials.filter((trial) => trial.phase !== 'ended' || trial.namedCheckpoints > 0),
    tidy,
    PARALLEL,
  );
}

/** Fetches what these trials wrote into their directories themselves, if that is only in a bucket. */
export async function fetchOwnFiles(
  { bucket, directory }: Site,
  trials: readonly TrialRecord[],
): Promise<void> {
  const pull = ({ directoryName }: TrialRecord): Promise<void> | undefined =>
    bucket?.pull(directoryName, join(directory, directoryName), (name) => !isTunesOwn(name));
  await pMap(trials, pull, PARALLEL);
}
