// `mobula node` as an operator runs it.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { clusterResources, init, shutdown } from 'mobula';
import { startChild } from '#src/testing/child.js';
import { NatsServer } from '#src/testing/nats-server.js';
import { until } from '../support/until.js';
import { joinMesh } from './support/mesh-peer.js';
import { where } from './support/work.js';

const COMMAND = [fileURLToPath(new URL('../../dist/cli.js', import.meta.url)), 'node'];

const failure = (...args) =>
  new Promise((resolve) =>
    execFile(process.execPath, [...COMMAND, ...args], (error, _, stderr) =>
      resolve({ code: error?.code, stderr }),
    ),
  );

describe('mobula node', () => {
  let server;
  before(async () => (server = await NatsServer.start()));
  after(() => server.stop());
  afterEach(shutdown);

  it('offers what its flags say, shrugs off malformed messages, and leaves on SIGTERM', async () => {
    const flags = [
      '--address',
      server.address,
      '--cpus',
      '1.5',
      '--resources',
      'licence=2',
      '--object-store-memory',
      '8mb',
    ];
    const node = await startChild([process.execPath, ...COMMAND, ...flags], /has joined/);
    const id = /node (\S+) has joined/.exec(node.log())[1];
    await init({ address: server.address, objectStoreMemory: '8MB' });
    const { cpus, licence } = await clusterResources();
    assert.deepEqual({ cpus, licence }, { cpus: 1.5, licence: 2 });

    const { mesh } = await joinMesh('confused', { address: server.address });
    const parcel = { sizeBytes: 2, streamBytes: 2, outcome: 0 };
    for (const message of [
      { type: 'unheard of' },
      { type: 'call', call: 'one' },
      { type: 'call', call: 1, route: 1, name: 1, flags: 0, timeoutMs: 0, bytes: Buffer.of(1) },
      { type: 'route', route: 1, text: '{"kind":"tasks"}' },
      { type: 'result', call: 1, stayMs: 0, parcel },
      { type: 'ask', number: 1, parcel, bytes: Buffer.of(255, 255) },
      { type: 'follow', id: 2 ** 40 },
      { type: 'release', id: 5 },
    ]) {
      mesh.send(id, message);
    }
    await until(() => /Dropped a malformed message/.test(node.log()));
    await mesh.leave();
    assert.equal(await where.options({ resources: { licence: 2 } }).run(), id);

    node.signal('SIGTERM');
    assert.equal(await node.exited, 0);
    await until(async () => (await clusterResources()).cpus === 0);
  });

  it('says what is wrong with its options or its credentials', async () => {
    const [none, size, token] = await Promise.all([
      failure(),
      failure('--address', server.address, '--memory', 'lots'),
      failure('--address', `nats://wrong@${server.endpoint}`),
    ]);
    assert.deepEqual([none.code, size.code, token.code], [2, 2, 1]);
    assert.match(none.stderr, /needs --address/);
    assert.match(size.stderr, /"memory" must be/);
    assert.match(token.stderr, /Cannot connect to NATS.*credentials/);
    await assert.rejects(
      init({ address: `nats://wrong@${server.endpoint}` }),
      /Cannot connect to NATS.*credentials/,
    );
  });
});
