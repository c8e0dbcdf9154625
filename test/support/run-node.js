// Runs a program in a process of its own, and gives tests a folder for it to write in.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
/** Node's options for TypeScript, from any directory. */
export const TSX = ['--import', import.meta.resolve('tsx')];

const DEADLINE_MS = 120_000;

/** Resolves whatever the exit code. `output` is stdout and stderr together, for the message of an assertion. */
export function run(command, args, options) {
  return new Promise((resolve) => {
    const settings = { cwd: ROOT, timeout: DEADLINE_MS, maxBuffer: Infinity, ...options };
    execFile(command, args, settings, (error, stdout, stderr) => {
      resolve({ code: error ? (error.signal ?? error.code) : 0, stdout, stderr, output: stdout + stderr });
    });
  });
}

export const runNode = (args, options) => run(process.execPath, args, options);

/** In the root, tsx would follow tsconfig.json's paths to src/, and not load the package that users get. */
export const runExample = (script, ...args) =>
  runNode([...TSX, script, ...args], { cwd: join(ROOT, 'examples') });

/** Runs strict tsc in `cwd`, with no tsconfig.json. */
export function typeCheck(cwd, args) {
  const tsc = fileURLToPath(import.meta.resolve('typescript/bin/tsc'));
  return runNode([tsc, '--noEmit', '--strict', '--target', 'es2022', ...args], { cwd });
}

/** A new folder, `path`, that lasts as long as the enclosing `describe`. */
export function useFolder() {
  const folder = {};
  before(() => (folder.path = mkdtempSync(join(tmpdir(), 'mobula-test-'))));
  after(() => rmSync(folder.path, { recursive: true, force: true }));
  return folder;
}
