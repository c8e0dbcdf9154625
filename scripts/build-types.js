// Bundles the declarations of each entry into dist/types/, leaving out all that users cannot reach.
import { rmSync } from 'node:fs';
import { rollup } from 'rollup';
import { dts } from 'rollup-plugin-dts';

const bundle = await rollup({
  input: {
    index: '.build/types/index.d.ts',
    tune: '.build/types/tune/index.d.ts',
    testing: '.build/types/testing/index.d.ts',
  },
  external: (id) => /^[\w@]/.test(id),
  plugins: [dts()],
  // Or the bare import of a package would stay behind when nothing from it is used.
  treeshake: { moduleSideEffects: false },
});
rmSync('dist/types', { recursive: true, force: true });
// Without it `using ref` fails to compile for users whose `lib` is older.
const banner = '/// <reference lib="esnext.disposable" />';
await bundle.write({ dir: 'dist/types', chunkFileNames: 'shared-[hash].d.ts', banner });
