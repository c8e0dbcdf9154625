// The commands that look at a running program, tried on one with planted leaks and a stuck task.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { useFolder } from '../support/run-node.js';
import { lineMarked, mobula, mobulaJson, startCommand, startProgram } from './support/command.js';

const MB = 2 ** 20;

describe('the mobula command', () => {
  const folder = useFolder();
  let program;
  let target;
  before(async () => {
    program = await startProgram('troubled.js', { cwd: folder.path });
    target = ['--pid', program.pid];
  });
  after(() => program.stop());

  it('traces a leak to its line, with no argument but "memory"', async () => {
    const { code, stdout } = await mobula(['memory'], { cwd: folder.path });
    assert.equal(code, 0);
    const holder = `refs in driver \\(pid ${program.pid}\\)`;
    assert.match(
      stdout,
      new RegExp(`Objects by line\n.*\n +40 MB +5 +\\S*${lineMarked('large leak')} .*${holder}`),
    );
    assert.match(stdout, new RegExp(` 20,000 +\\S*${lineMarked('small leak')} \\* `));
    assert.match(stdout, /actor Model .* MB +700 MB/);
  });

  it('counts an object once for each holder, however many arrays view it', async () => {
    const [{ store, lines, holders }] = (await mobulaJson(['memory', ...target])).nodes;
    assert.equal(
      lines.reduce((sum, { objectCount }) => sum + objectCount, 0),
      store.objectCount,
    );
    const views = holders.find(({ kind }) => kind === 'view');
    assert.deepEqual([views.objectCount, Math.floor(views.bytes / MB), views.pid], [1, 8, program.pid]);
    assert.deepEqual(
      lines.slice(0, 2).map(({ inferredCount }) => inferredCount > 0),
      [false, true],
    );
  });

  it('traces a stuck task to the actor that holds its memory, with no argument but "status"', async () => {
    const { code, stdout } = await mobula(['status'], { cwd: folder.path });
    assert.equal(code, 0);
    const cause = 'for 600 MB of memory \\(324 MB free of 1 GB\\), held by actor Model';
    assert.match(stdout, new RegExp(`5,000 calls of train at \\S*${lineMarked('stuck')}\n +${cause}`));
    assert.match(stdout, new RegExp(`Model .*${lineMarked('hog')} +\\d+ +alive`));
    assert.match(stdout, /1 call of evaluate at .*\n +for its argument \w+, the result of train/);
    assert.match(stdout, new RegExp(`Model.hang +\\S*${lineMarked('hangs')}`));
    assert.ok(!stdout.includes('\u001b'), "an actor's name reached the terminal as an escape");
  });

  it('lists each kind of record, up to a limit, and says when there are more', async () => {
    const [objects, tasks, actors, nodes] = await Promise.all([
      mobulaJson(['list', 'Object', '--limit', 3, ...target]),
      mobula(['list', 'tasks', '--limit', 150, ...target]),
      mobulaJson(['list', 'actors', ...target]),
      mobulaJson(['list', 'nodes', ...target]),
    ]);
    assert.deepEqual(
      objects.map(({ sizeBytes }) => Math.floor(sizeBytes / MB)),
      [8, 8, 8],
    );
    assert.equal(tasks.stdout.match(/ (running|waiting) /g).length, 150);
    assert.match(tasks.stderr, /more than 150/);
    assert.deepEqual(
      actors.map(({ name }) => name),
      ['<img src=x>\u001b[31m'],
    );
    const workers = await mobulaJson(['list', 'workers', '--pid', actors[0].pid]);
    assert.equal(workers.find(({ pid }) => pid === actors[0].pid).requestedBytes, 700 * MB);
    const found = (await mobulaJson(['list'])).find(({ pid }) => pid === program.pid);
    assert.deepEqual([found.nodePid, found.directory], [nodes[0].pid, folder.path]);
  });

  it('writes a trace with the calls that finished, that died with their worker, and that still run', async () => {
    assert.equal((await mobula(['timeline', ...target], { cwd: folder.path })).code, 0);
    const { traceEvents } = JSON.parse(readFileSync(join(folder.path, 'mobula-timeline.json'), 'utf8'));
    const calls = traceEvents.filter(({ ph }) => ph === 'X').sort((a, b) => a.ts - b.ts);
    assert.deepEqual(
      calls.map(({ name, args }) => [name, args?.unfinished]),
      [
        ...Array(3).fill(['resize', undefined]),
        ['crash', 'its worker was killed by SIGKILL'],
        ['Model.hang', 'running'],
      ],
    );
    assert.ok(Math.abs(calls[0].ts / 1000 - Date.now()) < 600_000, 'times are not microseconds since 1970');
  });

  it('answers while the driver is blocked and the store is full, and tells garbage from a leak', async () => {
    const full = await startProgram('full.js');
    const look = async (...more) => (await mobulaJson(['memory', '--pid', full.pid, ...more])).nodes[0].store;
    try {
      const { objectCount, usedBytes, capacityBytes } = await look();
      assert.deepEqual([objectCount, usedBytes > 0.99 * capacityBytes], [2, true]);
      full.stdin.write('go on\n');
      assert.equal((await look('--collect')).objectCount, 1);
    } finally {
      await full.stop();
    }
  });

  it('exits with 2 for wrong usage and 1 for a failure, and says why', async () => {
    const cases = [
      [['stats'], 2, /Did you mean status/],
      [['list', 'things'], 2, /Choose from runtimes, objects/],
      [['memory', '--limit', '1.5'], 2, /whole number/],
      [['node', '--address', 'http://127.0.0.1'], 2, /"address" must be/],
      [['status', '--pid', process.ppid], 1, /is not part of a runtime/],
      [['timeline', ...target, '-o', join(folder.path, 'no/such.json')], 1, /^mobula: ENOENT.*\n$/],
    ];
    for (const [args, wanted, message] of cases) {
      const { code, stdout, stderr } = await mobula(args);
      assert.deepEqual([code, stdout], [wanted, '']);
      assert.match(stderr, message);
    }
  });

  it('asks which runtime is meant when there are two, and records one to its end', async () => {
    const second = await startProgram('troubled.js', { cwd: folder.path });
    const file = join(folder.path, 'followed.json');
    let recorder;
    try {
      const { code, stderr } = await mobula(['status'], { cwd: folder.path });
      assert.equal(code, 1);
      for (const { pid } of [program, second]) assert.ok(stderr.includes(`--pid ${pid} `), stderr);
      recorder = await startCommand(['timeline', '--follow', '--output', file, '--pid', second.pid]);
    } finally {
      await second.stop();
    }
    assert.equal(await recorder.exited, 0);
    const { traceEvents } = JSON.parse(readFileSync(file, 'utf8'));
    assert.equal(traceEvents.filter(({ name }) => name === 'resize').length, 3);
  });
});
