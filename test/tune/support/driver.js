// A driver for the tests that need a process of its own: `driver.js OPTIONS_AS_JSON`. It prints a line for each
// checkpoint that is saved, and one for how the run ended.
import { init } from 'mobula';
import * as tune from 'mobula/tune';
import { counter, player } from './trainables.js';

await init({ cpus: 2, objectStoreMemory: '100MB' });
const options = JSON.parse(process.argv[2]);
const say = (message) => console.log(JSON.stringify(message));
const callbacks = [
  {
    onTrialStart: () => say({ isRunning: true }),
    onCheckpoint: (_trial, { iteration }) => say({ savedIteration: iteration }),
  },
];
await tune.run(options.space.act ? player : counter, { ...options, verbose: false, callbacks }).then(
  ({ trials }) => say({ scores: trials.map(({ lastResult }) => lastResult.score) }),
  (error) =>
    say({
      error: String(error),
      savedSteps: error.results?.trials.map(({ lastResult }) => lastResult?.step),
    }),
);
