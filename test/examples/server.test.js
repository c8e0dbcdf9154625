import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { inflateSync } from 'node:zlib';
import { ROOT, TSX } from '../support/run-node.js';
import { until } from '../support/until.js';

const SLOW = '/?size=2000&iterations=20000';

describe('the server example', () => {
  let server, closed, address;
  let stderr = '';
  const request = (path, options) => fetch(address + path, options);
  const states = async () => (await (await request('/tasks')).json()).map(({ state }) => state).join();

  before(async () => {
    const args = [...TSX, 'server/main.ts', '--port=0', '--max-queued=1'];
    server = spawn(process.execPath, args, {
      cwd: `${ROOT}/examples`,
      env: { ...process.env, MOBULA_CPUS: '1' },
    });
    server.stderr.on('data', (text) => (stderr += text));
    closed = once(server, 'close');
    const [greeting] = await Promise.race([once(server.stdout, 'data'), closed]);
    [address] = /http:\S+:\d+/.exec(greeting) ?? assert.fail(stderr);
  });
  after(() => server.kill('SIGKILL'));

  it('fails only the request that is bad or needs too much memory', async () => {
    assert.equal((await request('/?size=lots')).status, 400);
    assert.equal((await request('/?size=20000')).status, 422);
    const picture = Buffer.from(await (await request('/?size=64')).arrayBuffer());
    const rows = inflateSync(picture.subarray(picture.indexOf('IDAT') + 4));
    assert.equal(rows.length, 65 * 64);
    assert.deepEqual([rows[32 * 65 + 1 + 42], rows[32 * 65 + 64] > 0], [0, true]);
  });

  it('refuses overload, and drops the work of clients that hang up', async () => {
    const controller = new AbortController();
    const slow = Promise.allSettled([1, 2].map(() => request(SLOW, controller)));
    await until(async () => (await states()) === 'running,waiting');
    const refused = await request('/');
    assert.deepEqual([refused.status, refused.headers.get('retry-after')], [503, '1']);
    controller.abort();
    await slow;
    await until(async () => (await states()) === '', 15_000);
  });

  it('ends on Ctrl-C, with nothing to complain of', async () => {
    server.kill('SIGINT');
    assert.deepEqual([await closed, stderr], [[0, null], '']);
  });
});
