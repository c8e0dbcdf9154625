import assert from 'node:assert/strict';
import { ROOT, runNode, TSX } from '../support/run-node.js';

describe('the model pool example', () => {
  it('answers every query from one copy of weights that are larger than any actor may be', async () => {
    const flags = ['--actors=2', '--weights-mb=128', '--queries=6'];
    const { code, stdout, output } = await runNode([...TSX, 'model-pool/main.ts', ...flags], {
      cwd: `${ROOT}/examples`,
    });
    assert.equal(code, 0, output);
    assert.match(stdout, /^6 of 6 queries .*\nThe store holds 128 MB, for all 2 actors\n/);
    const actors = [...stdout.matchAll(/answered (\d+), with (\d+) MB/g)];
    assert.equal(actors.length, 2);
    for (const [, answered, ownMb] of actors) assert.ok(answered > 0 && ownMb < 128, stdout);
  });
});
