import assert from 'node:assert/strict';
import { get, kill, listTasks, wait } from 'mobula';
import { withRuntime } from '../support/runtime.js';
import { MemoryPinger, StorePinger } from './fixtures/pingers.js';

async function onlyTwoFit(Pinger, resource) {
  const [a, b] = [Pinger.remote(), Pinger.remote()];
  const { ready } = await wait([a.ping.remote(), b.ping.remote()], { numReturns: 2, timeoutMs: 30_000 });
  assert.equal(ready.length, 2);

  const c = Pinger.remote();
  const third = c.ping.remote();
  assert.equal((await wait([third], { timeoutMs: 500 })).ready.length, 0);
  const [waiting] = await listTasks();
  assert.match(waiting.waitingFor, new RegExp(`100 MB of ${resource}.*held by actor Pinger`));

  await kill(a);
  assert.equal(await get(third), 'ok');
  assert.equal(await b.ping.run(), 'ok');
}

describe('admission by memory', () => {
  it('testMemoryRequest: two 100 MB actors fit 200 MB, and a third starts when one is killed', () =>
    withRuntime({ cpus: 1, memory: '200MB' }, () => onlyTwoFit(MemoryPinger, 'memory')));

  it('testObjectStoreMemoryRequest: only 70% of a 300 MB store can be reserved', () =>
    withRuntime({ cpus: 1, objectStoreMemory: '300MB' }, () => onlyTwoFit(StorePinger, 'objectStoreMemory')));
});
