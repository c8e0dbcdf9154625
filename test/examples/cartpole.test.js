import assert from 'node:assert/strict';
import { MB } from 'mobula';
import { runExample, useFolder } from '../support/run-node.js';

describe('the CartPole example', () => {
  const folder = useFolder();

  it('learns to a mean return of 195', async () => {
    const flags = ['--step-size=1', `--storage=${folder.path}`];
    const { code, stdout, output } = await runExample('cartpole/main.ts', ...flags);
    assert.equal(code, 0, output);
    assert.ok(Number(/Step size 1: mean return ([\d.]+)/.exec(stdout)[1]) >= 195, stdout);
  });

  async function assertRefused(config) {
    const script = '../test/examples/oversized-cartpole.ts';
    const { output } = await runExample(script, JSON.stringify(config), folder.path);
    assert.match(output, /^TuneError: .*Insufficient cluster resources.*objectStoreMemory/s);
  }

  it('testTuneDriverStoreLimit: is refused when the trial asks for more than the store', () =>
    assertRefused({ objectStoreMemory: 10_000 * MB }));

  it('testTuneWorkerStoreLimit: is refused when a rollout actor asks for more than the store', () =>
    assertRefused({ numWorkers: 1, objectStoreMemoryPerWorker: 10_000 * MB }));
});
