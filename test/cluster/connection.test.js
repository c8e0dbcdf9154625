import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { nkeys } from '@nats-io/transport-node';
import { connectionOptions, openConnection, whyUnsafe } from '#src/cluster/net/connection.js';
import { NatsServer } from '#src/testing/nats-server.js';
import { joinMesh } from './support/mesh-peer.js';

describe('connecting to NATS', () => {
  let server;
  let folder;

  beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'mobula-test-'))));

  afterEach(async () => {
    await server?.stop();
    rmSync(folder, { recursive: true });
  });

  async function connects(address, options, env = {}) {
    const { nats } = await openConnection(connectionOptions(address, options, env), 'test');
    await nats.close();
  }

  it('reads addresses as people write them', () => {
    const { servers, token } = connectionOptions(' NATS://s3cret@one:1 , two ,tls://[::1]:3', {}, {});
    assert.deepEqual([servers, token], [['one:1', 'two', '[::1]:3'], 's3cret']);
  });

  it('refuses what is not an address, without repeating a password', () => {
    for (const address of ['', 'http://user:s3cret@host', 'nats://', 'nats://user:s3cret@host:port']) {
      assert.throws(
        () => connectionOptions(address),
        (error) => error.code === 'INVALID_ARGUMENT' && !error.message.includes('s3cret'),
      );
    }
  });

  it('names a credentials file that is missing', () => {
    assert.throws(() => connectionOptions('host', { creds: join(folder, 'none') }), /"creds".*none/);
  });

  it('takes a password from the address, the options or the environment', async () => {
    server = await NatsServer.start({ authorization: { user: 'me', password: 'p@ss/%' } });
    await connects(
      `nats://me:${encodeURIComponent('p@ss/%')}@${server.endpoint}`,
      {},
      { NATS_TOKEN: 'other' },
    );
    await connects(server.endpoint, { user: 'me', password: 'p@ss/%' });
    await connects(server.endpoint, {}, { NATS_USER: 'me', NATS_PASSWORD: 'p@ss/%' });
    await assert.rejects(connects(server.endpoint), { code: 'RUNTIME_STATE', message: /NATS_CREDS/ });
  });

  it('signs in with an NKey', async () => {
    const user = nkeys.createUser();
    writeFileSync(join(folder, 'seed'), `${Buffer.from(user.getSeed())}\n`);
    server = await NatsServer.start({ authorization: { users: [{ nkey: user.getPublicKey() }] } });
    await connects(server.endpoint, { nkey: join(folder, 'seed') });
    await assert.rejects(connects(server.endpoint), /Authorization/);
  });

  it('uses TLS to an IP address with a client certificate, and distrusts an unknown authority', async () => {
    const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test';
    const output = ['-addext', 'subjectAltName=IP:127.0.0.1', '-out', cert, '-keyout', key];
    execFileSync('openssl', [...request.split(' '), ...output], { stdio: 'ignore' });
    server = await NatsServer.start({ tls: { cert_file: cert, key_file: key, ca_file: cert, verify: true } });
    await connects(server.address, { ca: cert, cert, key });
    await assert.rejects(connects(server.address, { cert, key }), /self.signed/);
  });

  it('does not fall back to plain text when TLS was asked for', async () => {
    server = await NatsServer.start();
    await assert.rejects(connects(server.address.replace('nats:', 'tls:')), /tls/);
  });

  it('accepts a server without authentication only when it is wholly on loopback', async () => {
    server = await NatsServer.start({ authorization: undefined });
    await connects(server.endpoint);
    assert.equal(whyUnsafe('[::1]:4222', { host: '::1' }), undefined);
    assert.equal(whyUnsafe('nats.example:4222', { host: '0.0.0.0', auth_required: true }), undefined);
    assert.equal(whyUnsafe('nats.example:4222', { host: '0.0.0.0', tls_verify: true }), undefined);
    assert.match(whyUnsafe('127.0.0.1:4222', { host: '0.0.0.0' }), /anyone could run code/);
    assert.match(whyUnsafe('127.0.0.1.example:4222', { host: '127.0.0.1' }), /anyone could run code/);
  });

  it('keeps a password out of the error about a bad address', () => {
    assert.throws(() => connectionOptions('nats://user:first/second@host'), /but has 'nats:\/\/…@host'/);
  });

  it('says so when the server has no JetStream, or is not there', async () => {
    server = await NatsServer.start({ jetstream: undefined });
    await assert.rejects(joinMesh('a', { address: server.address }), /--jetstream/);
    await server.kill();
    await assert.rejects(
      connects(server.address),
      /Cannot connect to NATS at 127.0.0.1:\d+: connection refused/,
    );
  });
});
