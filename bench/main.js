// mobula beside its peers: npm run bench -- [--scale 10] [--round-ms 200] [WORD ...]
// Words choose the cases whose names contain one. With MOBULA_BENCH_PYTHON, a Python that has Ray, Ray runs too.
import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { range } from 'd3-array';
import { cases } from './core/cases.js';
import { isolatedPeer, python } from './support/ray.js';

const { values, positionals: words } = parseArgs({
  options: { scale: { type: 'string', default: '1' }, 'round-ms': { type: 'string', default: '200' } },
  allowPositionals: true,
});
const chosen = Object.entries(cases).filter(
  ([name]) => words.length === 0 || words.some((word) => name.includes(word)),
);
if (chosen.length === 0) throw new Error(`The cases are:\n${Object.keys(cases).join('\n')}`);

const allowedCores = /(?<=Cpus_allowed_list:\s*)\S+/.exec(readFileSync('/proc/self/status', 'utf8'))[0];
const cores = allowedCores
  .split(',')
  .map((span) => span.split('-').map(Number))
  .flatMap(([first, last = first]) => range(first, last + 1))
  .slice(0, 2);
if (cores.length < 2) throw new Error('The benchmark needs two cores.');

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const output = (command, args, stderr) =>
  execFileSync(command, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', stderr] });
const rounded = (value) => Number(value.toPrecision(3)).toLocaleString('en');

/** Ray's workloads have one size. */
function measureRay() {
  const names = [...new Set(chosen.flatMap(([, { ray }]) => ray ?? []))];
  if (!python || values.scale !== '1' || names.length === 0) return {};
  console.log(`Measuring Ray on ${names.length} cases`);
  const lines = output(...isolatedPeer('ray_peer.py', names), 'ignore')
    .trim()
    .split('\n');
  return Object.fromEntries(
    lines.map((line) => JSON.parse(line)).map(({ case: name, value }) => [name, value]),
  );
}

function measureOwn(name, setting) {
  const command = [process.execPath, pathOf('core/run-case.js'), name, values.scale, values['round-ms']];
  if (setting) command.unshift('taskset', '--cpu-list', setting === 'busy' ? cores.join() : cores[0]);
  // One on each core: left alone, both may settle on one, and the case would measure that luck.
  const busy = (setting === 'busy' ? cores : []).map((core) =>
    spawn('taskset', ['--cpu-list', core, process.execPath, '-e', 'for (;;);']),
  );
  try {
    return JSON.parse(output(command[0], command.slice(1), 'inherit'));
  } finally {
    for (const child of busy) child.kill('SIGKILL');
  }
}

const rayFigures = measureRay();
const results = {};
for (const [name, { setting, unit = '/s', ray, rayFactor = 1, targets = {}, either }] of chosen) {
  const { mobula, ...peers } = measureOwn(name, setting);
  if (rayFigures[ray]) peers.ray = rayFigures[ray] * rayFactor;
  const advantage = (peer) => (unit.endsWith('/s') ? mobula / peers[peer] : peers[peer] / mobula);
  const verdicts = Object.keys(targets).flatMap((peer) =>
    peers[peer] ? advantage(peer) >= targets[peer] : [],
  );
  const isMissed = either ? verdicts.length > 0 && !verdicts.includes(true) : verdicts.includes(false);
  const comparisons = Object.keys(peers).map(
    (peer) =>
      `${rounded(advantage(peer))}x ${peer} (${rounded(peers[peer])}${targets[peer] ? `; target ${targets[peer]}x` : ''})`,
  );
  console.log(
    name.padEnd(40),
    `${rounded(mobula)} ${unit}`.padStart(14),
    isMissed ? 'MISS' : '    ',
    comparisons.join(', '),
  );
  results[name] = { unit, mobula, ...peers };
}
mkdirSync(pathOf('out'), { recursive: true });
writeFileSync(pathOf('out/main.json'), JSON.stringify(results, undefined, 2));
