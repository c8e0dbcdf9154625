// One round of the chaos run, which needs user and network namespaces.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const SCRIPT = fileURLToPath(new URL('../../bench/cluster-chaos.js', import.meta.url));

describe('a cluster under chaos', () => {
  it('gives every result right and ends with empty stores', async function () {
    this.timeout(240_000);
    const { stdout } = await promisify(execFile)(process.execPath, [SCRIPT, '1']);
    assert.match(stdout, /every store is at 0 bytes/);
  });
});
