import assert from 'node:assert/strict';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { clusterResources, GB, get, init, MB, nodes, put, ready, shutdown, wait } from 'mobula';
import { newGate, noted } from '../support/gate.js';
import { useProjects } from '../support/project.js';
import { Log, Slow } from './fixtures/actors.js';
import { blocked, count, echo, held } from './fixtures/calls.js';
import { ended, isRunning } from './fixtures/processes.js';

const SMALL = { cpus: 2, objectStoreMemory: '16MB' };

async function withVariables(variables, test) {
  Object.assign(process.env, variables);
  try {
    await test();
  } finally {
    for (const name in variables) delete process.env[name];
  }
}

describe('init() and shutdown()', () => {
  const project = useProjects();
  afterEach(shutdown);

  it('detect the resources, of which the store gets 30% of memory', async () => {
    await init();
    const { cpus, memory, objectStoreMemory } = await clusterResources();
    assert.ok(cpus >= 1);
    assert.equal((objectStoreMemory / (memory + objectStoreMemory)).toFixed(3), '0.300');
  });

  it('take options first, and then MOBULA_* variables as people write them', () => {
    const variables = { MOBULA_CPUS: '7', MOBULA_MEMORY: ' 1.5 gib ', MOBULA_OBJECT_STORE_MEMORY: '20m' };
    return withVariables({ ...variables, MOBULA_SPILL: 'Off', MOBULA_GPUS: '' }, async () => {
      await init({ cpus: 3, gpus: 0, memory: undefined, resources: { licence: 2 } });
      const expected = { cpus: 3, gpus: 0, memory: 1.5 * GB, objectStoreMemory: 20 * MB, licence: 2 };
      assert.deepEqual(await clusterResources(), expected);
    });
  });

  it('refuse a bad option or variable by its name, and start nothing', async () => {
    const refused = (options, message) =>
      assert.rejects(init(options), { code: 'INVALID_ARGUMENT', message });
    await refused({ numCpus: 2 }, /unknown option "numCpus".*cpus/);
    await refused({ objectStoreMemory: '12 parsecs' }, /"objectStoreMemory"/);
    await refused({ memoryUsageThreshold: 95 }, /"memoryUsageThreshold"/);
    await refused({ spill: { folder: '.' } }, /"spill.folder"/);
    await refused({ resources: { cpus: 1 } }, /"resources.cpus"/);
    await refused(4, /object of options/);
    await withVariables({ MOBULA_CPUS: 'many' }, () => refused({}, /^MOBULA_CPUS: .*'many'/));
    await assert.rejects(echo.run(1), { name: 'RuntimeStateError', message: /await init\(\)/ });
  });

  it('refuse a second init(), even one made before the first has finished', async () => {
    const refused = () =>
      assert.rejects(init(SMALL), { name: 'RuntimeStateError', message: /already running/ });
    await Promise.all([init(SMALL), refused()]);
    await refused();
    assert.equal(await echo.run(1), 1);
  });

  it('take effect in the order of their calls, awaited or not', async () => {
    await Promise.all([shutdown(), init(SMALL), shutdown(), shutdown()]);
    await assert.rejects(echo.run(1), { message: /not running/ });
    await Promise.all([init(SMALL), shutdown(), init(SMALL)]);
    assert.equal(await echo.run(1), 1);
  });

  it('reject all pending work and end all processes, though a task never yields', async () => {
    const gate = newGate();
    await init(SMALL);
    const ref = blocked.remote(gate);
    const pending = Promise.allSettled([
      get(ref),
      wait([ref]),
      echo.run(ref),
      held.run(gate),
      echo.options({ signal: new AbortController().signal, queueTimeoutMs: 1e6 }).run(ref),
      echo.map([ref]).next(),
      count.stream(ref).next(),
      ready(Slow.remote(gate)),
    ]);
    const pids = [...(await noted(gate, 3)), (await nodes())[0].pid];
    await shutdown();
    assert.deepEqual(pids.filter(isRunning), []);
    for (const { reason } of await pending) assert.match(reason.message, /shut down before this finished/);
  });

  it('leave refs and handles that a later runtime refuses', async () => {
    await init(SMALL);
    const [ref, log] = [await put(1), Log.remote()];
    await log.push.run(1);
    await shutdown();
    await init(SMALL);
    for (const use of [() => get(ref), () => echo.run(ref), () => log.push.run(2)]) {
      await assert.rejects(use, { name: 'ObjectLostError', message: /runtime that has ended/ });
    }
  });

  it('are bounded in time, though the node is frozen', async () => {
    const gate = newGate();
    await init(SMALL);
    blocked.remote(gate);
    const [[worker], [node]] = [await noted(gate), await nodes()];
    process.kill(node.pid, 'SIGSTOP');
    await shutdown();
    await ended(node.pid, worker);
  });

  it('fail calls, rather than start workers for ever, when execArgv is wrong', async () => {
    const main = `import { init, task } from 'mobula'; import { show } from './show.cjs'; const f = task(() => 1);
      await init({ execArgv: ['--no-such-flag'] }); await show(() => f.run());`;
    assert.match((await project({ 'main.js': main }).run())[0], /^WorkerCrashedError: .*check execArgv/);
  });

  it('work with a 150-character TMPDIR, a path with spaces and accents, and two runtimes at once, and leave nothing', async () => {
    const main = `import { get, init, put, task } from 'mobula'; import { show } from './show.cjs';
      import { noted, note } from '${import.meta.resolve('../support/gate.js')}';
      const first = task((bytes) => bytes[0]);
      await init({ cpus: 1, objectStoreMemory: '4MB', spill: true });
      const refs = [];
      for (const n of [1, 2, 3]) refs.push(await put(new Uint8Array(1_500_000).fill(n)));
      note(process.argv[2]);
      await noted(process.argv[2], 2);
      await show(...refs.map((ref) => () => first.run(ref)));`;
    const { folder, run } = project({ 'main.js': main }, 'mon café à thé');
    const TMPDIR = join(folder, 'é '.repeat(75));
    mkdirSync(TMPDIR);
    const args = ['main.js', newGate()];
    const both = await Promise.all([1, 2].map(() => run(args, { env: { TMPDIR } })));
    assert.deepEqual(both.flat(), [1, 2, 3, 1, 2, 3]);
    assert.deepEqual(readdirSync(TMPDIR), []);
  });
});
