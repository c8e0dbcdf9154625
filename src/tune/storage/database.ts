// An experiment's state in LMDB. One commit is one transaction, so the file always holds one moment of the run.
import { rm, writeFile } from 'node:fs/promises';
import type * as Lmdb from 'lmdb';
import { deserialize } from 'mobula';
import { TuneError } from '../../common/errors.js';
import { KB } from '../../common/sizes.js';
import type { Site } from './site.js';

/** Raised whenever an older mobula would misread what a newer one writes. */
const FORMAT_VERSION = 1;
/** More than a new database and its lock file take. */
const PROBE_BYTES = 64 * KB;
const MDB_INVALID = -30793;

type Key =
  | ['experiment']
  | ['trial', index: number]
  | ['configs', index: number]
  | ['results', index: number, commit: number]
  | ['advice', commit: number];

type KeyStart = [Key[0], ...number[]];

export type Row = [key: Key, value: Uint8Array];

const loadLmdb = (): Promise<typeof Lmdb> =>
  import('lmdb').catch((cause) => {
    const remedy = 'It is an optional dependency of mobula: run npm install --include=optional';
    throw new TuneError(`Tune needs the package lmdb, which cannot be loaded. ${remedy}`, { cause });
  });

export class Database {
  readonly #lmdb: Lmdb.RootDatabase<Uint8Array>;
  readonly #path: string;

  static async open(site: Site): Promise<Database> {
    const [library] = await Promise.all([loadLmdb(), requireRoom(site.stateFile)]);
    return new Database(library, site, false);
  }

  /** It is open only while `read` runs, because until it is closed this process could not open it for writing. */
  static async inspect<T>(site: Site, read: (database: Database) => T): Promise<T> {
    const database = new Database(await loadLmdb(), site, true);
    try {
      return read(database);
    } finally {
      await database.close();
    }
  }

  private constructor({ open }: typeof Lmdb, { stateFile: path, address }: Site, readOnly: boolean) {
    this.#path = path;
    try {
      // With overlapping sync a commit would count before it is on disk.
      this.#lmdb = open({ path, readOnly, encoding: 'binary', overlappingSync: false });
    } catch (cause) {
      const problem = (cause as { code?: number }).code === MDB_INVALID ? 'is damaged' : 'cannot be opened';
      throw new TuneError(`The state of the experiment ${address} ${problem}: ${String(cause)}`, { cause });
    }
    const version = Number(this.#lmdb.get('version')?.toString() ?? FORMAT_VERSION);
    if (version <= FORMAT_VERSION) return;
    void this.close();
    throw new TuneError(
      `The experiment ${address} was saved by a newer mobula, in format ${version}. ` +
        `This one reads up to format ${FORMAT_VERSION}: upgrade it.`,
    );
  }

  /** The values of all keys that begin so, in the order of the keys. */
  read<Value>(...start: KeyStart): Value[] {
    return this.readBytes(...start).map((bytes) => deserialize(bytes) as Value);
  }

  readBytes(...start: KeyStart): Uint8Array[] {
    return Array.from(this.#lmdb.getRange({ start, end: [...start, Infinity] }), ({ value }) => value);
  }

  /** Resolves once the rows are on disk. */
  async write(rows: readonly Row[]): Promise<void> {
    const lmdb = this.#lmdb;
    try {
      await lmdb.batch(() => {
        void lmdb.put('version', Buffer.from(String(FORMAT_VERSION)));
        for (const [key, value] of rows) void lmdb.put(key, value);
      });
    } catch (error) {
      // The reason comes in a promise of its own.
      const reason = await (error as { commitError?: Promise<never> }).commitError?.catch((thrown) => thrown);
      await requireRoom(this.#path);
      throw reason ?? error;
    }
  }

  close(): Promise<void> {
    return this.#lmdb.close();
  }
}

/** On a full disk LMDB dies of SIGBUS as it opens, and calls a short write an I/O error. This throws ENOSPC. */
async function requireRoom(path: string): Promise<void> {
  const probe = `${path}-probe`;
  await writeFile(probe, Buffer.alloc(PROBE_BYTES, 1)).finally(() => rm(probe, { force: true }));
}
