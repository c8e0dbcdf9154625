// A cluster on three NATS servers, of which one dies.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import { get, getActor, init, nodes, ready, shutdown } from 'mobula';
import { startChild } from '#src/testing/child.js';
import { NatsServer } from '#src/testing/nats-server.js';
import { Counter, fill } from '../cluster/support/work.js';
import { until } from '../support/until.js';

const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

async function freeEndpoint() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

describe('a cluster on three NATS servers', () => {
  let [servers, node] = [[], undefined];
  after(async () => {
    await shutdown();
    node?.signal('SIGKILL');
    await Promise.all(servers.map((server) => server.stop()));
  });

  it('loses no call and runs none twice when the server in use dies', async function () {
    this.timeout(120_000);
    const token = randomUUID();
    const endpoints = await Promise.all([0, 1, 2].map(freeEndpoint));
    const routes = endpoints.map((endpoint) => `nats://${endpoint}`);
    const start = (listen, index) =>
      NatsServer.start({
        server_name: `s${index}`,
        authorization: { token },
        cluster: { name: 'test', listen, routes },
      });
    servers = await Promise.all(endpoints.map(start));
    // Both connect to the first, and learn of the others from it.
    const address = `nats://${token}@${servers[0].endpoint}`;
    const env = { ...process.env, MOBULA_ADDRESS: address };
    node = await startChild([process.execPath, CLI, 'node', '--cpus', '1'], /has joined/, { env });
    await init({ address, objectStoreMemory: '32MB' });

    const counter = Counter.remote();
    await ready(counter);
    const refs = [];
    const timer = setInterval(() => refs.push(counter.add.remote(1)), 1);
    await until(() => refs.length > 20);
    await servers[0].kill();
    await until(() => refs.length > 200);
    clearInterval(timer);
    assert.deepEqual(
      await get(refs),
      refs.map((_, index) => index + 1),
    );
    assert.equal((await get(fill.remote(1_000_000, 4)))[0], 4);
    const named = Counter.options({ name: 'after' }).remote(1);
    assert.deepEqual([await (await getActor('after')).add.run(1), await named.add.run(1)], [2, 3]);
    assert.deepEqual(
      (await nodes()).map(({ alive }) => alive),
      [true, true],
    );
  });
});
