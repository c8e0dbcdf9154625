// Compiles src/ twice: bundled into dist/, which ships, and file by file into .build/src/, for unit tests.
// Bundling matters because every worker process pays for each file that it loads.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

const entries = {
  index: 'src/index.ts',
  tune: 'src/tune/index.ts',
  testing: 'src/testing/index.ts',
  cli: 'src/cli/main.ts',
  node: 'src/node/main.ts',
  worker: 'src/worker/main.ts',
  'disk-thread': 'src/store/disk-thread.ts',
};

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const shared = { platform: 'node', format: 'esm', target: 'node20.19', logLevel: 'warning' };

for (const file of existsSync('dist') ? readdirSync('dist') : []) {
  if (file.endsWith('.js')) rmSync(`dist/${file}`);
}
rmSync('.build/src', { recursive: true, force: true });

await Promise.all([
  build({
    ...shared,
    entryPoints: Object.fromEntries(Object.entries(entries).filter(([, file]) => existsSync(file))),
    outdir: 'dist',
    bundle: true,
    splitting: true,
    external: ['mobula', ...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })],
  }),
  build({ ...shared, entryPoints: ['src/**/*.ts'], outbase: 'src', outdir: '.build/src' }),
]);
