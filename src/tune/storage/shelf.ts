// The lasting home of an experiment, as far as a directory and a bucket are alike.
import { copyFile, mkdir, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { orIfMissing, sync } from './files.js';

/** Keys are paths relative to the experiment. */
export interface Shelf {
  /** The names directly below a key. */
  list(key: string): Promise<string[]>;
  /** By the storage's own clock. Undefined if there is no such file. */
  modifiedMs(key: string): Promise<number | undefined>;
  /** Writes an empty file. */
  touch(key: string): Promise<void>;
  /** With all that is below it. */
  remove(key: string): Promise<void>;
  /** A reader sees the old content or the new, never a part. */
  upload(key: string, file: string): Promise<void>;
  /** False if there is no such file. */
  download(key: string, file: string): Promise<boolean>;
}

export function directoryShelf(root: string): Shelf {
  const pathOf = (key: string): string => join(root, key);
  return {
    list: (key) => orIfMissing(readdir(pathOf(key)), []),
    modifiedMs: async (key) => (await orIfMissing(stat(pathOf(key)), undefined))?.mtimeMs,
    async touch(key) {
      await mkdir(dirname(pathOf(key)), { recursive: true });
      await writeFile(pathOf(key), '');
    },
    remove: (key) => rm(pathOf(key), { recursive: true, force: true }),
    async upload(key, file) {
      const staging = `${pathOf(key)}.tmp`;
      await copyFile(file, staging);
      await sync(staging);
      await rename(staging, pathOf(key));
      await sync(dirname(staging));
    },
    download: (key, file) =>
      orIfMissing(
        copyFile(pathOf(key), file).then(() => true),
        false,
      ),
  };
}
