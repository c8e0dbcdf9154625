// The names of trials and of what lies in their directories.
import { createHash } from 'node:crypto';
import { tellingLeaves } from '../plain.js';
import type { Config } from '../types.js';

const MAX_TAG_LENGTH = 80;
const MAX_PART_LENGTH = 16;

/** Holds the experiment's state, beside the trials' directories. */
export const STATE_DIRECTORY = '.mobula';

/** Tells apart the trials of different experiments. */
export const idPrefix = (experimentName: string): string =>
  createHash('sha256').update(experimentName).digest('hex').slice(0, 5);

export const trialId = (prefix: string, index: number): string =>
  `${prefix}_${String(index).padStart(5, '0')}`;

/** The id makes it unique. The rest is a hint for people, in characters that every file system and shell takes. */
export function directoryName(id: string, config: Config): string {
  const safe = (text: string): string => text.slice(0, MAX_PART_LENGTH).replace(/[^\w.+-]/g, '_');
  let tag = '';
  for (const [key, value] of tellingLeaves(config)) {
    const shown =
      typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(4)) : value;
    const part = `${tag ? ',' : '_'}${safe(key.slice(key.lastIndexOf('/') + 1))}=${safe(String(shown))}`;
    if (tag.length + part.length > MAX_TAG_LENGTH) break;
    tag += part;
  }
  return `trial_${id}${tag.replace(/\.$/, '_')}`;
}

/** The index of the trial whose directory has this name, or undefined if it is no trial's. */
export function trialIndexOf(name: string): number | undefined {
  const match = /^trial_[\da-f]{5}_(\d{5,})(_|$)/.exec(name);
  return match ? Number(match[1]) : undefined;
}

/** Where a checkpoint is put together, so that its own name never shows a part of it. */
export const stagingName = (checkpointName: string): string => `.${checkpointName}.tmp`;

export const isCheckpointName = (name: string): boolean =>
  /^(checkpoint_\d{6,}(_\d+)?|\.checkpoint_[\d_]+\.tmp)$/.test(name);

/** Whether Tune, rather than the trainable, writes what has this name in a trial's directory. */
export const isTunesOwn = (name: string): boolean =>
  isCheckpointName(name) || /^(params\.json|result\.json|progress\.csv|error\.txt)$|\.mobula$/.test(name);
