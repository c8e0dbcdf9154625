// Runs the `mobula` command, and programs for it to look at. Each command names its runtime, for others may be running.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ROOT, runNode } from '../../support/run-node.js';

export const CLI = join(ROOT, 'dist/cli.js');
const supportFile = (name) => join(import.meta.dirname, name);

export const mobula = (args, options) => runNode([CLI, ...args.map(String)], options);

export async function mobulaJson(args, options) {
  const { code, stdout, output } = await mobula([...args, '--json'], options);
  assert.equal(code, 0, output);
  return JSON.parse(stdout);
}

/** Resolves once the process has printed a line. `stop` resolves to its exit code. */
async function start(args, options, end) {
  const child = spawn(process.execPath, args.map(String), { stdio: ['pipe', 'pipe', 'inherit'], ...options });
  const exited = once(child, 'exit').then(([code]) => code);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const { value: line } = await lines.next();
  assert.ok(line, `${args[0]} ended before it was ready`);
  return { pid: child.pid, stdin: child.stdin, line, exited, stop: () => (end(child), exited) };
}

/** A program of this folder, which runs until its standard input ends. */
export const startProgram = (name, options) =>
  start([supportFile(name)], options, (child) => child.stdin.end());

export const startCommand = (args, options) =>
  start([CLI, ...args], options, (child) => child.kill('SIGINT'));

export async function startDashboard(args, options) {
  const { line, ...dashboard } = await startCommand(['dashboard', '--json', ...args], options);
  return { ...dashboard, ...JSON.parse(line) };
}

/** Such as "troubled.js:24", for the line that ends in this comment. */
export function lineMarked(mark) {
  const lines = readFileSync(supportFile('troubled.js'), 'utf8').split('\n');
  return `troubled.js:${lines.findIndex((line) => line.endsWith(`// ${mark}`)) + 1}`;
}
