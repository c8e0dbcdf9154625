// Writes small projects into a temporary folder, as a user would have them, and runs programs there.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT, useFolder } from './run-node.js';
import { until } from './until.js';

const DEADLINE_MS = 50_000;

/** Every project has this module. `show` prints what calls give, or how they fail, for `run` to read. */
const SHOW = `exports.show = async (...calls) => {
  const outcomes = await Promise.allSettled(calls.map(async (call) => call()));
  const shown = outcomes.map(({ value, reason }) => (reason ? reason.name + ': ' + reason.message : value));
  process.stdout.write('\\nSHOWN ' + JSON.stringify(shown) + '\\n');
};`;

/** Call it in a `describe`. Returns the function that makes a project of some files. */
export function useProjects() {
  const scratch = useFolder();
  const running = new Set();
  let count = 0;

  before(() => {
    const modules = join(scratch.path, 'node_modules');
    mkdirSync(modules);
    for (const tool of ['tsx', 'mocha', 'vitest'])
      symlinkSync(join(ROOT, 'node_modules', tool), join(modules, tool));
    symlinkSync(ROOT, join(modules, 'mobula'));
  });
  afterEach(() => running.forEach((child) => child.kill('SIGKILL')));

  return (files, name = 'project') => {
    const folder = join(realpathSync(scratch.path), String(count++), name);
    writeFiles(folder, { 'package.json': '{ "type": "module" }', 'show.cjs': SHOW, ...files });
    const start = (args = ['main.js'], options = {}) => {
      const program = startNode(args, { cwd: folder, ...options });
      running.add(program.child.on('exit', () => running.delete(program.child)));
      return program;
    };
    /** All that the program showed, in order. It must succeed. */
    const run = async (args, options) => {
      const { code, shown, stderr } = await start(args, options).ended;
      assert.equal(code, 0, stderr);
      return shown;
    };
    return { folder, start, run };
  };
}

function writeFiles(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
}

/** `ended` waits for all that share the program's output, so also for its node and workers. */
function startNode(args, { env, input = '', endsInput = true, ...options }) {
  const settings = { env: { ...process.env, ...env }, timeout: DEADLINE_MS, ...options };
  const child = spawn(process.execPath, args, settings);
  const output = { stdout: '', stderr: '' };
  for (const name in output) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  child.stdin[endsInput ? 'end' : 'write'](input);
  const shown = () =>
    [...output.stdout.matchAll(/SHOWN (\[.*\])$/gm)].flatMap(([, json]) => JSON.parse(json));
  return {
    child,
    firstShown: () => until(() => shown().length > 0).then(shown),
    ended: once(child, 'close').then(([code, signal]) => ({
      code: signal ?? code,
      ...output,
      shown: shown(),
    })),
  };
}
