// Compiles src/ twice: bundled into dist/, which ships, and file by file into .build/src/, for unit tests.
// Bundling matters because every worker process pays for each file that it loads.
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { withReadableNames } from './bundle/chunk-names.js';
import { noticesFor } from './bundle/notices.js';

const entries = {
  index: 'src/index.ts',
  tune: 'src/tune/index.ts',
  testing: 'src/testing/index.ts',
  'testing-node': 'src/testing/node-main.ts',
  node: 'src/node/main.ts',
  worker: 'src/worker/main.ts',
  'disk-thread': 'src/store/disk-thread.ts',
};

const { dependencies, optionalDependencies, peerDependencies } = JSON.parse(
  readFileSync('package.json', 'utf8'),
);
const shared = { platform: 'node', format: 'esm', target: 'node20.19', logLevel: 'warning' };

/**
 * Importing one of Node's modules loads all that it offers lazily, which costs each process milliseconds.
 * And a bundled CommonJS library has no `require`.
 */
const lazyBuiltins = {
  name: 'builtins',
  setup(build) {
    build.onResolve({ filter: /^(node:)?[\w/]+$/ }, ({ path }) =>
      process.getBuiltinModule(path) ? { path, namespace: 'builtin' } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule('${path}');`,
    }));
  },
};

/** Every devDependency that src/ imports is bundled. One behind an `import()` gets a chunk of its own. */
const bundle = (options) =>
  build({
    ...shared,
    outdir: 'dist',
    bundle: true,
    splitting: true,
    external: ['mobula', ...Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })],
    plugins: [lazyBuiltins],
    metafile: true,
    write: false,
    ...options,
  });

rmSync('.build/src', { recursive: true, force: true });
const [bundles] = await Promise.all([
  Promise.all([
    bundle({ entryPoints: entries }),
    // Apart, so that what it shares with workers does not split their chunks further.
    bundle({ entryPoints: { cli: 'src/cli/main.ts' }, chunkNames: 'cli-[name]-[hash]' }),
    bundle({
      entryPoints: {
        page: 'src/dashboard/page/main.tsx',
        'page-index': 'src/dashboard/page/index.html',
        'page-icon': 'src/dashboard/page/icon.svg',
      },
      loader: { '.html': 'copy', '.svg': 'copy' },
      platform: 'browser',
      target: 'es2023',
      minify: true,
    }),
  ]),
  build({ ...shared, entryPoints: ['src/**/*.ts'], outbase: 'src', outdir: '.build/src' }),
]);

mkdirSync('dist', { recursive: true });
for (const name of readdirSync('dist')) if (name !== 'types') rmSync(`dist/${name}`, { recursive: true });
for (const { path, text } of bundles.flatMap(withReadableNames)) writeFileSync(path, text);
chmodSync('dist/cli.js', 0o755);
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', noticesFor(bundles.map(({ metafile }) => metafile)));
