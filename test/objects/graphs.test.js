// Random graphs of objects across processes, against a model in which an object lives exactly while it is reachable.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { collectGarbage, listObjects } from 'mobula';
import { useRuntime } from '../support/runtime.js';
import { Member, RemoteMember } from './fixtures/member.js';

const SEED = Number(process.env.MOBULA_TEST_SEED ?? 1);
const RUNS = Number(process.env.MOBULA_TEST_RUNS ?? 3);
const PROCESSES = 3;

const weights = { create: 10, takeChild: 5, view: 3, send: 7, drop: 14, check: 1, kill: 0.3 };
const step = fc.record({
  kind: fc.oneof(
    ...Object.entries(weights).map(([kind, weight]) => ({
      arbitrary: fc.constant(kind),
      weight: 10 * weight,
    })),
  ),
  who: fc.nat(PROCESSES - 1),
  picks: fc.array(fc.nat(999), { minLength: 3, maxLength: 3 }),
  flag: fc.boolean(),
});

/** A process, with the model of what it keeps. The first is the driver itself. */
function newProcess(index) {
  const member = index === 0 ? new Member() : RemoteMember.remote();
  const call = (method, ...args) => (index === 0 ? member[method](...args) : member[method].run(...args));
  return { call, kept: new Map() };
}

class World {
  processes = Array.from({ length: PROCESSES }, (_, index) => newProcess(index));
  #count = 0;

  async apply({ kind, who, picks, flag }) {
    const { call, kept } = this.processes[who];
    const name = ++this.#count;
    const refs = [...kept.keys()].filter((key) => !kept.get(key).isView);
    const [first, second] = picks.map((pick) => refs[pick % refs.length]);
    const object = kept.get(first)?.object;

    if (kind === 'create') {
      const names = object ? [first, second].slice(picks[2] % 3) : [];
      const [tag, children] = [name % 256, names.map((child) => kept.get(child).object)];
      kept.set(name, { object: { id: await call('create', name, tag, names, flag), tag, children } });
    } else if (kind === 'takeChild' && object?.children.length > 0) {
      const position = picks[1] % object.children.length;
      await call('takeChild', name, first, position);
      kept.set(name, { object: object.children[position] });
    } else if (kind === 'view' && object) {
      await call('view', name, first);
      kept.set(name, { object, isView: true });
    } else if (kind === 'send' && object) {
      const receiver = this.processes[picks[1] % PROCESSES];
      await receiver.call('receive', name, await call('send', first));
      receiver.kept.set(name, { object });
    } else if (kind === 'drop' && kept.size > 0) {
      const victim = [...kept.keys()][picks[0] % kept.size];
      await call('drop', victim, flag);
      kept.delete(victim);
    } else if (kind === 'kill' && who > 0) {
      process.kill(await call('pid'), 'SIGKILL');
      await assert.rejects(call('pid'), { name: 'ActorDiedError' });
      this.processes[who] = newProcess(who);
    } else if (kind === 'check') {
      await this.check();
    }
  }

  async check() {
    const reachable = new Set(
      this.processes.flatMap(({ kept }) => [...kept.values()].map(({ object }) => object)),
    );
    for (const { children } of reachable) for (const child of children) reachable.add(child);
    await Promise.all(this.processes.map(({ call }) => call('pid')));
    while ((await collectGarbage()).busy.length > 0);
    const ids = (objects) => [...objects].map(({ id }) => id).sort();
    assert.deepEqual(ids(await listObjects()), ids(reachable));

    for (const { call, kept } of this.processes) {
      const expected = [...kept].map(([name, { object, isView }]) => [
        name,
        {
          tags: [object.tag, object.tag],
          children: isView ? undefined : object.children.map(({ id }) => id),
        },
      ]);
      assert.deepEqual(await call('describe'), Object.fromEntries(expected));
    }
  }

  async clear() {
    for (const { call, kept } of this.processes) {
      for (const name of kept.keys()) await call('drop', name, false);
      kept.clear();
    }
  }
}

describe('random reference graphs across processes', () => {
  for (const [setting, options] of [
    ['in memory', {}],
    ['when most are spilled', { objectStoreMemory: '1MB', spill: true }],
  ]) {
    describe(setting, () => {
      useRuntime(options);

      it('keep exactly the objects that are reachable, intact', async () => {
        const world = new World();
        const property = fc.asyncProperty(
          fc.array(step, { minLength: 80, maxLength: 120 }),
          async (steps) => {
            await world.clear();
            for (const each of steps) await world.apply(each);
            await world.check();
          },
        );
        await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
      });
    });
  }
});
