import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { Kvm } from '@nats-io/kv';
import { connect } from '@nats-io/transport-node';
import { connectionOptions } from '#src/cluster/net/connection.js';
import { startChild } from '#src/testing/child.js';
import { NatsServer } from '#src/testing/nats-server.js';
import { joinMesh } from './support/mesh-peer.js';
import { until } from '../support/until.js';

describe('the mesh', () => {
  let server;
  let cleanUps;

  beforeEach(async () => {
    server = await NatsServer.start();
    cleanUps = [];
  });

  afterEach(async () => {
    await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
    await server.stop();
  });

  async function member(id, options) {
    const peer = await joinMesh(id, { address: server.address, ...options });
    cleanUps.push(() => peer.mesh.leave());
    return peer;
  }

  async function memberProcess(id) {
    const script = join(import.meta.dirname, 'support/mesh-peer.js');
    const env = { ...process.env, MOBULA_ADDRESS: server.address };
    const child = await startChild([process.execPath, script, id], /joined/, { env });
    cleanUps.push(() => child.signal('SIGKILL'));
    return child;
  }

  async function client() {
    const nats = await connect(connectionOptions(server.address));
    cleanUps.push(() => nats.close());
    return nats;
  }

  it('shows a newcomer every member by the time it has joined, and them its arrival and departure', async () => {
    const [a, b] = await Promise.all([member('a'), member('b')]);
    const c = await member('c');
    assert.deepEqual([...c.alive].sort(), ['a', 'b']);
    await until(() => a.alive.has('c') && b.alive.has('c'));
    await c.mesh.leave();
    await until(() => a.died.includes('c') && b.died.includes('c'));
    assert.equal(c.expelled, undefined);
  });

  it('tells every member of a killed node, long before the timeout for a silent one', async () => {
    const peers = await Promise.all([...'abcde'].map((id) => member(id, { nodeTimeoutMs: 600_000 })));
    const victim = await memberProcess('victim');
    await until(() => peers.every((peer) => peer.alive.has('victim')));
    victim.signal('SIGKILL');
    await until(() => peers.every((peer) => peer.died.length > 0));
    for (const peer of peers) assert.deepEqual(peer.died, ['victim']);
  });

  it('declares a frozen node dead and fences it when it wakes, without harm to those it could not hear', async () => {
    const a = await member('a', { nodeTimeoutMs: 600 });
    const frozen = await memberProcess('frozen');
    await until(() => a.alive.has('frozen'));
    frozen.signal('SIGSTOP');
    await until(() => a.died.includes('frozen'));
    frozen.signal('SIGCONT');
    assert.equal(await frozen.exited, 3);
    assert.match(frozen.log(), /declared it dead/);
    assert.deepEqual([...(await member('b')).alive], ['a']);
  });

  it('settles the fate of a node that it has only heard of', async () => {
    const a = await member('a');
    a.mesh.send('long-gone', { type: 'hello' });
    await until(() => a.mesh.isDead('long-gone'));
  });

  for (const loseStorage of [false, true]) {
    it(`loses and repeats nothing when the server restarts ${loseStorage ? 'without' : 'with'} its storage`, async () => {
      const [a, b] = [await member('a'), await member('b')];
      let count = 0;
      const sender = setInterval(() => b.mesh.send('a', { type: 'number', n: count++ }), 1);
      await until(() => a.messages.length > 20);
      await server.kill();
      const countAtKill = count;
      await until(() => count > countAtKill + 50);
      await server.revive({ loseStorage });
      clearInterval(sender);
      await until(() => a.messages.length >= count);
      assert.deepEqual(
        a.messages.map(({ n }) => n),
        [...Array(count).keys()],
      );

      const c = await member('c');
      await until(() => c.alive.size === 2 && a.alive.has('c') && b.alive.has('c'));
      assert.deepEqual([a.died, b.died, a.expelled, b.expelled], [[], [], undefined, undefined]);
    });
  }

  it('carries a message that is larger than the server allows', async () => {
    const [a, b] = [await member('a'), await member('b')];
    const bytes = randomBytes(10_000_001);
    b.mesh.send('a', { type: 'large', bytes });
    assert.ok(bytes.equals((await until(() => a.messages[0])).bytes));
  });

  it('refuses to join nodes of another protocol version, and says which', async () => {
    await member('a');
    const nats = await client();
    nats.subscribe('mobula.probe.future', { callback: (_, message) => message.respond('{"protocol":999}') });
    await (await new Kvm(nats).open('mobula')).put('node.future', 'test');
    await assert.rejects(member('b'), {
      code: 'RUNTIME_STATE',
      message: /future .* version 999.* same version/,
    });
  });

  it('drops malformed messages with one warning, and carries on', async () => {
    const [a, b] = [await member('a', { block: randomBytes(10) }), await member('b')];
    await until(() => a.alive.has('b'));
    const nats = await client();
    for (const subject of ['mobula.link.a.b', 'mobula.link.a.nobody', 'mobula.bulk.a', 'mobula.probe.a']) {
      for (const payload of ['', 'null', '[1,-1,1e99]', '{"a":', 'x'.repeat(5000)])
        nats.publish(subject, payload);
    }
    await nats.flush();
    b.mesh.send('a', { type: 'after' });
    await until(() => a.messages.length > 0);
    assert.deepEqual(a.messages, [{ type: 'after' }]);
    assert.equal(a.warnings.length, 1);
  });

  describe('bulk transfer', () => {
    const block = randomBytes(30_000_001);

    function pull(peer, from, { number = 1, onChunk = () => {} } = {}) {
      const copy = Buffer.alloc(block.length);
      const write = (offset, chunk) => onChunk(copy.set(chunk, offset));
      const isWanted = () => !peer.mesh.isDead(from);
      return peer.mesh.bulk
        .pull({ from, block: number, sizeBytes: block.length, write, isWanted })
        .then((isWhole) => isWhole && copy);
    }

    it('copies a block exactly, though the server restarts halfway', async () => {
      await member('a', { block });
      let chunks = 0;
      let restart;
      const onChunk = () => ++chunks === 3 && (restart = server.kill().then(() => server.revive()));
      assert.ok(block.equals(await pull(await member('b'), 'a', { onChunk })));
      await restart;
    });

    it('fails when the other node does not have the block', async () => {
      await member('a', { block });
      assert.equal(await pull(await member('b'), 'a', { number: 2 }), false);
    });

    it('fails when the other node cannot read the block', async () => {
      await member('a', { block: { subarray: () => Promise.reject(new Error('EIO')) } });
      assert.equal(await pull(await member('b'), 'a'), false);
    });

    it('fails when the other node dies', async () => {
      const victim = await memberProcess('victim');
      const b = await member('b');
      victim.signal('SIGSTOP');
      const transfer = pull(b, 'victim');
      victim.signal('SIGKILL');
      assert.equal(await transfer, false);
    });
  });
});
