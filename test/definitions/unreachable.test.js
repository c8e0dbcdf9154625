import assert from 'node:assert/strict';
import { useProjects } from '../support/project.js';
import { assertRefused, IMPORTS, REQUIRES, script } from './scripts.js';

describe('a definition that a worker cannot reach', () => {
  const project = useProjects();
  const outcomeOf = async (main, options) =>
    (await project({ 'main.js': main }).run(['main.js'], options))[0];

  it('is refused by the driver when a later callback makes it, and its plain function still works', async () => {
    const { run } = project({
      'main.js': script(
        'const f = await new Promise((done) => setImmediate(() => done(task(function late() { return 1; }))));',
        '() => f.run(), () => f.fn()',
      ),
    });
    const [refusal, value] = await run();
    assertRefused(refusal, /'late' at \S+main\.js:2 is made inside a function/, /top level of a module/);
    assert.equal(value, 1);
  });

  it('is refused when a running task makes it', async () => {
    const main = script('const f = task(() => task(() => 1).run());', '() => f.run()');
    assertRefused(await outcomeOf(main), /inside a function/);
  });

  it('is refused below init(), with both lines', async () => {
    const main = `${IMPORTS}\nawait init({ cpus: 1 });\nconst f = task(() => 1); await show(() => f.run()); await shutdown();`;
    assertRefused(await outcomeOf(main), /main\.js:3 .* starts at \S+main\.js:2/, /above init\(\)/);
  });

  it('is refused in a function that only the main module runs', async () => {
    const main = `${IMPORTS} async function main() { const f = task(() => 1); await init({ cpus: 1 }); await show(() => f.run()); await shutdown(); }
      if (process.argv[1] === import.meta.filename) await main();`;
    assertRefused(await outcomeOf(main), /runs only in the driver/);
  });

  const program = `${REQUIRES} const f = task(() => 1); init().then(() => show(() => f.run())).then(shutdown);`;
  const moduleProgram = script('const f = task(() => 1);', '() => f.run()');
  const fileless = {
    'node -e': [['-e', program]],
    'node -e, as an ES module': [['--input-type=module', '-e', moduleProgram]],
    'standard input': [[], { input: program }],
    'standard input, as an ES module': [['--input-type=module'], { input: moduleProgram }],
    'the REPL': [['-i'], { input: `${program.slice(0, -1)}.then(process.exit)\n`, endsInput: false }],
  };
  for (const [where, command] of Object.entries(fileless)) {
    it(`is refused in ${where}`, async () => {
      assertRefused((await project({}).run(...command))[0], /in no file that a worker can import/);
    });
  }

  it('is reachable from node -e once it is in a module', async () => {
    const { run } = project({ 'tasks.js': `${IMPORTS} export const f = task(() => 1);` });
    const main = script(`import { f } from './tasks.js';`, '() => f.run()');
    assert.deepEqual(await run(['--input-type', 'module', '-e', main]), [1]);
  });

  it('is refused in a node:test file, whose tests a worker would run', async () => {
    const main = `${IMPORTS} import { test } from 'node:test'; const f = task(() => 1);\ntest('t', () => init().then(() => show(() => f.run())));`;
    assertRefused(await outcomeOf(main), /test file/);
  });

  it("is refused in a file that needs a test runner's globals", async () => {
    const above = 'if (!isWorker) globalThis.before = () => {}; before(); const f = task(() => 1);';
    assertRefused(await outcomeOf(script(above, '() => f.run()')), /test file/);
  });

  it('is refused when its file changes before the first call, and the new code does not run', async () => {
    const main = script(
      `import { appendFileSync } from 'node:fs'; const f = task(() => 1);
       if (!isWorker) appendFileSync(import.meta.filename, '\\nnot even JavaScript');`,
      '() => f.run()',
    );
    assertRefused(await outcomeOf(main), /has changed since the driver loaded it/, /Restart/);
  });

  it('goes on in a worker that loaded the file before it changed', async () => {
    const main = script(
      `import { writeFileSync } from 'node:fs'; const f = task(() => 1); const g = task(() => 2);`,
      '() => f.run()',
      `() => (writeFileSync(import.meta.filename, ''), g.run())`,
    );
    assert.deepEqual(await project({ 'main.js': main }).run(), [1, 2]);
  });

  it('is given up on when a top-level await never ends', async () => {
    const main = script(
      'const f = task(() => 1); if (isWorker) await new Promise(() => {});',
      '() => f.run()',
    );
    const env = { MOBULA_LOAD_TIMEOUT_MS: '100' };
    assertRefused(
      await outcomeOf(main, { env }),
      /still importing \S+main\.js after 100 ms/,
      /MOBULA_LOAD_TIMEOUT_MS/,
    );
  });

  const lookalikes = {
    'another branch': 'const f = isWorker ? task(() => "wrong") : task(() => "right");',
    'another function at the same call': 'const f = task(isWorker ? () => "wrong" : () => "right");',
    'a loop that skips a round':
      'const [f] = (isWorker ? ["wrong"] : ["right", "wrong"]).map((x) => task(() => x));',
    'a loop with an extra round':
      'const [f] = (isWorker ? ["wrong", "right"] : ["right"]).map((x) => task(() => x));',
    'a factory called from another branch':
      'const make = (x) => task(() => x); const f = isWorker ? make("wrong") : make("right");',
  };
  for (const [flags, file] of [
    [[], 'main.js'],
    [['--import', 'tsx'], 'main.ts'],
  ]) {
    it(`is never mistaken, in ${file}, for ${Object.keys(lookalikes).join(', or ')}`, async () => {
      const blocks = Object.values(lookalikes).map((definition) => `{ ${definition} all.push(f); }`);
      const main = script(`const all = [];\n${blocks.join('\n')}`, '...all.map((f) => () => f.run())');
      const outcomes = await project({ [file]: main }).run([...flags, file]);
      assert.equal(outcomes.length, blocks.length);
      for (const outcome of outcomes) assertRefused(outcome, /not the same in a worker/);
    });
  }

  it('does not shift the definitions after it', async () => {
    const main = script(
      `const make = (x) => task(() => x); const f = !isWorker && make('f'); const g = make('g');`,
      '() => f.run(), () => g.run()',
    );
    const [f, g] = await project({ 'main.js': main }).run();
    assertRefused(f);
    assert.equal(g, 'g');
  });
});
