import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { assertRefused, buildStandIn, useProjects } from './project.js';
import { IMPORTS, REQUIRES, script } from './scripts.js';

describe('loading a definition in a worker', () => {
  const project = useProjects({ standIn: true });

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
        '() => times[2].run(10), () => times[0].run(10), () => new Set(times.map((f) => f.id().key)).size',
      ),
    });
    assert.deepEqual(await run(), [40, 20, 3]);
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
      'main.js': `${IMPORTS} const f = task(() => 1); await init();
        const { g } = await import('./slow.js'); await show(() => g.run(), () => f.run()); await shutdown();`,
    });
    assert.deepEqual(await run(), ['ready', 1]);
  });

  for (const order of ['fg', 'gf']) {
    it(`reaches a module that calls init(), but not its importer, in the order ${order}`, async () => {
      const { run } = project({
        'setup.js': `${IMPORTS} export const f = task(() => 1);\nawait init();`,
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
    'an async main()': `async function main() { await init(); ${body} } main();`,
    'a main() that awaits before init()': `async function main() { await new Promise(setImmediate); await init(); ${body} } main();`,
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
    assert.deepEqual(await run(), ['Error: already running']);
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
    const { run, folder } = project({
      'main.js': script(
        `const f = task(() => 1); Error.stackTraceLimit = 0; Error.prepareStackTrace = () => 'mine';
         const g = task(() => 2);`,
        '() => f.run(), () => g.run(), () => g.id().site, () => [new Error().stack, Error.stackTraceLimit]',
      ),
    });
    assert.deepEqual(await run(), [1, 2, `${folder}/main.js:3`, ['mine', 0]]);
  });

  it('shares its state with a second copy of the package', async () => {
    const { run, folder } = project({
      'main.js': script(
        `import * as copy from './copy/dist/index.js'; const f = copy.task(() => [isWorker, copy.isWorker]);
         await copy.init();`,
        '() => f.run(), () => f.id().site',
        'copy.shutdown',
      ),
    });
    buildStandIn(join(folder, 'copy'));
    assert.deepEqual(await run(), [[true, true], `${folder}/main.js:2`, null]);
  });

  it("finds the package's own definitions", async () => {
    const { run } = project({
      'main.js': script(`import { builtIn } from 'mobula';`, '() => builtIn.run()'),
    });
    assert.deepEqual(await run(), [true]);
  });

  it('gives a definition the same id in a worker, for nested calls', async () => {
    const { run } = project({
      'main.js': script('const f = task(() => f.id());', '() => f.run(), () => f.id()'),
    });
    const [inWorker, inDriver] = await run();
    assert.deepEqual(inWorker, inDriver);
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

  it("rejects with Node's own error when a package is missing", async () => {
    const { run } = project({
      'main.js': script(
        `const f = task(() => 1); if (isWorker) await import('absent-package');`,
        '() => f.run()',
      ),
    });
    assert.match((await run())[0], /^Error: Cannot find package 'absent-package'/);
  });

  it('names the nearest line of user code as the call site', async () => {
    const { run, folder } = project({
      'main.js': script(
        `import { callSite } from 'mobula'; const here = () => [0].map(callSite)[0];`,
        'here',
      ),
    });
    assert.deepEqual(await run(), [`${folder}/main.js:2`]);
  });

  describe('on a node that has the project under another root', () => {
    const files = {
      'lib/factory.js': `import { task } from 'mobula'; export const make = (fn) => task(fn);`,
      'lib/tasks.js': `import { make } from './factory.js'; export const f = make(() => [import.meta.dirname, f.id().key]);`,
      'main.js': `${IMPORTS} import { f } from './lib/tasks.js'; await init({ root: process.argv[2] });
        await show(() => f.run(), () => f.id().key); await shutdown();`,
    };
    const runOn = (root) => project(files).run(['main.js', root]);

    it("runs that node's copy, under the same key", async () => {
      const { folder } = project(files, 'elsewhere');
      const [outcome, key] = await runOn(folder);
      assert.deepEqual(outcome, [`${folder}/lib`, key]);
    });

    it('names the node when a file is missing', async () => {
      assertRefused((await runOn(project({}).folder))[0], /node-7: .*lib\/factory\.js is missing/);
    });

    for (const file of ['lib/tasks.js', 'lib/factory.js']) {
      it(`names the node when ${file} differs`, async () => {
        const { folder } = project({ ...files, [file]: `${files[file]} // newer` });
        assertRefused((await runOn(folder))[0], new RegExp(`node-7: ${folder}/${file} .*another version`));
      });
    }
  });
});
