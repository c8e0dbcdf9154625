// A million queued tasks, the cost of a task behind a long queue, and 200 idle actors.
// npm run bench:scale -- [remote] [run] [backlog] [actors] [limited-actors]
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, sum } from 'd3-array';
import { get, init, MB, shutdown } from 'mobula';
import { block, echo, Idler, stamp } from './scale/definitions.js';
import { processTree, sampleProcessTree } from './support/process-tree.js';
import { times } from './support/times.js';

const MILLION = 1_000_000;
const ACTORS = 200;
const IDLE_MS = 10_000;

const threadsOf = (pid) => readdirSync(`/proc/${pid}/task`).map((id) => `/proc/${pid}/task/${id}`);

/** Of the threads that are alive now. */
const processorMs = (pids) =>
  sum(pids.flatMap(threadsOf).map((thread) => parseInt(readFileSync(`${thread}/schedstat`, 'utf8')))) / 1e6;

/** Keeps all tasks waiting until the returned function is called. */
function blockCpus(cpus) {
  const folder = mkdtempSync(join(tmpdir(), 'mobula-scale-'));
  const blocked = times(cpus, () => block.run(join(folder, 'open')));
  return async () => {
    writeFileSync(join(folder, 'open'), '');
    await Promise.all(blocked);
    rmSync(folder, { recursive: true });
  };
}

async function million(submit, collect) {
  await init({ cpus: 2 });
  const startMs = performance.now();
  const unblock = blockCpus(2);
  const pending = times(MILLION, submit);
  const [results] = await Promise.all([collect(pending), unblock()]);
  const seconds = (performance.now() - startMs) / 1000;
  if (results.some((result, index) => result !== index)) throw new Error('A result is wrong.');
  // The driver's peak, and what the others and the store hold while all results are still there.
  const { anonymousBytes, memoryBytes } = sampleProcessTree();
  const ownBytes = 1024 * /RssAnon:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1];
  const driverPeakBytes = process.resourceUsage().maxRSS * 1024;
  const processorSeconds = processorMs(processTree()) / 1000;
  return (
    `${seconds.toFixed(1)} s (${processorSeconds.toFixed(1)} s of processor time); ${Math.round(memoryBytes / MB)} MB at the end, ` +
    `and ${Math.round((driverPeakBytes + anonymousBytes - ownBytes) / MB)} MB at the driver's peak`
  );
}

/** The worker's processor time for each of 1,000 tasks at the head of a queue of this length. */
async function costBehindUs(waiting) {
  const unblock = blockCpus(1);
  const refs = times(waiting, (index) => (index % 1000 === 0 && index <= 10_000 ? stamp : echo).remote(0));
  refs.push(stamp.remote());
  await unblock();
  const stamps = (await get(refs)).filter(Boolean).slice(0, 11);
  for (const ref of refs) ref.release();
  return stamps.slice(1).map(({ processorUs }, index) => (processorUs - stamps[index].processorUs) / 1000);
}

async function backlog() {
  await init({ cpus: 1 });
  await get(times(50_000, (index) => echo.remote(index)));
  const short = [];
  for (let round = 0; round < 10; round++) short.push(...(await costBehindUs(1000)));
  const [shortUs, longUs] = [short, await costBehindUs(MILLION)].map((costs) => median(costs).toFixed(2));
  return `${shortUs} µs a task with a thousand waiting, ${longUs} µs with a million`;
}

async function idleActors(options) {
  await init();
  await echo.run(0);
  const before = sampleProcessTree();
  const actors = times(ACTORS, () => Idler.options(options).remote());
  await Promise.all(actors.map((idler) => idler.ping.run()));
  // V8 tidies a new process's heap once, after 8 s.
  await sleep(IDLE_MS + 2000);
  const pids = processTree().slice(1);
  const read = () => [pids, pids.slice(0, 1)].map(processorMs);
  const startMs = read();
  await sleep(IDLE_MS);
  const [all, node] = read().map((endMs, index) => ((100 * (endMs - startMs[index])) / IDLE_MS).toFixed(2));
  const eachMb = (sampleProcessTree().memoryBytes - before.memoryBytes) / actors.length / MB;
  return `${eachMb.toFixed(1)} MB each; ${all}% of a core together, of which the node takes ${node}%`;
}

const CASES = {
  remote: () => million((index) => echo.remote(index), get),
  run: () =>
    million(
      (index) => echo.run(index),
      (promises) => Promise.all(promises),
    ),
  backlog,
  actors: () => idleActors({}),
  'limited-actors': () => idleActors({ memory: '10MB' }),
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CASES);
if (names.length === 1) {
  console.log(`${names[0]}: ${await CASES[names[0]]()}`);
  await shutdown();
} else {
  // Each in a process of its own, whose memory is the case's alone.
  for (const name of names) execFileSync(process.execPath, [process.argv[1], name], { stdio: 'inherit' });
}
