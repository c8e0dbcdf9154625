// Measures what a process and all its descendants hold, from Linux's /proc.
import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';

const KB = 1024;
const BLOCK_BYTES = 512;

/** Processes, threads and descriptors come and go while they are being looked at. */
function unlessGone(read, otherwise) {
  try {
    return read();
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return otherwise;
    throw error;
  }
}

const list = (path) => unlessGone(() => readdirSync(path), []);
const read = (path) => unlessGone(() => readFileSync(path, 'utf8'), '');

/** The process and its descendants. Not every kernel lists a process's children, so this reads every parent. */
export function processTree(rootPid = process.pid) {
  const parents = list('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => [Number(pid), Number(/\) \S (\d+) [^)]*$/.exec(read(`/proc/${pid}/stat`))?.[1])]);
  const tree = [rootPid];
  for (const ancestor of tree) for (const [pid, parent] of parents) if (parent === ancestor) tree.push(pid);
  return tree;
}

/** The paths in /proc of a process's open files whose targets match. */
export function openFiles(pid, pattern) {
  const paths = list(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`);
  return paths.filter((path) => pattern.test(unlessGone(() => readlinkSync(path), '')));
}

/**
 * `memoryBytes` is the proportional set size (PSS) of the tree, with its shared memory counted once and in full.
 * PSS alone would miss a page of the store that no process has mapped just now, so `sharedBytes` is what the tree's
 * memfds really occupy. `anonymousBytes` is heaps and buffers. The rest is mapped files, which the kernel can drop.
 */
export function sampleProcessTree(rootPid = process.pid) {
  const pids = processTree(rootPid);
  const pssBytes = { Anon: 0, File: 0, Shmem: 0 };
  const memfdBytesByInode = new Map();
  let descriptors = 0;

  for (const pid of pids) {
    for (const [, kind, sizeKb] of read(`/proc/${pid}/smaps_rollup`).matchAll(
      /^Pss_(Anon|File|Shmem): +(\d+)/gm,
    )) {
      pssBytes[kind] += sizeKb * KB;
    }
    for (const path of list(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`)) {
      descriptors++;
      const memfd = unlessGone(() => readlinkSync(path).startsWith('/memfd:') && statSync(path));
      if (memfd) memfdBytesByInode.set(memfd.ino, memfd.blocks * BLOCK_BYTES);
    }
  }

  const memfdBytes = [...memfdBytesByInode.values()].reduce((sum, bytes) => sum + bytes, 0);
  const sharedBytes = Math.max(memfdBytes, pssBytes.Shmem);
  return {
    memoryBytes: pssBytes.Anon + pssBytes.File + sharedBytes,
    anonymousBytes: pssBytes.Anon,
    sharedBytes,
    descriptors,
    processes: pids.length,
  };
}

/** What the files under a directory occupy, while others may be deleting them. */
export function diskBytes(directory) {
  const sizeOf = (path) => {
    const stats = unlessGone(() => statSync(path));
    return stats?.isDirectory() ? diskBytes(path) : (stats?.blocks ?? 0) * BLOCK_BYTES;
  };
  return list(directory).reduce((sum, name) => sum + sizeOf(`${directory}/${name}`), 0);
}
