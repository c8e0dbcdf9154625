// Every case of the main benchmark. MB is 10^6 bytes, as in the Ray peer.
//
// `make(scale)` returns the operations to time, each doing `work` units: `mobula`, and perhaps `piscina`, which is
// given a pool, and `hardware`. A case with `measure` instead finds its own figure. `targets` are the multiples of each
// peer's rate to reach; with `either`, one is enough.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { median } from 'd3-array';
import { actorPool, get, kill, placementGroup, put, wait } from 'mobula';
import { sampleProcessTree } from '../support/process-tree.js';
import { times } from '../support/times.js';
import { families } from '../support/values.js';
import * as remote from './definitions.js';
import * as functions from './functions.js';

const MB = 1e6;
const SMALL = { id: 1, name: 'small', values: [1, 2, 3] };

const all = (length, start) => Promise.all(times(length, start));

async function getAndRelease(refs, options) {
  const values = await get(refs, options);
  for (const ref of refs) ref.release();
  return values;
}

async function drain(items) {
  let count = 0;
  for await (const item of items) count += item?.release?.() ?? 1;
  return count;
}

const roundTrip = () => ({
  mobula: () => remote.noop.run(),
  piscina: (pool) => pool.run(undefined, { name: 'noop' }),
});

const batchOf = (mobula) => (scale) => {
  const work = 1000 * scale;
  return {
    work,
    mobula: mobula(work),
    piscina: (pool) => all(work, () => pool.run(undefined, { name: 'noop' })),
  };
};
const runBatch = batchOf((count) => () => all(count, () => remote.noop.run()));

const putOf = (megabytes) => (scale) => {
  const data = functions.makeArray(megabytes * MB * scale);
  const copy = new Float64Array(data.length);
  return { work: scale, mobula: async () => (await put(data)).release(), hardware: () => copy.set(data) };
};

function echoOf(family, bytes) {
  const make = (scale) => {
    const value = families[family](Math.min(bytes * scale, 100 * MB));
    const work = bytes * scale < MB ? 16 : 2;
    return {
      work,
      mobula: () => all(work, () => remote.echo.run(value)),
      piscina: (pool) => all(work, () => pool.run(value, { name: 'echo' })),
    };
  };
  const size = bytes < 1000 ? `${bytes} B` : bytes < MB ? `${bytes / 1000} KB` : `${bytes / MB} MB`;
  const targets = bytes >= 1000 && bytes <= 10 * MB ? { piscina: 2 } : {};
  return [`echo ${size} of ${family}`, { make, targets, isLong: bytes > 10 * MB }];
}

/** `hardware` does one task's work on one thread, and counts for as many as there are CPUs. */
function computeFor(microseconds, targets) {
  const make = (scale) => {
    const timeSteps = (steps) => {
      const startMs = performance.now();
      functions.compute(steps);
      return performance.now() - startMs;
    };
    const steps = Math.round((microseconds * 1000) / Math.min(...times(20, () => timeSteps(1e6))));
    const work = Math.ceil((scale * 50_000) / microseconds / 2) * 2;
    return {
      work,
      mobula: () => all(work, () => remote.compute.run(steps)),
      piscina: (pool) => all(work, () => pool.run(steps, { name: 'compute' })),
      hardware: () => times(work / 2, () => functions.compute(steps)),
    };
  };
  return [
    `tasks of ${microseconds < 1000 ? `${microseconds} µs` : `${microseconds / 1000} ms`}`,
    { make, targets },
  ];
}

const getLarge = (heapObjects) => async (scale) => {
  const ref = await put(functions.makeArray(80 * MB * scale));
  const heap = times(heapObjects, (index) => ({ index }));
  return { mobula: async () => [await get(ref), heap] };
};

async function settledMb() {
  await delay(1500);
  return sampleProcessTree().memoryBytes / MB;
}

export const cases = Object.fromEntries([
  ['task round trip', { make: roundTrip, ray: 'task_sync_per_s', targets: { piscina: 5 } }],
  ['batched tasks, run', { make: runBatch, ray: 'task_async_per_s', targets: { piscina: 4 } }],
  [
    'batched tasks, remote',
    {
      make: batchOf((count) => () => getAndRelease(times(count, () => remote.noop.remote()))),
      ray: 'task_async_per_s',
      targets: { piscina: 4 },
    },
  ],
  [
    'batched tasks, remote, never released',
    {
      make: batchOf((count) => () => get(times(count, () => remote.noop.remote()))),
      ray: 'task_async_per_s',
      targets: { piscina: 4 },
    },
  ],
  [
    'batched tasks with a memory request',
    { make: batchOf((count) => () => all(count, () => remote.limitedNoop.run())), targets: { piscina: 2 } },
  ],
  [
    'actor round trip',
    {
      make() {
        const pinger = remote.Pinger.remote();
        return { ...roundTrip(), mobula: () => pinger.ping.run() };
      },
      ray: 'actor_sync_per_s',
      targets: { piscina: 10 },
    },
  ],
  [
    'batched actor calls',
    {
      make(scale) {
        const pinger = remote.Pinger.remote();
        return { work: 1000 * scale, mobula: () => all(1000 * scale, () => pinger.ping.run()) };
      },
      ray: 'actor_async_per_s',
      targets: { ray: 50 },
    },
  ],
  ['round trip on one core', { make: roundTrip, setting: 'one core', targets: { piscina: 1 } }],
  ['batched tasks on one core', { make: runBatch, setting: 'one core', targets: { piscina: 1 } }],
  ['round trip beside busy processes', { make: roundTrip, setting: 'busy', targets: { piscina: 1 } }],
  ['batched tasks beside busy processes', { make: runBatch, setting: 'busy', targets: { piscina: 1 } }],
  [
    'dependent chain',
    {
      make: (scale) => ({
        work: 1000 * scale,
        async mobula() {
          let ref = remote.increment.remote(0);
          for (let link = 1; link < 1000 * scale; link++) {
            const previous = ref;
            ref = remote.increment.remote(previous);
            previous.release();
          }
          assert.deepEqual(await getAndRelease([ref]), [1000 * scale]);
        },
      }),
      ray: 'task_chain_per_s',
      targets: { ray: 50 },
    },
  ],
  [
    'nested tasks',
    {
      make: (scale) => ({ work: 1000 * scale, mobula: () => all(2, () => remote.fanOut.run(500 * scale)) }),
      ray: 'nested_task_per_s',
      targets: { ray: 50 },
    },
  ],
  [
    'drains of 1,000 refs by wait',
    {
      make: (scale) => ({
        work: scale,
        async mobula() {
          for (let pending = times(1000 * scale, () => remote.noop.remote()), ready; pending.length > 0;) {
            ({ ready, pending } = await wait(pending));
            ready[0].release();
          }
        },
      }),
      ray: 'wait_1k_per_s',
      targets: { ray: 50 },
    },
  ],
  ['map', { make: batchOf((count) => () => drain(remote.increment.map(times(count, (index) => index)))) }],
  [
    'stream',
    { make: (scale) => ({ work: 1000 * scale, mobula: () => drain(remote.countTo.stream(1000 * scale)) }) },
  ],
  [
    'batched calls to a pool',
    {
      make: batchOf((count) => {
        const pool = actorPool(times(2, () => remote.Pinger.remote()));
        return () => all(count, () => pool.ping.run());
      }),
    },
  ],
  [
    'round trip between actors',
    {
      make(scale) {
        const [caller, callee] = times(2, () => remote.Pinger.remote());
        return { work: 1000 * scale, mobula: () => caller.pingOther.run(callee, 1000 * scale) };
      },
    },
  ],
  ...[10, 1000, 10_000]
    .map((microseconds) => computeFor(microseconds, {}))
    .toSpliced(1, 0, computeFor(100, { hardware: 0.9 })),
  ...['records', 'lines'].flatMap((family) =>
    [100, 1000, 100_000, 10 * MB, 100 * MB].map((bytes) => echoOf(family, bytes)),
  ),
  [
    'small put',
    {
      make: () => ({ mobula: async () => (await put(SMALL)).release() }),
      ray: 'put_small_per_s',
      targets: { ray: 100 },
    },
  ],
  [
    'small put, never released',
    { make: () => ({ mobula: () => put(SMALL) }), ray: 'put_small_per_s', targets: { ray: 100 } },
  ],
  [
    'small get',
    {
      async make() {
        const ref = await put(SMALL);
        return { mobula: () => get(ref) };
      },
      ray: 'get_small_per_s',
      targets: { ray: 50 },
    },
  ],
  [
    'small put among a million objects',
    {
      async make() {
        const live = await all(1e6, () => put(SMALL));
        return { mobula: async () => [(await put(SMALL)).release(), live] };
      },
    },
  ],
  [
    'small get among a million objects',
    {
      async make() {
        const live = await all(1e6, () => put(SMALL));
        let position = 0;
        return { mobula: () => get(live[(position = (position + 7919) % live.length)]) };
      },
    },
  ],
  ['1 MB put', { make: putOf(1), ray: 'put_1mb_per_s', targets: { ray: 2, hardware: 0.85 }, either: true }],
  [
    '80 MB put',
    { make: putOf(80), ray: 'put_80mb_gb_per_s', rayFactor: 1 / 0.08, targets: { hardware: 0.9 } },
  ],
  ['80 MB get', { make: getLarge(0), ray: 'get_80mb_per_s' }],
  ['80 MB get with a 200 MB heap', { make: getLarge(5e6), ray: 'get_80mb_per_s' }],
  [
    'tasks reading a shared 80 MB array',
    {
      async make(scale) {
        const shared = new Float64Array(new SharedArrayBuffer(80 * MB * scale)).fill(1);
        const ref = await put(functions.makeArray(80 * MB * scale));
        return {
          work: 200,
          mobula: () => all(200, () => remote.touchPages.run(ref)),
          piscina: (pool) => all(200, () => pool.run(shared, { name: 'touchPages' })),
        };
      },
      ray: 'task_shared_80mb_per_s',
      targets: { ray: 4, piscina: 1 },
    },
  ],
  [
    'tasks returning 8 MB',
    {
      make(scale) {
        const bytes = 8 * MB * scale;
        const copy = new Float64Array(bytes / 8);
        return {
          work: 20,
          mobula: () => getAndRelease(times(20, () => remote.makeArray.remote(bytes))),
          piscina: (pool) => all(20, () => pool.run(bytes, { name: 'makeArray' })),
          hardware: () => times(10, () => copy.set(functions.makeArray(bytes))),
        };
      },
      ray: 'task_return_8mb_per_s',
      targets: { ray: 2, hardware: 0.85 },
      either: true,
    },
  ],
  [
    'spill and read back',
    {
      unit: 'MB/s',
      init: { objectStoreMemory: 400 * MB, spill: true },
      make(scale) {
        const data = functions.makeArray(8 * MB);
        return {
          work: 1600 * scale,
          async mobula() {
            const refs = [];
            while (refs.length < 200 * scale) refs.push(await put(data));
            for (const ref of refs)
              assert.equal(functions.touchPages(await get(ref)), Math.ceil(data.length / 512));
            for (const ref of refs) ref.release();
          },
        };
      },
      ray: 'spill_mb_per_s',
      targets: { ray: 2 },
    },
  ],
  [
    'placement groups',
    {
      make: () => ({
        async mobula() {
          const group = placementGroup([{ cpus: 1 }]);
          await group.ready();
          await group.remove();
        },
      }),
      ray: 'placement_group_per_s',
      targets: { ray: 10 },
    },
  ],
  [
    'actors created',
    {
      make: () => ({
        async mobula() {
          const pinger = remote.Pinger.remote();
          await pinger.ping.run();
          await kill(pinger);
        },
      }),
      ray: 'actor_create_per_s',
      targets: { ray: 5 },
    },
  ],
  [
    'start to first result',
    {
      unit: 'ms',
      async measure() {
        const samples = [];
        while (samples.length < 5) {
          const startMs = performance.now();
          const child = spawn(process.execPath, [fileURLToPath(new URL('first-result.js', import.meta.url))]);
          await once(child.stdout, 'data');
          samples.push(performance.now() - startMs);
          await once(child, 'close');
        }
        return median(samples);
      },
      ray: 'init_ms',
      targets: { ray: 10 },
    },
  ],
  [
    'idle runtime',
    {
      unit: 'MB',
      async measure() {
        await all(20, () => remote.noop.run());
        return settledMb();
      },
      ray: 'idle_runtime_mb',
      targets: { ray: 5 },
    },
  ],
  [
    'idle actor',
    {
      unit: 'MB',
      async measure(scale) {
        const actors = [];
        const grow = async () => {
          actors.push(...times(8 * scale, () => remote.Pinger.remote()));
          await Promise.all(actors.map((pinger) => pinger.ping.run()));
          return settledMb();
        };
        const beforeMb = await grow();
        return ((await grow()) - beforeMb) / (actors.length / 2);
      },
      ray: 'idle_actor_mb',
      targets: { ray: 3 },
    },
  ],
]);
