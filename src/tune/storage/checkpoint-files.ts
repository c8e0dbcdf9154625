// One checkpoint's directory: how it is put there whole, made lasting, and read back with its checksum checked.
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { deserialize, loadObject, saveObject, type ObjectRef } from 'mobula';
import { ObjectLostError, TuneError } from '../../common/errors.js';
import type { CheckpointRecord, TrialRecord } from '../core/state.js';
import type { Content } from '../trainable/checkpoint.js';
import { checksumTree, hasCode, localFiles, readWhole, sync, syncTree } from './files.js';
import { stagingName } from './names.js';
import type { Site } from './site.js';

const VALUE_FILE = 'value.mobula';

export class CheckpointFiles {
  /** Relative to the experiment. */
  readonly key: string;
  readonly path: string;
  readonly record: CheckpointRecord;
  readonly #site: Site;

  constructor(site: Site, trial: TrialRecord, record: CheckpointRecord) {
    this.#site = site;
    this.record = record;
    this.key = `${trial.directoryName}/${record.name}`;
    this.path = join(site.directory, this.key);
  }

  /** `fill` writes into an empty directory, which then takes the checkpoint's name. */
  async create(fill: (directory: string) => Promise<unknown>, name = this.record.name): Promise<void> {
    const staging = join(dirname(this.path), stagingName(name));
    try {
      mkdirSync(staging, { recursive: true });
      await fill(staging);
      renameSync(staging, this.path);
    } catch (error) {
      await rm(staging, { recursive: true, force: true });
      if (!hasCode(error, 'ENOTEMPTY')) throw error;
      throw new TuneError(
        `${this.path} exists already. Such names are Tune's: write your own files elsewhere.`,
      );
    }
  }

  writeValue(ref: ObjectRef<unknown>): Promise<void> {
    return this.create((directory) => saveObject(ref, join(directory, VALUE_FILE)));
  }

  /** After this it survives a power cut. Resolves to its size in bytes. */
  async secure(): Promise<number> {
    const checksum = async (): Promise<void> => {
      if (this.record.kind === 'directory') this.record.checksum ??= await checksumTree(this.path);
    };
    await Promise.all([checksum(), this.#site.bucket?.push(this.key, this.path) ?? syncTree(this.path)]);
    if (!this.#site.bucket) await sync(dirname(this.path));
    return (await localFiles.list(this.path)).reduce((sum, { sizeBytes = 0 }) => sum + sizeBytes, 0);
  }

  /** Brings it to this machine, if it is only in a bucket. */
  async fetch(): Promise<void> {
    const { bucket } = this.#site;
    if (!bucket || existsSync(this.path)) return;
    await this.#site.openWorkingCopy();
    // Another reader may be fetching it too, and then the first to finish wins.
    await this.create(
      (directory) => bucket.pull(this.key, directory),
      `checkpoint_${process.hrtime.bigint()}`,
    ).catch((error) => existsSync(this.path) || Promise.reject(error));
  }

  /** For a runner. This and `read` reject with `ObjectLostError` if it is damaged or gone. */
  async open(): Promise<Content> {
    if (this.record.kind === 'directory') return { kind: 'directory', path: await this.#checkedPath() };
    return { kind: 'value', ref: await this.#reading(() => loadObject(join(this.path, VALUE_FILE))) };
  }

  /** The value, or the directory's path, for a user, who may have no runtime. */
  read(): Promise<unknown> {
    if (this.record.kind === 'directory') return this.#checkedPath();
    return this.#reading(async () => deserialize(await readWhole(join(this.path, VALUE_FILE))));
  }

  #checkedPath(): Promise<string> {
    const { checksum } = this.record;
    return this.#reading(async () => {
      if (checksum === undefined || checksum === (await checksumTree(this.path))) return this.path;
      throw new ObjectLostError('Its checksum has changed.');
    });
  }

  async #reading<T>(read: () => Promise<T>): Promise<T> {
    await this.fetch();
    return read().catch((cause) => {
      if (!hasCode(cause, 'ENOENT', ObjectLostError.code)) throw cause;
      throw new ObjectLostError(`The checkpoint ${this.#site.address}/${this.key} is damaged or missing.`, {
        cause,
      });
    });
  }
}
