import assert from 'node:assert/strict';
import { availableResources, clusterResources, get, GB, kill, listActors, listTasks, ready } from 'mobula';
import { newGate, noted, open } from '../support/gate.js';
import { useRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import { devicesOfTask, held, Holder, noting, pid } from './fixtures/calls.js';
import { waitsFor } from './fixtures/waiting.js';

describe('admission', () => {
  useRuntime({ gpus: 2, resources: { licence: 1 } });

  for (const request of [
    { cpus: 3 },
    { gpus: 3 },
    { memory: '5GB' },
    { objectStoreMemory: '200MB' },
    { resources: { licence: 1.5 } },
    { resources: { unknown: 1 } },
  ]) {
    it(`refuses at once what can never fit: ${JSON.stringify(request)}`, async () => {
      const refusal = { name: 'InsufficientResourcesError', message: /^Insufficient cluster resources: / };
      await assert.rejects(pid.options(request).run(), refusal);
      await assert.rejects(ready(Holder.options(request).remote()), refusal);
    });
  }

  it('counts custom resources exactly, and says who holds them', async () => {
    const gate = newGate();
    const share = (licence) => held.options({ cpus: 0, resources: { licence } }).remote(gate);
    const refs = [share(0.1), share(0.2), share(0.7)];
    await noted(gate, 3);
    assert.equal((await availableResources()).licence, 0);
    refs.push(share(0.0001));
    assert.match((await waitsFor(/licence/)).waitingFor, /0 free of 1.*held by task held \(pid \d+\)/);
    open(gate);
    await get(refs);
  });

  it('shows in availableResources() what running calls hold, and nothing for an idle worker', async () => {
    const [gate, total] = [newGate(), await clusterResources()];
    const call = held.options({ cpus: 0.5, memory: '1GB' }).run(gate);
    await noted(gate);
    assert.deepEqual(await availableResources(), { ...total, cpus: 1.5, memory: 3 * GB });
    open(gate);
    await call;
    assert.deepEqual(await availableResources(), total);
  });

  it('runs two of three 0.6-GPU actors on 2 GPUs, and gives the third the device that is freed', async () => {
    const [a, b, c] = [1, 2, 3].map(() => Holder.options({ gpus: 0.6 }).remote());
    const [ofA, ofB] = await Promise.all([a.devices.run(), b.devices.run()]);
    assert.deepEqual([ofA.visible, ofB.visible].sort(), ['0', '1']);
    const waiting = (await listActors()).filter(({ state }) => state === 'waiting');
    assert.equal(waiting.length, 1);
    assert.match(waiting[0].waitingFor, /not on one device/);
    await kill(b);
    assert.deepEqual(await c.devices.run(), ofB);
    await Promise.all([kill(a), kill(c)]);
  });

  it('packs GPU fractions onto one device, so that a whole one stays free', async () => {
    const halves = [1, 2].map(() => Holder.options({ gpus: 0.5 }).remote());
    const [first, second] = await Promise.all(halves.map((half) => half.devices.run()));
    assert.deepEqual(first, second);
    assert.notEqual((await devicesOfTask.options({ gpus: 1 }).run()).visible, first.visible);
    await Promise.all(halves.map((half) => kill(half)));
  });

  it('shows a task only the GPUs that it asked for', async () => {
    assert.deepEqual(await devicesOfTask.options({ gpus: 2 }).run(), { visible: '0,1', gpuIds: ['0', '1'] });
    assert.deepEqual(await devicesOfTask.run(), { visible: '', gpuIds: [] });
  });

  it('says in listTasks() what each call waits for', async () => {
    const [gate, holder] = [newGate(), Holder.remote()];
    const running = held.options({ cpus: 2 }).remote(gate);
    const asking = holder.ask.remote(Holder.remote(), gate);
    const pids = await noted(gate, 2);
    const refs = [running, asking, pid.remote(), noting.remote(newGate(), running), holder.pid.remote()];
    await waitsFor(/CPU/);
    const tasks = await until(async () => (await listTasks()).length === 5 && listTasks());
    const waits = Object.fromEntries(tasks.map(({ name, waitingFor }) => [name, waitingFor]));
    assert.match(waits.pid, /^1 CPU \(0 free of 2\), held by task held/);
    assert.match(waits.noting, /^its argument \w+, the result of held/);
    assert.match(waits['Holder.pid'], /^the earlier calls of the actor Holder/);
    const atWork = tasks.filter(({ state }) => state === 'running');
    assert.deepEqual(atWork.map((task) => task.pid).sort(), pids.sort());
    open(gate);
    await get(refs);
  });
});
