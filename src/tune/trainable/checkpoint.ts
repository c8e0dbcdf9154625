// What a trainable hands over as a directory checkpoint, and what a checkpoint of either kind is in transit.
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { ObjectRef } from 'mobula';
import { InvalidArgumentError, TuneError } from '../../common/errors.js';
import type { CheckpointKind } from '../core/state.js';

/** A checkpoint's content. Whoever is given one releases its ref. */
export type Content = { kind: 'value'; ref: ObjectRef<unknown> } | { kind: 'directory'; path: string };

export function release(content: Content | undefined): void {
  if (content?.kind === 'value') content.ref.release();
}

/** The error for reading a checkpoint as the kind that it is not. */
export function wrongKind(kind: CheckpointKind): TuneError {
  const method = kind === 'value' ? 'load()' : 'asDirectory()';
  return new TuneError(`This checkpoint is a ${kind}. Read it with ${method}.`);
}

/** A checkpoint that is a directory of files. */
export class Checkpoint {
  readonly path: string;

  private constructor(path: string) {
    this.path = path;
  }

  /** The files are copied while `report` is awaited. After that the directory may be changed or removed. */
  static fromDirectory(path: string | URL): Checkpoint {
    if (path instanceof URL) return new Checkpoint(fileURLToPath(path));
    if (typeof path === 'string' && path !== '') return new Checkpoint(resolve(path));
    throw new InvalidArgumentError('Checkpoint.fromDirectory() needs the path of a directory.');
  }

  async asDirectory(): Promise<string> {
    return this.path;
  }
}
