// The commands that read experiments.
import assert from 'node:assert/strict';
import { useFolder } from '../support/run-node.js';
import { mobula, mobulaJson, startProgram } from './support/command.js';

describe('mobula tune', () => {
  const folder = useFolder();
  const here = () => ({ cwd: folder.path });
  before(async () => (await startProgram('sweep.js', here())).stop());

  it('lists the experiments in ./mobula_results', async () => {
    const [{ name, counts, bestValue }] = await mobulaJson(['tune', 'ls'], here());
    assert.deepEqual([name, counts.TERMINATED, counts.ERROR, bestValue], ['sweep', 4, 1, 1]);
  });

  it('lists trials best first, with the diverged and the failed last, and their text inert', async () => {
    const { stdout } = await mobula(['tune', 'ls', 'mobula_results/sweep/'], here());
    assert.deepEqual(stdout.match(/(?<=_0000)\d/g), ['2', '0', '4', '1', '3']);
    assert.match(stdout, /_00001 .* NaN /);
    assert.doesNotMatch(stdout, /[^\P{Cc}\n]/u);
  });

  it('gives the best trial, by the metric of the experiment or by another', async () => {
    assert.equal((await mobulaJson(['tune', 'best'], here())).config.x, 2);
    const { code, stdout } = await mobula(['tune', 'best', '--metric', 'nested/x', '--mode', 'MAX'], here());
    assert.equal(code, 0);
    assert.match(stdout, /^Trial \w+_00004: done at iteration 3[^]*Config\n +x +4\n/);
  });

  it("shows an experiment's failures, and one trial's history", async () => {
    const { stdout } = await mobula(['tune', 'show'], here());
    assert.match(stdout, /Failures\n.*\n +\w+_00003 +Error: <script>.*\ufffd\[2J/);
    const trial = await mobula(['tune', 'show', 'mobula_results', 2, '--json'], here());
    assert.deepEqual(
      JSON.parse(trial.stdout).history.map(({ loss }) => loss),
      [3, 2, 1],
    );
    assert.doesNotMatch(trial.stdout, /[^\P{Cc}\n]/u);
  });

  it('fails with one line when there is no such experiment, trial or metric', async () => {
    const cases = [
      [['ls', 'nowhere'], /no directory/],
      [['show', '.'], /holds no experiment/],
      [['show', 'mobula_results/sweep', 'x'], /no trial "x"/],
      [['best', '--metric', 'lost'], /finite "lost"/],
    ];
    for (const [args, message] of cases) {
      const { code, stderr } = await mobula(['tune', ...args], here());
      assert.deepEqual([code, stderr.split('\n').length], [1, 2], stderr);
      assert.match(stderr, message);
    }
  });
});
