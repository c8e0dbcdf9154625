import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { DeadlockError } from 'mobula';
import { newGate, noted, open } from '../support/gate.js';
import { useRuntime } from '../support/runtime.js';
import { Holder, parentOf, parentOfActor } from './fixtures/calls.js';

/** Longer than it takes to declare a deadlock. */
const LONG_MS = 4500;
const SLOW_START = {
  NODE_OPTIONS: `--import "data:text/javascript,await new Promise(go => setTimeout(go, ${LONG_MS}))"`,
};

describe('DeadlockError', () => {
  useRuntime({ cpus: 8, memory: '200MB', resources: { start: 2, timer: 2, socket: 2, actor: 1 } });

  /** Two parents, which both hold their request before either asks the same for a child. */
  async function twoParents(request, { child = request, waker } = {}) {
    const gate = newGate();
    const calls = [waker, undefined].map((own) => parentOf.options(request).run(gate, child, own));
    const pids = await noted(gate, 2);
    open(gate);
    return { pids, calls };
  }

  it('names holders and waiters when two 100 MB parents each await a 100 MB child in 200 MB', async () => {
    const { pids, calls } = await twoParents({ memory: '100MB' });
    const errors = (await Promise.allSettled(calls)).flatMap(({ reason }) => reason ?? []);
    assert.equal(errors.length, 1, 'failing one child lets the other run');
    assert.ok(errors[0] instanceof DeadlockError);
    assert.match(errors[0].message, /100 MB of memory/);
    for (const pid of pids) assert.match(errors[0].message, new RegExp(`task parentOf \\(pid ${pid}\\)`));
  });

  it('is raised for actors that await each other, and for an actor that its own maker keeps out', async () => {
    const [gate, a, b] = [newGate(), Holder.remote(), Holder.remote()];
    const calls = Promise.allSettled([a.ask.run(b, gate), b.ask.run(a, gate)]);
    const request = { resources: { actor: 1 } };
    const keptOut = assert.rejects(parentOfActor.options(request).run(request), DeadlockError);
    await noted(gate, 2);
    open(gate);
    await keptOut;
    assert.deepEqual(
      (await calls).flatMap(({ reason }) => reason?.name ?? []),
      ['DeadlockError'],
    );
  });

  it('is raised for an actor that awaits itself', async () => {
    const [gate, holder] = [newGate(), Holder.remote()];
    open(gate);
    await assert.rejects(holder.ask.run(holder, gate), {
      name: 'DeadlockError',
      message: /earlier calls of the actor Holder/,
    });
  });

  it('is not raised for a slow start, or while a timer or a socket can wake a holder', async () => {
    const server = createServer((socket) => sleep(LONG_MS).then(() => socket.end())).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const cases = await Promise.all([
      twoParents({ resources: { start: 1 } }, { child: { env: SLOW_START } }),
      twoParents({ resources: { timer: 1 } }, { waker: { timerMs: LONG_MS } }),
      twoParents({ resources: { socket: 1 } }, { waker: { port: server.address().port } }),
    ]);
    const results = await Promise.all(cases.flatMap(({ calls }) => calls)).finally(() => server.close());
    assert.equal(results.length, 6);
    assert.equal(results[4], 'socket');
  });
});
