// Makes a checkout ready to run: installs what is missing, and builds what is out of date.
// With --types it builds the type declarations too.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

if (process.platform !== 'linux') {
  console.error(`mobula runs on Linux, not ${process.platform}.`);
  process.exit(1);
}
process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/** Prints to stderr, because stdout belongs to the command that comes next, or to `npm pack --json`. */
function npm(purpose, ...args) {
  console.error(`${purpose}...`);
  if (spawnSync('npm', args, { stdio: ['ignore', 2, 2] }).status === 0) return;
  console.error(`${purpose} failed. To try again: npm ${args.join(' ')}`);
  process.exit(1);
}

function lacksPackages() {
  const packagesIn = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')).packages : {});
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json')).some(
    ([path, { version, optional }]) => path && !optional && installed[path]?.version !== version,
  );
}

/** Folders count too: deleting a file changes only its folder's time. */
function changedAtMs(path) {
  const stats = statSync(path);
  const inside = stats.isDirectory() ? readdirSync(path).map((name) => changedAtMs(`${path}/${name}`)) : [];
  return Math.max(stats.mtimeMs, ...inside);
}

function refresh(product, sources, purpose, script) {
  if (existsSync(product) && sources.every((source) => changedAtMs(source) <= changedAtMs(product))) return;
  const startedAt = new Date();
  npm(purpose, 'run', '-s', script);
  // A build may leave its product untouched, and it has not seen what was edited while it ran.
  utimesSync(product, startedAt, startedAt);
}

// Scripts are off, or `prepare` would start this file again. The last two flags undo what an outer npm hands down.
const INSTALL_FLAGS = ['--no-save', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
if (lacksPackages()) {
  npm('Installing packages', 'install', ...INSTALL_FLAGS, '--loglevel=error', '--no-global', '--no-dry-run');
}
refresh('build/Release/mobula.node', ['binding.gyp', 'native'], 'Compiling the addon', 'build:native');
refresh('dist/index.js', ['scripts', 'package.json', 'src'], 'Bundling', 'build:js');
if (process.argv.includes('--types')) {
  refresh('dist/types/index.d.ts', ['tsconfig.json', 'src'], 'Writing the types', 'build:types');
}
