import assert from 'node:assert/strict';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { useProjects } from '../support/project.js';

const MAIN = `import * as mobula from 'mobula'; import { actor, init, listActors, listTasks, task } from 'mobula';
const resize = task((x) => x), größe = task((x) => x); export const second = mobula.task(async (x) => x);
const wrapped /* : Task<(x: number) => number> */ =
  task((x) => x, { cpus: 1 });
const times = (k) => task((x) => x * k);
const double = times(2);
const group = { first: task((x) => x) };
group.later = task((x) => x);
const listed = [task((x) => x)];
const own = task(function itself(x) { return x; });
const option = task((x) => x, { name: 'chosen' });
const Model = actor(class { size = 1; });
const never = task(() => new Promise(() => {}));

init({ cpus: 1 }).then(async () => {
  const argument = never.remote();
  const tasks = [resize, größe, second, wrapped, double, group.first, group.later, listed[0], own, option];
  const ids = tasks.map((f) => f.remote(argument).id);
  const model = Model.remote();
  const [calls, [{ className }]] = [await listTasks(), await listActors()];
  console.log('SHOWN', JSON.stringify([...ids.map((id) => calls.find((call) => call.id === id).name), className]));
  model[Symbol.dispose]();
  await mobula.shutdown();
});`;
const TYPED = MAIN.replace(/ \/\* (.*) \*\//, '$1');
const namesIn = (file) =>
  `resize größe second wrapped double first later <${file}:9> itself chosen Model`.split(' ');

describe('a function or class without a name is called by its variable, or else by its line', () => {
  const project = useProjects();

  it('in JavaScript', async () => {
    const { run } = project({ 'main.js': MAIN.replace(/ \/\*.*\*\//, '').replaceAll('\n', '\r\n') });
    assert.deepEqual(await run(), namesIn('main.js'));
  });

  for (const type of ['module', 'commonjs']) {
    it(`under tsx, in a package of type ${type}`, async () => {
      const { run } = project({ 'main.ts': TYPED, 'package.json': JSON.stringify({ type }) });
      assert.deepEqual(await run(['--import', 'tsx', 'main.ts']), namesIn('main.ts'));
    });
  }

  it('in a minified bundle whose source map is read', async () => {
    const { run, folder } = project({ 'main.ts': TYPED });
    const options = { minify: true, keepNames: true, sourcemap: true, format: 'esm' };
    buildSync({ ...options, entryPoints: [join(folder, 'main.ts')], outfile: join(folder, 'app.js') });
    assert.deepEqual(await run(['--enable-source-maps', 'app.js']), namesIn('main.ts'));
  });
});

describe("an object that no line of the user's makes, such as a trial's checkpoint,", () => {
  const project = useProjects();

  it('is listed under the definition that its worker runs', async () => {
    const { run } = project({
      'main.js': `import { init, listObjects, put, task } from 'mobula'; import { show } from './show.cjs';
        const make = task(() => Promise.resolve(new Uint8Array(2 ** 21)).then(put));
        await init({ cpus: 1 });
        const ref = await make.run();
        await show(async () => (await listObjects()).find(({ id }) => id === ref.id).site);`,
    });
    assert.match((await run())[0], /main\.js:2$/);
  });
});
