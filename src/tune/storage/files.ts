// Copies, checksums and syncs the trees of files that directory checkpoints are made of.
import { constants, copyFileSync, readdirSync, statSync } from 'node:fs';
import { copyFile, mkdir, open, type FileHandle } from 'node:fs/promises';
import { constants as os } from 'node:os';
import { join } from 'node:path';
import { TuneError } from '../../common/errors.js';
import { GB, KB, MB } from '../../common/sizes.js';
import { nextTurn } from '../../common/timers.js';

const CHUNK_BYTES = MB;
// A trip to the thread pool costs more than a small operation does, so those are done in place, a few at a time.
const SMALL_FILE_BYTES = 64 * KB;
const ENTRIES_PER_TURN = 32;

/** How many files are worked on at once. */
export const PARALLEL = { concurrency: 8 };

/** Chooses among the names directly in a directory. */
export type Filter = (name: string) => boolean;

export interface TreeEntry {
  /** Relative to the root of the tree. */
  path: string;
  /** Undefined for a directory. */
  sizeBytes: number | undefined;
  mode: number;
}

/** One machine's files, as far as moving a tree needs them. */
export interface Files {
  /** Everything below the directory, each directory before what it holds. Links are followed. */
  list(directory: string, wanted?: Filter): Promise<TreeEntry[]>;
  /** One chunk. */
  read(path: string, offset: number): Promise<Uint8Array>;
  write(root: string, entry: TreeEntry, offset: number, bytes: Uint8Array): Promise<void>;
}

export const localFiles: Files = {
  list: (directory, wanted) => listTree(directory, '', [], wanted),
  read: (path, offset) =>
    withFile(open(path), async (file) => {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, offset);
      return buffer.subarray(0, bytesRead);
    }),
  async write(root, { path, sizeBytes, mode }, offset, bytes) {
    if (sizeBytes === undefined) return void (await mkdir(join(root, path), { recursive: true }));
    await withFile(open(join(root, path), offset ? 'a' : 'w', mode | 0o600), (file) => file.writeFile(bytes));
  },
};

async function listTree(
  root: string,
  below: string,
  entries: TreeEntry[],
  wanted?: Filter,
): Promise<TreeEntry[]> {
  for (const name of readdirSync(join(root, below)).sort()) {
    if (wanted && !wanted(name)) continue;
    const path = join(below, name);
    if ((entries.length + 1) % ENTRIES_PER_TURN === 0) await nextTurn();
    const found = statSync(join(root, path));
    if (!found.isFile() && !found.isDirectory()) {
      throw new TuneError(`${join(root, path)} cannot be part of a checkpoint: it is no file or directory.`);
    }
    entries.push({ path, sizeBytes: found.isFile() ? found.size : undefined, mode: found.mode & 0o777 });
    if (found.isDirectory()) await listTree(root, path, entries);
  }
  return entries;
}

/** Copies what is in one directory into another that exists, on the same machine or not. */
export async function copyTree(
  source: Files,
  from: string,
  target: Files,
  to: string,
  wanted?: Filter,
): Promise<void> {
  for (const [position, entry] of (await source.list(from, wanted)).entries()) {
    const path = join(from, entry.path);
    if (!entry.sizeBytes) {
      await target.write(to, entry, 0, new Uint8Array());
    } else if (source === localFiles && target === localFiles) {
      const isInPlace = entry.sizeBytes <= SMALL_FILE_BYTES && (position + 1) % ENTRIES_PER_TURN !== 0;
      await (isInPlace ? copyFileSync : copyFile)(path, join(to, entry.path), constants.COPYFILE_FICLONE);
    } else {
      for (let offset = 0; offset < entry.sizeBytes; offset += CHUNK_BYTES) {
        await target.write(to, entry, offset, await source.read(path, offset));
      }
    }
  }
}

/** Unlike `readFile`, this takes more than 2 GB. */
export function readWhole(path: string): Promise<Uint8Array> {
  return withFile(open(path), async (file) => {
    const bytes = Buffer.alloc((await file.stat()).size);
    for (let offset = 0; offset < bytes.length; offset += GB)
      await file.read(bytes.subarray(offset, offset + GB), { position: offset });
    return bytes;
  });
}

/** Covers every name, size and byte. */
export async function checksumTree(directory: string): Promise<number> {
  const { crc32 } = process.getBuiltinModule('node:zlib');
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  let checksum = 0;
  for (const { path, sizeBytes } of await localFiles.list(directory)) {
    checksum = crc32(JSON.stringify([path, sizeBytes]), checksum);
    if (!sizeBytes) continue;
    await withFile(open(join(directory, path)), async (file) => {
      for (let bytesRead; ({ bytesRead } = await file.read(chunk, 0, CHUNK_BYTES)).bytesRead > 0;) {
        checksum = crc32(chunk.subarray(0, bytesRead), checksum);
      }
    });
  }
  return checksum;
}

export async function syncTree(directory: string): Promise<void> {
  for (const { path } of await localFiles.list(directory)) await sync(join(directory, path));
  await sync(directory);
}

/** Forces a file, or the names in a directory, onto the disk. */
export function sync(path: string): Promise<void> {
  return withFile(open(path), (file) => file.sync());
}

async function withFile<T>(opening: Promise<FileHandle>, use: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await opening;
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException | undefined)?.code as string);
}

export function orIfMissing<T, Otherwise>(work: Promise<T>, otherwise: Otherwise): Promise<T | Otherwise> {
  return work.catch((error) => (hasCode(error, 'ENOENT') ? otherwise : Promise.reject(error)));
}

/** LMDB gives its codes as numbers. */
export function isDiskFull(error: unknown): boolean {
  const { code, cause } = (error ?? {}) as NodeJS.ErrnoException;
  const codes: unknown[] = ['ENOSPC', 'EDQUOT', os.errno.ENOSPC, os.errno.EDQUOT];
  return codes.includes(code) || (cause !== undefined && isDiskFull(cause));
}
