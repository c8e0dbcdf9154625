// Bundles the declarations of each entry into dist/types/, leaving out all that users cannot reach.
import { existsSync, rmSync } from 'node:fs';
import { rollup } from 'rollup';
import { dts } from 'rollup-plugin-dts';

const entries = { index: 'index', tune: 'tune/index', testing: 'testing/index' };

const bundle = await rollup({
  input: Object.fromEntries(
    Object.entries(entries)
      .map(([name, path]) => [name, `.build/types/${path}.d.ts`])
      .filter(([, path]) => existsSync(path)),
  ),
  external: (id) => /^[\w@]/.test(id),
  plugins: [dts()],
  // Or the bare import of a package would stay behind when nothing from it is used.
  treeshake: { moduleSideEffects: false },
});
rmSync('dist/types', { recursive: true, force: true });
// Without it `using ref` fails to compile for users whose `lib` is older.
const banner = '/// <reference lib="esnext.disposable" />';
await bundle.write({ dir: 'dist/types', chunkFileNames: 'shared-[hash].d.ts', banner });
