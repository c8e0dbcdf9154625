// Finds the experiments at a path that a person has given.
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { TuneError } from '../common/errors.js';
import { STATE_DIRECTORY } from '../tune/storage/names.js';

export const isExperiment = (path: string): boolean =>
  path.includes('://') || existsSync(join(path, STATE_DIRECTORY));

export function experimentsIn(path: string): string[] {
  if (!existsSync(path)) throw new TuneError(`There is no directory ${path}.`);
  const found = readdirSync(path)
    .map((name) => join(path, name))
    .filter(isExperiment);
  if (found.length > 0) return found;
  throw new TuneError(`${path} holds no experiment. Give the "storagePath/name" of one.`);
}

/** The experiment itself, or those of a storage path. */
export const experimentsAt = (path: string): string[] =>
  path.includes('://') ? [path] : isExperiment(path) ? [resolve(path)] : experimentsIn(resolve(path));
