// Runs an experiment in ./mobula_results whose trials are x = 0, 1, 2 and so on. 2 is best, 1 diverges and 3 fails.
import { once } from 'node:events';
import { init } from 'mobula';
import * as tune from 'mobula/tune';

const train = tune.trainable(async ({ x }, context) => {
  if (x === 3) throw new Error('<script>document.title = "run"</script>\u001b[2J');
  for (const step of [2, 1, 0])
    await context.report({ loss: x === 1 ? NaN : (x - 2) ** 2 + 1 + step, nested: { x } });
});

await init({ cpus: 2, objectStoreMemory: '64MB' });
const { TRIALS = 5, HOLD } = process.env;
const hold = async ({ index }) => {
  if (!HOLD || index !== 2) return;
  console.log('ready');
  await once(process.stdin.resume(), 'end');
};
await tune.run(train, {
  name: 'sweep',
  space: {
    x: tune.grid(Array.from({ length: Number(TRIALS) }, (_, x) => x)),
    '<b>label</b>': tune.sampleFrom(({ x }) => (x % 2 ? '<img src=x>' : '\u009b31m')),
  },
  metric: 'loss',
  mode: 'min',
  verbose: false,
  raiseOnFailedTrial: false,
  callbacks: [{ onTrialComplete: hold }],
});
console.log('finished');
