// Measures how close the searchers get to known optima and how fast they suggest, beside Optuna's TPE.
// Usage: [MOBULA_BENCH_PYTHON=python-with-optuna] node bench/search.js [pattern for the names of the rows to run]
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { median } from 'd3-array';
import { gp, randomSearch, Search, tpe } from '#src/tune/searchers/index.js';
import { box, problems, rosenbrock } from './search-problems.js';
import { times } from './support/times.js';

const SEEDS = 30;
const TRIALS = 100;
const TIMED_ROUNDS = 5;
const TIMED_SUGGESTIONS = 10;
/** The greatest ratios to Optuna's figure that meet the targets. */
const TARGETS = { distance: { tpe: 1, gp: 0.5 }, time: { tpe: 1 / 5 } };
const OPTUNA_SAMPLERS = ['tpe', 'tpe_multivariate'];

const python = process.env.MOBULA_BENCH_PYTHON;
const selected = new RegExp(process.argv[2] ?? '');
const timedProblem = box(rosenbrock, 10, -2, 2);

function startSearch(searcher, { space }, seed) {
  return new Search({ searcher, space, seed, numSamples: Infinity });
}

function runTrial(search, { objective }) {
  const { config, sample } = search.next();
  const score = objective(config);
  search.finish(sample.number, score);
  return { sample, score };
}

function medianDistance(searcher, problem) {
  const bests = times(SEEDS, (seed) => {
    const search = startSearch(searcher, problem, seed);
    return Math.min(...times(TRIALS, () => runTrial(search, problem).score));
  });
  return median(bests) - problem.optimum;
}

/** The fastest round, which a busy machine disturbs least. */
function suggestionMs(searcher, completed) {
  // A real search has run its code before it has this many trials, so V8 has compiled it.
  const warming = startSearch(searcher, timedProblem, 0);
  times(TRIALS, () => runTrial(warming, timedProblem));

  const roundsMs = times(TIMED_ROUNDS, (seed) => {
    const history = startSearch(randomSearch(), timedProblem, seed);
    const search = startSearch(searcher, timedProblem, seed);
    for (const { sample, score } of times(completed - 1, () => runTrial(history, timedProblem))) {
      search.restore(sample);
      search.finish(sample.number, score);
    }
    runTrial(search, timedProblem);
    const startMs = performance.now();
    times(TIMED_SUGGESTIONS, () => runTrial(search, timedProblem));
    return (performance.now() - startMs) / TIMED_SUGGESTIONS;
  });
  return Math.min(...roundsMs);
}

/** One record for each of Optuna's samplers; none without its Python. */
async function askOptuna(name) {
  if (!python) return [];
  const script = fileURLToPath(new URL('peers/optuna_peer.py', import.meta.url));
  const cases = OPTUNA_SAMPLERS.map((sampler) => `${sampler}_${name}`);
  const { stdout } = await promisify(execFile)(python, [script, ...cases]);
  const lines = stdout.trim().split('\n');
  return lines.map((line) => JSON.parse(line));
}

function printLine(name, cells) {
  console.log(name.padEnd(26) + cells.map((cell) => cell.padStart(13)).join(''));
}

function printHeading(title, targets) {
  const peerColumns = ['Optuna', 'multivariate', ...Object.keys(targets).map((name) => `${name} ratio`)];
  console.log();
  printLine(title, ['random', 'tpe', 'gp', ...(python ? peerColumns : [])]);
}

/** Ratios are to the better of Optuna's samplers. */
function printRow(name, ours, theirs, targets) {
  const ratios = Object.entries(python ? targets : {}).map(([searcher, target]) => {
    const ratio = ours[searcher] / Math.min(...theirs);
    return `${ratio > target ? 'missed ' : ''}${ratio.toFixed(3)}`;
  });
  const figures = [...Object.values(ours), ...theirs].map((figure) => figure.toPrecision(3));
  printLine(name, [...figures, ...ratios]);
}

function measureAll(measure) {
  return { random: measure(randomSearch()), tpe: measure(tpe()), gp: measure(gp()) };
}

if (!python) console.log('To compare with Optuna, set MOBULA_BENCH_PYTHON to a Python that has it.');

printHeading('Milliseconds a suggestion', TARGETS.time);
for (const completed of [100, 1000]) {
  const name = `suggest_${completed}`;
  if (!selected.test(name)) continue;
  const ours = measureAll((searcher) => suggestionMs(searcher, completed));
  const theirs = (await askOptuna(`${name}_ms`)).map(({ min }) => min);
  printRow(name, ours, theirs, TARGETS.time);
}

printHeading('Distance from the optimum', TARGETS.distance);
for (const [name, problem] of Object.entries(problems)) {
  if (!selected.test(name)) continue;
  // Nothing is timed here, so Optuna may run meanwhile.
  const answer = askOptuna(`${name}_best`);
  const ours = measureAll((searcher) => medianDistance(searcher, problem));
  const theirs = (await answer).map(({ value }) => value - problem.optimum);
  printRow(name, ours, theirs, TARGETS.distance);
}
