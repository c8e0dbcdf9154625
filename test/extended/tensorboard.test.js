import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { tensorBoard } from '#src/tune/loggers/index.js';
import { resultOf, started, useTrials } from '../tune/support/logged-trials.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** One that has TensorBoard: scripts/ci-tools.sh installs it. */
const PYTHON = process.env.MOBULA_TEST_PYTHON ?? 'python3';
const read = (trial) => JSON.parse(execFileSync(PYTHON, [here('read-tensorboard.py'), trial.directory]));

describe("event files, read by TensorBoard's own reader", () => {
  const makeTrial = useTrials();

  it('hold the scalars, the hparams and the outcome', async () => {
    const trial = makeTrial('a', {
      lr: 0.1,
      model: { name: 'größe 🙂', layers: [1, 2] },
      bias: false,
      none: null,
    });
    const logger = await started(tensorBoard());
    logger.onTrialResult(trial, resultOf(trial, 1, { loss: 0.5, eval: { top: -2 }, note: 'text' }));
    logger.flush();
    logger.onTrialResult(trial, resultOf(trial, 2, { loss: NaN, huge: 1e300 }));
    logger.onTrialComplete(Object.assign(trial, { status: 'TERMINATED' }));
    logger.flush();

    const at = (step, value) => [step, 1_700_000_000 + step, value];
    assert.deepEqual(read(trial), {
      fileVersion: 2,
      scalars: {
        time_this_iter_s: [at(1, '1.0'), at(2, '1.0')],
        loss: [at(1, '0.5'), at(2, 'nan')],
        'eval/top': [at(1, '-2.0')],
        huge: [at(2, 'inf')],
      },
      hparams: { lr: 0.1, 'model/name': 'größe 🙂', 'model/layers': '[1,2]', bias: false, none: 'null' },
      status: 'STATUS_SUCCESS',
    });
  });

  it('hold each step once after a resume', async () => {
    const trial = makeTrial('a');
    const history = [1, 2, 3].map((step) => resultOf(trial, step, { loss: step }));
    const crashed = await started(tensorBoard());
    for (const result of history) crashed.onTrialResult(trial, result);
    crashed.flush();

    const resumed = await started(tensorBoard());
    resumed.rewind(trial, history.slice(0, 1));
    resumed.onTrialResult(trial, resultOf(trial, 2, { loss: 20 }));
    resumed.onTrialError(Object.assign(trial, { status: 'ERROR' }));
    resumed.flush();

    const { scalars, status } = read(trial);
    assert.deepEqual(
      scalars.loss.map(([step, , value]) => [step, value]),
      [
        [1, '1.0'],
        [2, '20.0'],
      ],
    );
    assert.equal(status, 'STATUS_FAILURE');
  });
});
