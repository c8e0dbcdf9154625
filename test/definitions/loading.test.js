import assert from 'node:assert/strict';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { useProjects } from '../support/project.js';
import { ROOT } from '../support/run-node.js';
import { assertRefused, IMPORTS, REQUIRES, script } from './scripts.js';

describe('loading a definition in a worker', () => {
  const project = useProjects();

  it('runs what is above init() once, for two definitions at once, and nothing below it', async () => {
    const { run } = project({
      'main.js': script(
        `globalThis.loads = (globalThis.loads ?? 0) + 1;
         const f = task(() => [isWorker, loads]);
         const g = task(() => LATE);
         const LATE = 'a constant after the definition';`,
        '() => f.run(), () => g.run(), () => isWorker',
      ),
    });
    assert.deepEqual(await run(), [[true, 1], 'a constant after the definition', false]);
  });

  it('tells apart the definitions of a loop, whichever is used first', async () => {
    const { run } = project({
      'main.js': script(
        'const times = [2, 3, 4].map((k) => task((x) => x * k));',
        '() => times[2].run(10), () => times[0].run(10)',
      ),
    });
    assert.deepEqual(await run(), [40, 20]);
  });

  it('imports the module that called a factory, in another order than the driver did', async () => {
    const { run } = project({
      'factory.js': `${IMPORTS} export const times = (k) => task((x) => x * k);`,
      'a.js': `import { times } from './factory.js'; export const a = times(2);`,
      'b.js': `import { times } from './factory.js'; export const b = times(3);`,
      'main.js': script(
        `import { a } from './a.js'; import { b } from './b.js';`,
        '() => b.run(1)',
        '() => a.run(1)',
      ),
    });
    assert.deepEqual(await run(), [3, 2]);
  });

  it('finds definitions made after a top-level await, and by an async factory', async () => {
    const { run } = project({
      'main.js': script(
        `const make = async (k) => { await new Promise(setImmediate); return task(() => k); };
         const [a, b] = await Promise.all([make(1), make(2)]);
         const c = task(() => 3);`,
        '() => a.run(), () => b.run(), () => c.run()',
      ),
    });
    assert.deepEqual(await run(), [1, 2, 3]);
  });

  it('finds a module that is imported below init(), once for each query', async () => {
    const { run } = project({
      'late.js': `${IMPORTS} export const f = task(() => new URL(import.meta.url).search);`,
      'main.js': script(
        '',
        ...['?a', '?b'].map((query) => `async () => (await import('./late.js${query}')).f.run()`),
      ),
    });
    assert.deepEqual(await run(), ['?a', '?b']);
  });

  it("lets one module's init() end only its own load", async () => {
    const { run } = project({
      'slow.js': `${IMPORTS} export const g = task(() => ready);
        await new Promise((resolve) => setTimeout(resolve, 50)); const ready = 'ready';`,
      'main.js': `${IMPORTS} const f = task(() => 1); await init({ cpus: 1 });
        const { g } = await import('./slow.js'); await show(() => g.run(), () => f.run()); await shutdown();`,
    });
    assert.deepEqual(await run(), ['ready', 1]);
  });

  for (const order of ['fg', 'gf']) {
    it(`reaches a module that calls init(), but not its importer, in the order ${order}`, async () => {
      const { run } = project({
        'setup.js': `${IMPORTS} export const f = task(() => 1);\nawait init({ cpus: 1 });`,
        'main.js': `${IMPORTS} import { f } from './setup.js'; const g = task(() => 2);
          await show(() => ${order[0]}.run()); await show(() => ${order[1]}.run()); await shutdown();`,
      });
      const shown = await run();
      assert.equal(shown[order.indexOf('f')], 1);
      assertRefused(shown[order.indexOf('g')], /main\.js:1 .*setup\.js:2/, /above init\(\)/);
    });
  }

  const body = 'await show(() => f.run()); await shutdown();';
  const commonScripts = {
    'an async main()': `async function main() { await init({ cpus: 1 }); ${body} } main();`,
    'a main() that awaits before init()': `async function main() { await new Promise(setImmediate); await init({ cpus: 1 }); ${body} } main();`,
    'init().then': `init().then(async () => { ${body} });`,
    'a test of require.main': `if (require.main === module) { if (isWorker) throw 1; init().then(async () => { ${body} }); }`,
    'a test of module.parent': `if (!module.parent) { if (isWorker) throw 1; init().then(async () => { ${body} }); }`,
  };
  for (const [style, ending] of Object.entries(commonScripts)) {
    it(`runs a CommonJS script with ${style}`, async () => {
      const definition =
        'const f = task(() => new Promise((done) => setImmediate(setImmediate, done, isWorker)));';
      assert.deepEqual(
        await project({ 'main.cjs': `${REQUIRES} ${definition} ${ending}` }).run(['main.cjs']),
        [true],
      );
    });
  }

  it("gives a worker the driver's arguments and directory, but is no main module there", async () => {
    const { run, folder } = project({
      'main.js': script(
        `const isMain = () => process.argv[1] === import.meta.filename || import.meta.main === true;
         const f = task(() => [isMain(), process.argv.slice(2), process.cwd(), 'MOBULA_WORKER' in process.env]);`,
        '() => f.run(), isMain',
      ),
    });
    assert.deepEqual(await run(['main.js', '--lr', 'a b']), [[false, ['--lr', 'a b'], folder, false], true]);
  });

  it('lets an init() inside a task go on, to be refused, rather than hang', async () => {
    const { run } = project({ 'main.js': script('const f = task(() => init());', '() => f.run()') });
    assert.match((await run())[0], /^RuntimeStateError: init\(\) was called inside a task/);
  });

  it('works where the path has spaces, accents, #, ? and %', async () => {
    const files = {
      'tasks.cjs': `${REQUIRES} exports.g = task(() => 2);`,
      'main.js': script(
        `import { g } from './tasks.cjs'; const f = task(() => 1);`,
        '() => f.run(), () => g.run()',
      ),
    };
    assert.deepEqual(await project(files, 'mon café #1? 100%20').run(), [1, 2]);
  });

  for (const flags of [
    [],
    ['--preserve-symlinks-main'],
    ['--preserve-symlinks', '--preserve-symlinks-main'],
  ]) {
    it(`works through a symbolic link ${flags.join(' ')}`, async () => {
      const { run, folder } = project({ 'main.js': script('const f = task(() => 1);', '() => f.run()') });
      symlinkSync(folder, `${folder}-link`);
      assert.deepEqual(await run([...flags, `${folder}-link/main.js`]), [1]);
    });
  }

  it("neither depends on nor disturbs the program's own stack settings", async () => {
    const { run } = project({
      'main.js': script(
        `const f = task(() => 1); Error.stackTraceLimit = 0; Error.prepareStackTrace = () => 'mine';
         const g = task(() => 2);`,
        '() => f.run(), () => g.run(), () => [new Error().stack, Error.stackTraceLimit]',
      ),
    });
    assert.deepEqual(await run(), [1, 2, ['mine', 0]]);
  });

  it('shares its state with a second copy of the package', async () => {
    const { run, folder } = project({
      'main.js': script(
        `import * as copy from './copy/dist/index.js'; const f = copy.task(() => [isWorker, copy.isWorker]);`,
        '() => f.run(), () => copy.get(f.remote())',
      ),
    });
    cpSync(join(ROOT, 'dist'), join(folder, 'copy/dist'), { recursive: true });
    assert.deepEqual(await run(), [
      [true, true],
      [true, true],
    ]);
  });

  it("rejects with the import's own error, and does not import again", async () => {
    const { run } = project({
      'main.js': script(
        `const f = task(() => 1); if (isWorker) throw new RangeError('load ' + (globalThis.n = (globalThis.n ?? 0) + 1));`,
        '() => f.run()',
        '() => f.run()',
      ),
    });
    assert.deepEqual(await run(), ['RangeError: load 1', 'RangeError: load 1']);
  });

  it('whose module imports a missing package gives that error promptly, with no respawn loop', async () => {
    const { run } = project({
      'main.js': script(
        `import { listWorkers } from 'mobula'; const f = task(() => 1); if (isWorker) await import('absent-package');`,
        '...Array(20).fill(() => f.run())',
        'async () => (await listWorkers()).map(({ finishedCalls }) => finishedCalls).filter(Boolean)',
      ),
    });
    const shown = await run();
    assert.deepEqual(shown.pop(), [20]);
    for (const outcome of shown) assert.match(outcome, /^Error: Cannot find package 'absent-package'/);
  });
});
