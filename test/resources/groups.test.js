import assert from 'node:assert/strict';
import { availableResources, collectGarbage, get, kill, placementGroup, ready } from 'mobula';
import { newGate, noted, open } from '../support/gate.js';
import { useRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';
import { held, Holder, parentOf, pid } from './fixtures/calls.js';
import { waitsFor } from './fixtures/waiting.js';

const freeCpus = async () => (await availableResources()).cpus;
const insufficient = { name: 'InsufficientResourcesError' };

describe('a placement group', () => {
  useRuntime({ cpus: 4 });

  it('is reserved whole or not at all', async () => {
    const holder = Holder.options({ cpus: 2 }).remote();
    await ready(holder);
    const group = placementGroup([{ cpus: 1 }, { cpus: 2 }]);
    const call = pid.options({ placement: { group, bundle: 0 } }).remote();
    await waitsFor(/its placement group to be ready/);
    assert.equal(await freeCpus(), 2);
    await kill(holder);
    await group.ready();
    await get(call);
    assert.equal(await freeCpus(), 1);
    await group.remove();
    assert.equal(await freeCpus(), 4);
  });

  it('that can never fit is refused, and so are its calls', async () => {
    const group = placementGroup([{ cpus: 3 }, { cpus: 2 }]);
    await assert.rejects(group.ready(), insufficient);
    await assert.rejects(pid.options({ placement: { group } }).run(), insufficient);
    await assert.rejects(
      placementGroup([{ cpus: 1 }, { cpus: 1 }], { strategy: 'strict-spread' }).ready(),
      insufficient,
    );
  });

  it('holds each call to its bundle', async () => {
    const [gate, group] = [newGate(), placementGroup([{ cpus: 1 }, { cpus: 2 }])];
    const inBundle = (bundle, cpus = 1) => ({ cpus, placement: { group, bundle } });
    await assert.rejects(pid.options(inBundle(0, 2)).run(), { ...insufficient, message: /bundle 0/ });
    const refs = [held.options(inBundle(0)).remote(gate), pid.options(inBundle(0)).remote()];
    await noted(gate);
    await waitsFor(/in its placement group, held by task held/);
    await pid.options(inBundle(undefined, 2)).run();
    open(gate);
    await get(refs);
  });

  it('keeps out calls that are not placed in it', async () => {
    const group = placementGroup([{ cpus: 4 }]);
    await group.ready();
    const outside = pid.remote();
    await waitsFor(/placement groups hold 4/);
    await group.remove();
    await get(outside);
  });

  it('takes the children of a call only with inherit', async () => {
    const [gate, group] = [newGate(), placementGroup([{ cpus: 1 }])];
    open(gate);
    const withLargeChild = (inherit) =>
      parentOf.options({ placement: { group, inherit } }).run(gate, { cpus: 2 });
    assert.ok(await withLargeChild(false));
    await assert.rejects(withLargeChild(true), { ...insufficient, message: /bundle 0/ });
    assert.ok(await parentOf.options({ placement: { group, inherit: true } }).run(gate, { cpus: 1 }));
  });

  it('ends its running calls, waiting calls and actors when it is removed', async () => {
    const [gate, group] = [newGate(), placementGroup([{ cpus: 1 }])];
    const placed = { placement: { group } };
    const holder = Holder.options({ ...placed, maxRestarts: 1 }).remote();
    const refs = [held.options(placed).remote(gate), held.options(placed).remote(gate)];
    await Promise.all([noted(gate), ready(holder)]);
    await group.remove();
    assert.equal(await freeCpus(), 4);
    const removed = { name: 'TaskCancelledError', message: /group was removed/ };
    for (const ref of [...refs, pid.options(placed).remote()]) await assert.rejects(get(ref), removed);
    await assert.rejects(holder.pid.run(), { name: 'ActorDiedError', message: /group was removed/ });
    await assert.rejects(group.ready(), removed);
  });

  it('lasts without a handle while a call runs in it, and no longer', async () => {
    const gate = newGate();
    const call = (() => held.options({ placement: { group: placementGroup([{ cpus: 3 }]) } }).remote(gate))();
    await noted(gate);
    await collectGarbage();
    assert.equal(await freeCpus(), 1);
    open(gate);
    await get(call);
    await until(async () => (await freeCpus()) === 4);
  });

  it('that has been dropped gives way to a call that needs its CPUs', async () => {
    await placementGroup([{ cpus: 4 }]).ready();
    assert.ok(await pid.run());
  });
});
