// The files that definitions come from: their checksums, and the project that they lie in.
import crc32 from 'crc-32';
import { state, type Source } from './state.js';

const { existsSync, readFileSync, realpathSync } = process.getBuiltinModule('node:fs');
const { dirname, join, resolve } = process.getBuiltinModule('node:path');

const TEST_IMPORT = /(?:from|require\()\s*['"](?:node:test|vitest|mocha|@jest\/globals)['"]/;
const TEST_CALL = /^(?:describe|suite|it|test)(?:\.\w+)?\(/m;

/** Not node:zlib's, whose loading would be a tenth of a worker's start. */
export function checksum(data: string | Uint8Array): number {
  return crc32.buf(Buffer.from(data)) >>> 0;
}

/** The file as this process loaded it, or else as it is now; undefined when it cannot be read. */
export function findSource(path: string): Source | undefined {
  const loaded = state.sources.get(path);
  if (loaded) return loaded;
  try {
    const bytes = readFileSync(path);
    const isTestFile = !state.isWorker && declaresTests(bytes.toString('latin1'));
    return { realPath: realpathSync.native(path), checksum: checksum(bytes), isTestFile };
  } catch {
    return undefined;
  }
}

/** Notes the file as it is now, while it loads, so that a later edit is told from the code that runs. */
export function rememberSource(path: string): Source | undefined {
  const source = findSource(path);
  if (source) state.sources.set(path, source);
  return source;
}

/** Only calls at the margin count: a file may keep its tests from workers with `if (!isWorker)`. */
function declaresTests(text: string): boolean {
  const hasTests = 'describe' in globalThis || 'suite' in globalThis || TEST_IMPORT.test(text);
  return hasTests && TEST_CALL.test(text);
}

/** The real path of this process's main script, unless it has none or that is a tool such as mocha. */
export function mainScript(): string | undefined {
  const path = process.argv[1];
  if (!path?.startsWith('/')) return undefined;
  try {
    // `node app` runs app.js.
    const script = process.getBuiltinModule('node:module').createRequire(path).resolve(path);
    return script.includes('/node_modules/') ? undefined : script;
  } catch {
    return undefined;
  }
}

/** The nearest folder with a package.json, from `start` upwards; `start` itself when there is none. */
export function projectRoot(start: string = dirname(mainScript() ?? resolve('main'))): string {
  for (let folder = resolve(start); ; folder = dirname(folder)) {
    if (existsSync(join(folder, 'package.json'))) return folder;
    if (folder === dirname(folder)) return resolve(start);
  }
}
