import assert from 'node:assert/strict';
import { useProjects } from '../support/project.js';
import { assertRefused } from './scripts.js';

const DEFINITIONS = import.meta.resolve('#src/definitions/index.js');

describe('a definition on a node that has the project under another root', () => {
  const project = useProjects();
  const files = {
    'lib/factory.js': `import { define } from '${DEFINITIONS}'; export const make = (fn) => define(fn);`,
    'lib/tasks.js': `import { make } from './factory.js'; export const f = make(() => [import.meta.dirname, f.id()]);`,
    'describe.js': `import { show } from './show.cjs'; import { f } from './lib/tasks.js'; await show(f.id);`,
    'load.js': `import { show } from './show.cjs'; import { loadDefinition } from '${DEFINITIONS}';
      const [id, root] = JSON.parse(process.argv[2]);
      await show(async () => (await loadDefinition(id, { nodeId: 'node-7', root }))());`,
  };
  let home, id;
  before(async () => ([id] = await (home = project(files)).run(['describe.js'])));
  const loadUnder = async (root) =>
    (await home.run(['load.js', JSON.stringify([id, root])], { env: { MOBULA_WORKER: '1' } }))[0];

  it("is that node's copy, and has the same id there for nested calls", async () => {
    const { folder } = project(files, 'elsewhere');
    const site = id.site.replace(home.folder, folder);
    assert.deepEqual(await loadUnder(folder), [`${folder}/lib`, { ...id, root: folder, site }]);
  });

  it('names the node when a file is missing', async () => {
    assertRefused(await loadUnder(project({}).folder), /node-7: .*lib\/factory\.js is missing/);
  });

  for (const file of ['lib/tasks.js', 'lib/factory.js']) {
    it(`names the node when ${file} differs`, async () => {
      const { folder } = project({ ...files, [file]: `${files[file]} // newer` });
      assertRefused(await loadUnder(folder), new RegExp(`node-7: ${folder}/${file} .*another version`));
    });
  }
});
