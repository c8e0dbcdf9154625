// Writes small projects into a temporary folder, as a user would have them, and runs programs there.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';

export const repository = fileURLToPath(new URL('../..', import.meta.url));

/** Every project has this module. `show` prints what calls give, or how they fail, for `run` to read. */
const SHOW = `exports.show = async (...calls) => {
  const outcomes = await Promise.allSettled(calls.map(async (call) => call()));
  const shown = outcomes.map(({ value, reason }) => (reason ? reason.name + ': ' + reason.message : value));
  process.stdout.write('\\nSHOWN ' + JSON.stringify(shown) + '\\n');
};`;

/** Call it in a `describe`. With `standIn`, 'mobula' is stand-in/ rather than the real package. */
export function useProjects({ standIn }) {
  let scratch;
  let count = 0;

  before(() => {
    scratch = realpathSync(mkdtempSync(join(tmpdir(), 'mobula-definitions-')));
    mkdirSync(join(scratch, 'node_modules'));
    for (const tool of ['tsx', 'mocha', 'vitest']) {
      symlinkSync(join(repository, 'node_modules', tool), join(scratch, 'node_modules', tool));
    }
    if (standIn) buildStandIn(join(scratch, 'stand-in'));
    symlinkSync(standIn ? join(scratch, 'stand-in') : repository, join(scratch, 'node_modules/mobula'));
  });
  after(() => rmSync(scratch, { recursive: true }));

  return (files, name = 'project') => {
    const folder = join(scratch, String(count++), name);
    writeFiles(folder, { 'package.json': '{ "type": "module" }', 'show.cjs': SHOW, ...files });
    return { folder, run: (args = ['main.js'], options = {}) => run(args, { cwd: folder, ...options }) };
  };
}

export function buildStandIn(folder) {
  writeFiles(folder, {
    'package.json': '{ "name": "mobula", "type": "module", "exports": "./dist/index.js" }',
  });
  buildSync({
    entryPoints: ['index', 'worker'].map((name) => join(repository, `test/definitions/stand-in/${name}.js`)),
    outdir: join(folder, 'dist'),
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
  });
}

export function writeFiles(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
}

/** All that the program showed, in order. */
async function run(args, { cwd, env, input = '' }) {
  const options = { cwd, env: { ...process.env, ...env }, timeout: 50_000 };
  const running = promisify(execFile)(process.execPath, args, options);
  running.child.stdin.end(input);
  return parseShown((await running).stdout);
}

export function parseShown(output) {
  return [...output.matchAll(/SHOWN (\[.*\])$/gm)].flatMap(([, json]) => JSON.parse(json));
}

export function assertRefused(outcome, ...patterns) {
  for (const pattern of [/^DefinitionError: /, ...patterns]) assert.match(String(outcome), pattern);
}
