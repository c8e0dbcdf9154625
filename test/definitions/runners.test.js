import assert from 'node:assert/strict';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import ts from 'typescript';
import { useProjects } from '../support/project.js';
import { ROOT } from '../support/run-node.js';
import { assertRefused, IMPORTS } from './scripts.js';

const TSX = join(ROOT, 'node_modules/tsx/dist/cli.mjs');
const MOCHA = join(ROOT, 'node_modules/mocha/bin/mocha.js');
const VITEST = join(ROOT, 'node_modules/vitest/vitest.mjs');

const TASKS_TS = `import { isWorker, task } from 'mobula';

interface Shifts {
  theLinesBelow: true;
}
const times = (k: number) => task((x: number): number => (isWorker ? x * k : NaN));
export const [double, triple] = [2, 3].map(times);
export const where = task((): string => /\\w+\\.\\w+:\\d+/.exec(new Error().stack!)![0]);
`;
const TASKS_JS = TASKS_TS.replace(/interface[^}]*}/, '\n\n').replace(/: (number|string)|!/g, '');

const mainTs = (tasks) => `${IMPORTS}
import { triple, where } from '${tasks}';
const own = task((): boolean => isWorker);
async function main(): Promise<void> {
  await init({ cpus: 1 });
  await show(() => triple.run(5), () => where.run(), () => own.run());
  await shutdown();
}
void main();
`;
const mainJs = mainTs('./tasks.js').replace(/: (boolean|Promise<void>)/g, '');

const testFile = ({ imports = '', tasks, options = '' }) => `${IMPORTS} ${imports}
import { triple } from '${tasks}';
const own = task(() => 1);
it('calls tasks', async () => {
  const inner = task(() => 2);
  await init({ cpus: 1, ${options} });
  await show(() => triple.run(5), () => own.run(), () => inner.run());
  await shutdown();
});
`;

describe('definitions under each runner', () => {
  const project = useProjects();
  const typed = { 'tasks.ts': TASKS_TS, 'main.ts': mainTs('./tasks.js') };
  const plain = { 'tasks.js': TASKS_JS, 'main.js': mainJs };
  const fromTyped = [15, 'tasks.ts:8', true];
  const fromPlain = [15, 'tasks.js:8', true];

  for (const type of ['module', 'commonjs']) {
    const manifest = { 'package.json': JSON.stringify({ type }) };

    it(`load under tsx, in a package of type ${type}`, async () => {
      assert.deepEqual(await project({ ...typed, ...manifest }).run([TSX, 'main.ts']), fromTyped);
    });

    it(`load from tsc's output of type ${type}, with stacks that point at the source`, async () => {
      const compilerOptions = {
        module: type === 'module' ? 'esnext' : type,
        target: 'es2022',
        inlineSourceMap: true,
      };
      const compiled = Object.entries(typed).map(([fileName, text]) => [
        fileName.replace('.ts', '.js'),
        ts.transpileModule(text, { fileName, compilerOptions }).outputText,
      ]);
      assert.deepEqual(await project({ ...Object.fromEntries(compiled), ...manifest }).run(), fromTyped);
    });

    it(`load from a minified bundle of type ${type}, with mobula external`, async () => {
      const { folder, run } = project({ ...typed, ...manifest });
      const format = type === 'module' ? 'esm' : 'cjs';
      const options = {
        bundle: true,
        minify: true,
        sourcemap: true,
        platform: 'node',
        external: ['mobula'],
        format,
      };
      buildSync({ ...options, absWorkingDir: folder, entryPoints: ['main.ts'], outfile: 'dist/app.js' });
      assert.deepEqual(await run(['dist/app.js']), fromTyped);
    });
  }

  it('load with a loader from NODE_OPTIONS', async () => {
    assert.deepEqual(
      await project(typed).run(['main.ts'], { env: { NODE_OPTIONS: '--import tsx' } }),
      fromTyped,
    );
  });

  it('load with a hook that serves only require', async () => {
    const { run } = project({ ...typed, 'package.json': '{}' });
    assert.deepEqual(await run(['--require', 'tsx/cjs', 'main.ts']), fromTyped);
  });

  it('load under type stripping', async function () {
    if (!process.features.typescript) this.skip();
    assert.deepEqual(
      await project({ ...typed, 'main.ts': mainTs('./tasks.ts') }).run(['main.ts']),
      fromTyped,
    );
  });

  it('load under --inspect, and the workers open no debugger', async () => {
    const tasks = TASKS_JS.replace(
      'isWorker ?',
      "isWorker && !process.getBuiltinModule('inspector').url() ?",
    );
    assert.deepEqual(
      await project({ ...plain, 'tasks.js': tasks }).run(['--inspect=127.0.0.1:0', 'main.js']),
      fromPlain,
    );
  });

  it('load under --watch', async () => {
    const watcher = project(plain).start(['--watch', 'main.js']);
    assert.deepEqual(await watcher.firstShown(), fromPlain);
    watcher.child.kill();
    await watcher.ended;
  });

  function assertOnlyTheModuleLoads([imported, own, inner]) {
    assert.equal(imported, 15);
    assertRefused(own, /a\.test\.js:3 /, /test file/, /top level of a module/);
    assertRefused(inner, /a\.test\.js:5 /, /top level of a module/);
  }

  it('load from a module under mocha, and give the remedy in the test file itself', async () => {
    const { run } = project({ ...plain, 'a.test.js': testFile({ tasks: './tasks.js' }) });
    assertOnlyTheModuleLoads(await run([MOCHA, '--timeout=0', 'a.test.js']));
  });

  it('load from TypeScript under mocha --import tsx', async () => {
    const { run } = project({ ...typed, 'a.test.js': testFile({ tasks: './tasks.ts' }) });
    assertOnlyTheModuleLoads(await run([MOCHA, '--timeout=0', '--import=tsx', 'a.test.js']));
  });

  for (const [type, hook] of [
    ['module', 'tsx'],
    ['commonjs', 'tsx/cjs'],
  ]) {
    it(`give a remedy that works under mocha --require ${hook}, which Node never hears of`, async () => {
      const runMocha = (options) =>
        project({
          'package.json': JSON.stringify({ type }),
          'tasks.ts': `${TASKS_TS}export { Kind } from './kind.js';`,
          'kind.ts': 'export enum Kind { A }',
          'a.test.ts': testFile({ tasks: './tasks.js', options }),
        }).run([MOCHA, '--timeout=0', '--require', hook, 'a.test.ts']);
      assertRefused((await runMocha(''))[0], /execArgv: \['--import', 'tsx'\]/);
      assert.equal((await runMocha("execArgv: ['--import', 'tsx']"))[0], 15);
    });
  }

  describe('under vitest', () => {
    const runVitest = (files, test, ...flags) =>
      project({ ...files, 'a.test.js': testFile({ imports: "import { it } from 'vitest';", ...test }) }).run([
        VITEST,
        'run',
        '--testTimeout=0',
        ...flags,
      ]);
    // No version of Node runs an enum by merely stripping types.
    const needsCompiler = { 'tasks.ts': `${TASKS_TS}export enum Kind { A }` };

    for (const pool of ['forks', 'threads']) {
      it(`load from a JavaScript module in a pool of ${pool}`, async () => {
        assertOnlyTheModuleLoads(await runVitest(plain, { tasks: './tasks.js' }, `--pool=${pool}`));
      });
    }

    it('give the remedy for TypeScript that Node cannot run', async () => {
      const [outcome] = await runVitest(needsCompiler, { tasks: './tasks.js' });
      assertRefused(outcome, /tasks\.ts:6 /, /init\(\{ execArgv: \['--import', 'tsx'\] \}\)/);
    });

    it('load from TypeScript with that remedy', async () => {
      const options = "execArgv: ['--import', 'tsx']";
      assertOnlyTheModuleLoads(await runVitest(needsCompiler, { tasks: './tasks.js', options }));
    });
  });
});
