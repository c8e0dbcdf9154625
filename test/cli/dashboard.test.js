// The dashboard's server: who may read it, and what it says. Its page is tested in test/extended.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { useFolder } from '../support/run-node.js';
import { until } from '../support/until.js';
import { mobula, startDashboard, startProgram } from './support/command.js';

describe('mobula dashboard', () => {
  const folder = useFolder();
  let program;
  let dashboard;
  before(async () => {
    program = await startProgram('sweep.js', { cwd: folder.path, env: { ...process.env, HOLD: '1' } });
    dashboard = await startDashboard(['--pid', program.pid]);
  });
  after(() => Promise.all([program.stop(), dashboard.stop()]));

  async function ask(path, headers, method) {
    const options = { method, headers: { authorization: `Bearer ${dashboard.token}`, ...headers } };
    const [response] = await once(request(new URL(path, dashboard.url), options).end(), 'response');
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }
  const json = async (path) => JSON.parse((await ask(path)).body);

  it('gives data only for the token, to its own host and origin, and changes nothing', async () => {
    const { hostname, origin, port } = new URL(dashboard.url);
    assert.equal(hostname, '127.0.0.1');
    for (const path of ['/api/state', '/api/trials', '/api/curves', '/metrics']) {
      const replies = await Promise.all([
        ask(path, { origin }),
        ask(path, { host: 'localhost:1234' }),
        ask(path, { authorization: '' }),
        ask(path, { authorization: `Bearer ${dashboard.token.slice(1)}` }),
        ask(path, { host: `localhost.example.test:${port}` }),
        ask(path, { origin: 'http://127.0.0.1:1' }),
        ask(path, {}, 'POST'),
      ]);
      assert.deepEqual(
        replies.map(({ status }) => status),
        [200, 200, 401, 401, 403, 403, 405],
      );
    }
    assert.equal((await ask('/cli.js')).status, 404);
    assert.equal((await ask('/api/trials?experiment=length')).status, 404);
    assert.match(
      (await ask('/')).headers['content-security-policy'],
      /^default-src 'none'; script-src 'self';/,
    );
  });

  it('finds the experiment that the program is running, and serves its curves', async () => {
    assert.deepEqual((await json('/api/state')).experiments, ['sweep']);
    const isDone = ({ status, parameters }) => status === 'TERMINATED' && parameters[0] === 2;
    const { id } = await until(async () => (await json('/api/trials?experiment=0')).trials.find(isDone));
    const curves = await json(`/api/curves?experiment=0&metric=loss&trial=${id}`);
    assert.deepEqual(curves, [{ id, iterations: [1, 2, 3], values: [3, 2, 1] }]);
  });

  it('serves Prometheus metrics', async () => {
    const { body, headers } = await ask('/metrics');
    assert.match(headers['content-type'], /^text\/plain; version=0.0.4/);
    assert.match(body, /^mobula_store_capacity_bytes\{node="\w+"\} 67108864$/m);
    assert.match(body, /^# TYPE mobula_calls_finished_total counter$/m);
    assert.match(body, /^mobula_trials\{experiment="sweep",status="TERMINATED"\} [1-4]$/m);
  });

  it('refuses a port that is taken, and a token that could be guessed', async () => {
    const taken = await mobula(['dashboard', '--pid', program.pid, '--port', new URL(dashboard.url).port]);
    assert.deepEqual([taken.code, /is in use/.test(taken.stderr)], [1, true]);
    const env = { ...process.env, MOBULA_DASHBOARD_TOKEN: 'secret' };
    assert.equal((await mobula(['dashboard', '--pid', program.pid], { env })).code, 2);
  });

  it("lets go of the store's memory when the program ends, and still shows what it saw", async () => {
    const isAttached = () => readFileSync(`/proc/${dashboard.pid}/maps`, 'utf8').includes('memfd:mobula');
    assert.ok(isAttached());
    assert.equal(await program.stop(), 0);
    await until(() => !isAttached());
    const { runtime } = await json('/api/state');
    assert.deepEqual([runtime.hasEnded, runtime.samples.length > 0], [true, true]);
    assert.match((await ask('/metrics')).body, /^mobula_nodes 0$/m);
    assert.equal(await dashboard.stop(), 0);
  });
});
