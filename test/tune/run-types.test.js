import assert from 'node:assert/strict';
import { ROOT, typeCheck } from '../support/run-node.js';

describe('the types of a trainable', () => {
  it('reach its space, its results and its checkpoints', async () => {
    const { code, output } = await typeCheck(ROOT, [
      '--module',
      'nodenext',
      '--skipLibCheck',
      'test/tune/run-types.ts',
    ]);
    assert.equal(code, 0, output);
  });
});
