import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { ROOT, typeCheck } from '../support/run-node.js';

const DECLARATIONS = join(ROOT, 'dist/types');

describe('the built declarations', () => {
  it('accept what must compile and refuse what must not', async () => {
    const { code, output } = await typeCheck(import.meta.dirname, ['--project', '.']);
    assert.equal(code, 0, output);
  });

  it('have no any', () => {
    const found = [];
    const files = readdirSync(DECLARATIONS, { recursive: true }).filter((file) => file.endsWith('.ts'));
    assert.ok(files.includes('index.d.ts'));
    for (const file of files) {
      const text = readFileSync(join(DECLARATIONS, file), 'utf8');
      const visit = (node) => {
        if (node.kind === ts.SyntaxKind.AnyKeyword) found.push(`${file}: ${node.parent.getText()}`);
        ts.forEachChild(node, visit);
      };
      visit(ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true));
    }
    assert.deepEqual(found, []);
  });
});
