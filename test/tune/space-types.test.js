import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';

describe('the types of a space', () => {
  it('infer its config, and refuse a space that does not fit a config', async function () {
    this.timeout(120_000);
    const { default: ts } = await import('typescript');
    const file = fileURLToPath(new URL('space-types.ts', import.meta.url));
    const options = {
      strict: true,
      target: ts.ScriptTarget.ES2022,
      module: ts.ModuleKind.NodeNext,
      types: [],
    };
    const program = ts.createProgram([file], options);
    const problems = program.getSemanticDiagnostics(program.getSourceFile(file));
    assert.equal(ts.formatDiagnostics(problems, ts.createCompilerHost(options)), '');
  });
});
