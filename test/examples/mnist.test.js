import assert from 'node:assert/strict';
import * as tune from 'mobula/tune';
import { runExample, useFolder } from '../support/run-node.js';

describe('the MNIST examples', () => {
  const folder = useFolder();

  async function tuneDigits(script, trials, iterations) {
    const flags = [`--trials=${trials}`, `--iterations=${iterations}`, `--storage=${folder.path}`];
    const { code, stdout, output } = await runExample(`mnist/${script}`, ...flags);
    assert.equal(code, 0, output);
    assert.match(stdout, /Best config: .*"learningRate"/);
    assert.ok(Number(/Test accuracy: ([\d.]+)%/.exec(stdout)[1]) > 90, stdout);
    return tune.load(/Results: (.*)/.exec(stdout)[1]);
  }

  it('learn the digits under ASHA, which stops a trial early', async () => {
    const { trials } = await tuneDigits('asha.ts', 4, 2);
    const iterations = trials.map((trial) => trial.lastResult.training_iteration);
    assert.deepEqual([Math.min(...iterations), Math.max(...iterations)], [1, 2]);
  });

  it('learn the digits under PBT, which replaces the config of a trial', async () => {
    const { trials } = await tuneDigits('pbt.ts', 2, 3);
    const histories = await Promise.all(trials.map((trial) => trial.history()));
    const rates = histories.flat().map((result) => result.config.learningRate);
    assert.ok(new Set(rates).size > trials.length, `learning rates: ${rates}`);
  });
});
