import assert from 'node:assert/strict';
import { useProjects } from '../support/project.js';

/** `above` is on line 2, and `below` from line 4. */
const script = (above, below) =>
  `import { actor, cancel, get, init, kill, ready, shutdown, task, wait } from 'mobula'; import { setTimeout as delay } from 'node:timers/promises';
${above.replaceAll('\n', ' ')}
await init({ cpus: 2 });
${below}`;

describe('a script', () => {
  const project = useProjects();
  async function run(above, below, file = 'main.js', flags = []) {
    const result = await project({ [file]: script(above, below) }).start([...flags, file]).ended;
    assert.equal(result.code, 0, result.stderr);
    return { ...result, lines: result.stdout.split('\n').slice(0, -1) };
  }

  describe('that does not call shutdown()', () => {
    it('ends once the calls that it did not await have finished, with their own calls and dependents', async () => {
      const { lines, stderr } = await run(
        `const say = task((text) => console.log(text));
         const slow = task(async () => { await delay(100); say.remote('child'); return 'dependent'; });
         const Greeter = actor(class { async greet() { await delay(100); console.log('actor'); } });`,
        `say.remote(slow.remote()); Greeter.remote().greet.remote();`,
      );
      assert.deepEqual([lines.sort(), stderr], [['actor', 'child', 'dependent'], '']);
    });

    it('is not kept alive by actors, calls that can never start, or a stream that it left half read', async () => {
      const { lines, stderr } = await run(
        `const Hog = actor(class { constructor() { setInterval(() => {}, 100); } ping() {} }, { cpus: 2 });
         const never = task(() => console.log('never'));
         const endless = task(function* () { for (;;) yield 1; }, { cpus: 0 });`,
        `const hog = Hog.options({ name: 'hog', detached: true }).remote();
         await ready(hog);
         globalThis.kept = [never.remote(never.remote()), Hog.remote().ping.remote(), endless.stream()];
         await kept[2].next();
         console.log('end');`,
      );
      assert.deepEqual([lines, stderr], [['end'], '']);
    });

    it('waits for an actor to be disposed of after `using`', async () => {
      const { lines } = await run(
        `const File = actor(class { open() {} async [Symbol.asyncDispose]() { await delay(100); console.log('closed'); } });`,
        `{ using file = File.remote(); await file.open.run(); }`,
        'main.ts',
        ['--import', 'tsx'],
      );
      assert.deepEqual(lines, ['closed']);
    });

    it('keeps its exit code, and can still make calls before it exits', async () => {
      const main = script(
        'const echo = task((x) => x);',
        `process.once('beforeExit', async () => (process.exitCode = await echo.run(7)));`,
      );
      const { code, stderr } = await project({ 'main.js': main }).start().ended;
      assert.equal(code, 7, stderr);
    });
  });

  describe('with calls that fail', () => {
    const FAILING = `const fail = task((why) => { throw new Error(why); }); const echo = task((x) => x);
      const hang = task(() => delay(1e6));
      const Fragile = actor(class { constructor(why) { if (why) throw new Error(why); } hang() { return delay(1e6); } });`;

    it('prints those that nobody looked at, with their lines, and a flood only once', async () => {
      const { stderr } = await run(
        FAILING,
        `fail.remote('released').release();
         globalThis.kept = fail.remote('kept');
         await wait([fail.remote('only waited for')]);
         echo.remote(fail.remote('upstream'));
         Fragile.remote('never used');
         for (let n = 0; n < 100; n++) fail.remote('flood');`,
      );
      const reported = [...stderr.matchAll(/^mobula: (.*) at \S+main\.js:(\d+) failed.* Error: (.*)$/gm)];
      assert.deepEqual(reported.map(([, ...parts]) => parts.join(' | ')).sort(), [
        'a call of echo | 7 | upstream',
        'a call of fail | 4 | released',
        'a call of fail | 5 | kept',
        'a call of fail | 6 | only waited for',
        'a call of fail | 9 | flood',
      ]);
      assert.match(stderr, /the actor Fragile at \S+main\.js:8 failed.*never used/);
      assert.match(stderr, /99 more failed/);
    });

    it('prints none that it looked at, cancelled, killed or shut down', async () => {
      const { stderr } = await run(
        FAILING,
        `const ignore = () => {};
         await fail.run('run').catch(ignore);
         await get([fail.remote('one'), fail.remote('speaks for all')]).catch(ignore);
         await echo.run(fail.remote('upstream')).catch(ignore);
         await fail.map(['first', 'second', 'third']).next().catch(ignore);
         await ready(Fragile.remote('ready')).catch(ignore);
         await Fragile.remote('call').hang.run().catch(ignore);
         const cancelled = hang.remote();
         echo.remote(cancelled);
         await cancel(cancelled, { force: true });
         const victim = Fragile.remote();
         await ready(victim);
         victim.hang.remote();
         await kill(victim);
         await echo.run(), await echo.run();
         hang.remote();
         await shutdown();`,
      );
      assert.equal(stderr, '');
    });

    it('prints them before it has exited, by process.exit() too', async () => {
      const main = script(
        FAILING,
        `await wait([(globalThis.kept = fail.remote('unread'))]);
         process.on('exit', () => console.error('last'));
         process.exit();`,
      );
      assert.match((await project({ 'main.js': main }).start().ended).stderr, /unread.*last\n$/s);
    });

    it('dies of one that it awaits, with a stack that points into the TypeScript source', async () => {
      const main = script(
        `interface Shifts { a: 1 } const parse = task(function parseIt(text: string): never { throw new RangeError(text); });`,
        `await parse.run('bad input');`,
      );
      const { code, stderr } = await project({ 'main.ts': main }).start(['--import', 'tsx', 'main.ts']).ended;
      assert.equal(code, 1);
      assert.match(stderr, /RangeError: bad input\n +at parseIt \(\S+main\.ts:2:92\)/);
      assert.doesNotMatch(stderr, /nothing read/);
    });
  });

  it("has its workers' output, all of it, before their results", async () => {
    const { lines, stderr } = await run(
      `const chatter = task(() => { for (let n = 0; n < 3000; n++) console.log('x'.repeat(500)); console.error('warning'); });`,
      `await chatter.run(); await shutdown(); console.log('end');`,
    );
    assert.deepEqual([lines.length, lines.at(-1), stderr], [3001, 'end', 'warning\n']);
  });

  it('whose task leaves a rejected promise behind hears of it, and no other task is blamed', async () => {
    const { lines, stderr } = await run(
      `const careless = task(() => { globalThis.fail = () => Promise.reject(new Error('left behind')); }, { cpus: 2 });
       const next = task(async () => { fail(); await delay(10); return 'fine'; }, { cpus: 2, maxRetries: 0 });`,
      `await careless.run(); console.log(await next.run());`,
    );
    assert.deepEqual(lines, ['fine']);
    assert.match(stderr, /left a rejected promise unhandled.*left behind/);
  });
});
