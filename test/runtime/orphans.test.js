import assert from 'node:assert/strict';
import { processTree } from '../../bench/support/process-tree.js';
import { useProjects } from '../support/project.js';
import { ended, isRunning } from './fixtures/processes.js';

const MAIN = `import { spawn } from 'node:child_process';
import { actor, init, listActors, nodes, ready, task } from 'mobula';
import { show } from './show.cjs';

const Spinner = actor(class {
  constructor(detached) {
    this.child = spawn('sh', ['-c', 'sleep 100 & echo; wait'], { detached, stdio: ['ignore', 'pipe', 'ignore'] });
  }
  setup() { return new Promise((started) => this.child.stdout.once('data', started)); }
  spin() { for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }
});
const echo = task((x) => x);

await init({ cpus: 1 });
const spinner = Spinner.remote(process.argv[2] === 'detached');
await ready(spinner);
const spinning = spinner.spin.run();
if (process.argv[2] === 'handles') process.on('SIGINT', () => show(() => echo.run('saved')).then(() => process.exit()));
await show(async () => ({ driver: process.pid, node: (await nodes())[0].pid, actor: (await listActors())[0].pid }));
await show(() => spinning);
await init({ cpus: 1 }).catch(() => new Promise(() => setInterval(() => {}, 1000)));
await show(() => echo.run('again'));`;

describe('when an actor spawns a child and spins, no descendant remains', () => {
  const project = useProjects();
  async function start(mode = '') {
    const program = project({ 'main.js': MAIN }).start(['main.js', mode], { detached: true });
    const [pids] = await program.firstShown();
    const ofActor = processTree(pids.actor);
    assert.equal(ofActor.length, 3);
    return { ...pids, ofActor, all: processTree(pids.driver), program };
  }

  it('after SIGKILL of the actor, though the child has left its process group', async () => {
    const { actor, ofActor, node } = await start('detached');
    process.kill(actor, 'SIGKILL');
    await ended(...ofActor);
    assert.ok(isRunning(node));
  });

  it('after SIGKILL of the driver, though the child has left its process group', async () => {
    const { driver, all } = await start('detached');
    process.kill(driver, 'SIGKILL');
    await ended(...all);
  });

  it('after SIGKILL of the node; calls fail, and the driver can start again', async () => {
    const { node, ofActor, program } = await start();
    process.kill(node, 'SIGKILL');
    await ended(...ofActor);
    const [, failure, again] = (await program.ended).shown;
    assert.match(failure, /^RuntimeStateError: The node process was killed by SIGKILL/);
    assert.equal(again, 'again');
  });

  it('after SIGKILL of the node and the driver at once', async () => {
    const { driver, node, all } = await start();
    process.kill(driver, 'SIGSTOP');
    for (const pid of [node, driver]) process.kill(pid, 'SIGKILL');
    await ended(...all);
  });

  it('after Ctrl-C, which a driver can handle with its runtime still whole', async () => {
    const { driver, all, program } = await start('handles');
    process.kill(-driver, 'SIGINT');
    assert.equal((await program.ended).shown[1], 'saved');
    await ended(...all);
  });
});
