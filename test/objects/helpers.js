// Looks at the store and its processes, for the object tests.
import { readdirSync, readlinkSync } from 'node:fs';
import { collectGarbage, nodes, storeStats } from 'mobula';
import { newGate, noted, open } from '../support/gate.js';

/** Holds a call until `open()`. The call is given `path`. */
export function gate() {
  const path = newGate();
  return { path, reached: () => noted(path), open: () => open(path) };
}

export async function liveObjectCount() {
  await collectGarbage();
  return (await storeStats()).objectCount;
}

export const nodePid = async () => (await nodes())[0].pid;

/** Paths in /proc by which a process's open files of that kind can be reached. */
export function openFiles(pid, pattern) {
  const matches = (path) => {
    try {
      return pattern.test(readlinkSync(path));
    } catch {
      return false;
    }
  };
  return readdirSync(`/proc/${pid}/fd`)
    .map((fd) => `/proc/${pid}/fd/${fd}`)
    .filter(matches);
}

export const rejection = (promise) =>
  promise.then(
    () => Promise.reject(new Error('It did not reject.')),
    (error) => error,
  );
