import assert from 'node:assert/strict';
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { anchorsOf, linksOf, PAGES, samplesOf } from './support/markdown.js';
import { ROOT, runNode, TSX, typeCheck, useFolder } from './support/run-node.js';

describe('the docs', () => {
  const folder = useFolder();
  const samples = PAGES.flatMap((page) =>
    samplesOf(page).map((code, i) => ({
      code,
      title: `sample ${i + 1} of ${page}`,
      file: `${basename(page, '.md')}-${i + 1}/sample.ts`,
    })),
  );

  before(() => {
    writeFileSync(join(folder.path, 'package.json'), '{ "type": "module" }');
    mkdirSync(join(folder.path, 'node_modules'));
    symlinkSync(ROOT, join(folder.path, 'node_modules/mobula'));
    symlinkSync(join(ROOT, 'node_modules/@types'), join(folder.path, 'node_modules/@types'));
    for (const { file, code } of samples) {
      mkdirSync(join(folder.path, dirname(file)));
      writeFileSync(join(folder.path, file), code);
    }
  });

  it('have samples that type-check', async () => {
    const files = samples.map(({ file }) => file);
    assert.notEqual(files.length, 0);
    const { code, output } = await typeCheck(folder.path, [
      '--module',
      'nodenext',
      '--skipLibCheck',
      ...files,
    ]);
    assert.equal(code, 0, output);
  });

  for (const { title, file } of samples) {
    it(`have a ${title} that runs`, async () => {
      const { code, output } = await runNode([...TSX, basename(file)], {
        cwd: join(folder.path, dirname(file)),
      });
      assert.equal(code, 0, output);
    });
  }

  it('have only relative links that resolve', () => {
    const resolves = (page, link) => {
      const [path, anchor] = link.split('#').map(decodeURIComponent);
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(join(ROOT, target))) return false;
      return !anchor || !target.endsWith('.md') || anchorsOf(target).includes(anchor);
    };
    const broken = PAGES.flatMap((page) =>
      linksOf(page)
        .filter((link) => !URL.canParse(link) && !resolves(page, link))
        .map((link) => `${page}: ${link}`),
    );
    assert.deepEqual(broken, []);
  });
});
