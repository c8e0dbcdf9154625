import assert from 'node:assert/strict';
import xterm from '@xterm/headless';
import { progress } from '#src/tune/loggers/index.js';
import { LiveRegion } from '#src/tune/loggers/live-region.js';
import { resultOf, started } from './support/logged-trials.js';

function experimentOf(losses, config = (i) => ({ lr: (i + 1) / 3, same: 1 })) {
  const trials = losses.map((loss, i) => {
    const trial = { id: `t${i}`, config: config(i), status: i === 0 ? 'RUNNING' : 'TERMINATED' };
    return { ...trial, lastResult: resultOf(trial, 2, { other: 1, loss }) };
  });
  const counts = { PENDING: 0, RUNNING: 1, PAUSED: 0, TERMINATED: losses.length - 1, ERROR: 0 };
  return { name: 'sweep', metric: 'loss', mode: 'min', plannedTrials: 50, trials, counts };
}

function pipe() {
  const stream = { text: '', write: (text) => void (stream.text += text) };
  return stream;
}

/** A stream into a terminal emulator. `printElsewhere` writes as another process would. */
function terminal(cols = 80, rows = 24) {
  const emulator = new xterm.Terminal({ cols, rows, convertEol: true, allowProposedApi: true });
  const write = (text) => emulator.write(text);
  async function lines() {
    await new Promise((resolve) => emulator.write('', resolve));
    const buffer = emulator.buffer.active;
    const all = Array.from({ length: buffer.length }, (_, y) => buffer.getLine(y).translateToString(true));
    return all.filter(Boolean).map((line) => line.replace(/\[\d+ s\]/, '[0 s]'));
  }
  return { isTTY: true, rows, write, printElsewhere: write, lines };
}

describe('progress', () => {
  const { env } = process;
  before(() => (process.env = { ...env, TERM: 'xterm' }));
  after(() => (process.env = env));

  it('prints plain lines into a pipe, and a table at the end', async () => {
    const [stream, experiment] = [pipe(), experimentOf([3, NaN, 0.123456])];
    const callback = await started(progress(stream), experiment);
    callback.onStep();
    callback.onStep();
    callback.onTrialComplete(experiment.trials[2]);
    callback.onTrialError({ id: 't9', status: 'ERROR' }, new Error('no\ngood'));
    callback.onEnd();
    const status = 'sweep [0 s] 2/50 trials ended, 1 running, best loss 0.1235 (t2)';
    assert.deepEqual(stream.text.replace(/\[\d+ s\]/g, '[0 s]').split('\n'), [
      status,
      'Trial t2 done at iteration 2 | loss=0.1235 other=1 | lr=1 same=1',
      'Trial t9 failed: Error: no good',
      status,
      'trial  status   iter  time (s)  loss    other  lr',
      't0     running  2     2.0       3       1      0.3333',
      't2     done     2     2.0       0.1235  1      1',
      't1     done     2     2.0       NaN     1      0.6667',
      '',
    ]);
  });

  it("lets no escape through from users' text, and shortens it", async () => {
    const escapes = '\x1b[2J\x9b1m\x07\u202e\r';
    const experiment = {
      ...experimentOf([1, 2], (i) => ({ [escapes]: escapes + i, long: `${i}`.repeat(500) })),
      name: escapes,
    };
    const stream = pipe();
    const callback = await started(progress(stream), experiment);
    callback.onTrialComplete(experiment.trials[1]);
    callback.onTrialError(experiment.trials[0], new Error(escapes));
    callback.onEnd();
    assert.doesNotMatch(stream.text.replaceAll('\n', ''), /[\p{Cc}\u202e]/u);
    assert.match(stream.text, / 1{19}…/);
  });

  it('keeps one table, which fits the terminal, below what is printed meanwhile', async () => {
    const stream = terminal(40, 8);
    const callback = await started(progress(stream), experimentOf(Array.from({ length: 30 }, (_, i) => -i)));
    stream.write('before\n');
    callback.onStep();
    const live = await stream.lines();
    stream.write('meanwhile\n');
    callback.onEnd();
    assert.deepEqual(
      live.map((line) => line.split(' ')[0]),
      ['before', 'sweep', 'trial', 't0', 't29', 't28', 't27', 't26'],
    );
    const final = await stream.lines();
    assert.deepEqual(final.slice(0, 2), ['before', 'meanwhile']);
    assert.equal(final.filter((line) => line.startsWith('trial')).length, 1);
  });

  it('erases neither a line from another process nor one that is unfinished', async () => {
    const stream = terminal();
    const region = LiveRegion.open(stream);
    assert.equal(LiveRegion.open(stream), undefined, 'two experiments cannot both draw in place');
    region.draw(['one', 'two']);
    stream.printElsewhere('from a worker\n');
    region.draw(['three']);
    stream.write('half');
    region.draw(['four']);
    stream.write(' and half\n');
    region.draw(['five']);
    const lines = await stream.lines();
    region.close();
    assert.deepEqual(lines, ['from a worker', 'half and half', 'five']);
  });
});
