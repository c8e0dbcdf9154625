// Makes a checkout ready to run: installs what is missing, and builds what is out of date.
import { execSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';

const run = (command) => execSync(command, { stdio: 'inherit' });
const filesIn = (folder) => readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`);
const isStale = (product, sources) =>
  !existsSync(product) || sources.some((source) => statSync(source).mtimeMs > statSync(product).mtimeMs);

if (!existsSync('node_modules/.package-lock.json'))
  run('npm ci --include=dev --ignore-scripts --no-audit --no-fund');
if (isStale('build/Release/mobula.node', ['binding.gyp', ...filesIn('native')]))
  run('npm run -s build:native');
if (isStale('dist/index.js', ['scripts/build.js', 'package.json', ...filesIn('src')]))
  run('npm run -s build:js');
if (process.argv.includes('--types') && isStale('dist/types/index.d.ts', filesIn('src')))
  run('npm run -s build:types');
