// Gates, scratch directories and looks at the store, for the object tests.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { collectGarbage, nodes, storeStats } from 'mobula';
import { until } from '../support/until.js';

let root;

export function scratchDirectory() {
  if (!root) {
    root = mkdtempSync(join(tmpdir(), 'mobula-objects-'));
    process.on('exit', () => rmSync(root, { recursive: true, force: true }));
  }
  return mkdtempSync(join(root, 'a dir é '));
}

/** Holds a call until `open()`. The call is given `path`. */
export function gate() {
  const path = join(scratchDirectory(), 'gate');
  return {
    path,
    reached: () => until(() => existsSync(`${path}.reached`)),
    open: () => writeFileSync(path, ''),
  };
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

/** Runs a program of the repository to its end. */
export async function run(command, args) {
  const child = spawn(command, args, { cwd: new URL('../..', import.meta.url) });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const [code] = await once(child, 'close');
  return { code, output };
}

export const rejection = (promise) =>
  promise.then(
    () => Promise.reject(new Error('It did not reject.')),
    (error) => error,
  );
