// Where an experiment lives: in a local directory, in a shared one, or in a bucket with a local working copy.
import { existsSync, statfsSync } from 'node:fs';
import { mkdir, rm, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { InvalidArgumentError } from '../../common/errors.js';
import { Bucket } from './bucket.js';
import { orIfMissing } from './files.js';
import { STATE_DIRECTORY } from './names.js';
import { createScratch, removeScratch, scratchPath } from './scratch.js';
import { directoryShelf, type Shelf } from './shelf.js';

const STATE_KEY = `${STATE_DIRECTORY}/state.mdb`;

/** The `statfs` types on which LMDB's locks and mappings cannot be trusted. Most others are built on FUSE. */
const NETWORK_TYPES = new Set(
  Object.values({
    nfs: 0x6969,
    smb: 0x517b,
    smb2: 0xfe534d42,
    cifs: 0xff534d42,
    fuse: 0x65735546,
    v9fs: 0x01021997,
    ceph: 0x00c36400,
    afs: 0x5346414f,
    kafs: 0x6b414653,
    lustre: 0x0bd00bd0,
    gpfs: 0x47504653,
    beegfs: 0x19830326,
    gfs2: 0x01161970,
    ocfs2: 0x7461636f,
  }),
);

export class Site {
  /** What `load` takes: an absolute path, or a URL. */
  readonly address: string;
  /** Where the trials' directories are on this machine. */
  readonly directory: string;
  readonly shelf: Shelf;
  /** Set when `directory` is only a working copy. */
  readonly bucket: Bucket | undefined;
  /** Always on a local disk. */
  readonly stateFile: string;
  /** Set when the state file is only a working copy. It lasts no longer than this process. */
  readonly #scratch: string | undefined;
  #creation: Promise<unknown> | undefined;

  constructor(location: string, isShared?: boolean) {
    const scheme = /^([a-z][a-z\d+.-]*):\/\//i.exec(location)?.[1].toLowerCase();
    if (scheme && scheme !== 's3') {
      throw new InvalidArgumentError(
        `An experiment lives in a directory or under s3://, not under ${scheme}://.`,
      );
    }
    this.bucket = scheme ? new Bucket(location) : undefined;
    this.address = this.bucket?.address ?? resolve(location.replace(/^~(?=\/)/, homedir));
    this.shelf = this.bucket ?? directoryShelf(this.address);
    if (this.bucket || (isShared ?? isOnNetwork(this.address))) {
      this.#scratch = scratchPath();
    }
    this.directory = this.bucket ? this.#scratch! : this.address;
    this.stateFile = join(this.#scratch ?? this.address, STATE_KEY);
  }

  get hasWorkingCopy(): boolean {
    return this.#scratch !== undefined;
  }

  /** Comes before anything is fetched. */
  async openWorkingCopy(): Promise<void> {
    if (this.#scratch) await (this.#creation ??= createScratch(this.#scratch));
  }

  async removeWorkingCopy(): Promise<void> {
    if (this.#scratch) await removeScratch(this.#scratch);
    this.#creation = undefined;
  }

  /** Brings the state file here, if it lives elsewhere. False if there is none. */
  async fetchState(): Promise<boolean> {
    // An empty one is left by a kill while it was being created.
    if (!this.#scratch) return Boolean((await orIfMissing(stat(this.stateFile), undefined))?.size);
    await this.openWorkingCopy();
    await mkdir(dirname(this.stateFile));
    return this.shelf.download(STATE_KEY, this.stateFile);
  }

  /** Call it between transactions, when the file is a consistent snapshot. */
  async publishState(): Promise<void> {
    if (this.#scratch) await this.shelf.upload(STATE_KEY, this.stateFile);
  }

  async remove(key: string): Promise<void> {
    await rm(join(this.directory, key), { recursive: true, force: true });
    await this.bucket?.remove(key);
  }
}

function isOnNetwork(path: string): boolean {
  return existsSync(path) ? NETWORK_TYPES.has(statfsSync(path).type) : isOnNetwork(dirname(path));
}
