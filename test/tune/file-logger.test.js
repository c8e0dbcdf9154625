import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { fileLogger, tensorBoard } from '#src/tune/loggers/index.js';
import { resultOf, started, useTrials } from './support/logged-trials.js';

const read = (trial, name) => fs.readFileSync(join(trial.directory, name), 'utf8');
const jsonRows = (trial) =>
  read(trial, 'result.json')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
/** The parser refuses a row that is shorter or longer than the header. */
const csvRows = (trial) => parse(read(trial, 'progress.csv'), { columns: true });
const column = (rows, key) => rows.map((row) => row[key]);

describe('the file logger', () => {
  const makeTrial = useTrials();

  /** Logs the reports of a new trial, with a flush after each. */
  async function logged(reports, config) {
    const [logger, trial] = [await started(fileLogger()), makeTrial('a', config)];
    logger.onTrialStart(trial);
    for (const [i, metrics] of reports.entries()) {
      logger.onTrialResult(trial, resultOf(trial, i + 1, metrics));
      logger.flush();
    }
    return { logger, trial };
  }

  it('writes the config and each result', async () => {
    const { trial } = await logged([{ loss: 2 }, { loss: -1.5 }]);
    assert.deepEqual(fs.readdirSync(trial.directory).sort(), ['params.json', 'progress.csv', 'result.json']);
    assert.deepEqual(JSON.parse(read(trial, 'params.json')), { lr: 0.1 });
    assert.deepEqual(jsonRows(trial), [resultOf(trial, 1, { loss: 2 }), resultOf(trial, 2, { loss: -1.5 })]);
    assert.deepEqual(column(csvRows(trial), 'loss'), ['2', '-1.5']);
  });

  it('has one header with all the keys of {a}, then {b}, then {a, c: {d}}', async () => {
    const { trial } = await logged([{ a: 1 }, { b: 2 }, { a: 3, c: { d: 4 } }]);
    assert.deepEqual(
      csvRows(trial).map((row) => [row.a, row.b, row['c/d']]),
      [
        ['1', '', ''],
        ['', '2', ''],
        ['3', '', '4'],
      ],
    );
  });

  it('keeps any text in any key intact while the header grows', async () => {
    const text = fc
      .string({ unit: fc.constantFrom('"', ',', '\n', '\r', ' ', '🙂', 'x') })
      .map((s) => `x${s}`);
    const survives = async (pairs) => {
      const { trial } = await logged(pairs.map(([key, value]) => ({ [key]: value })));
      assert.deepEqual(
        csvRows(trial).map((row, i) => [pairs[i][0], row[pairs[i][0]]]),
        pairs,
      );
    };
    await fc.assert(fc.asyncProperty(fc.array(fc.tuple(text, text), { minLength: 1 }), survives), {
      seed: 1,
      numRuns: 40,
    });
  });

  it('writes what a spreadsheet would run as a formula as text, and leaves the JSON exact', async () => {
    const formulas = ['=1+1', '+1', '-1+1', '@SUM(A1)', '\t=1', ' =1', '＝1'];
    const { trial } = await logged(
      formulas.map((note) => ({ note, '=key': 1 })),
      { name: '=1+1' },
    );
    assert.deepEqual(
      column(csvRows(trial), 'note'),
      formulas.map((formula) => `'${formula}`),
    );
    assert.equal(csvRows(trial)[0]['config/name'], "'=1+1");
    assert.equal(csvRows(trial)[0]["'=key"], '1');
    assert.deepEqual(column(jsonRows(trial), 'note'), formulas);
  });

  it('logs values that JSON cannot hold, and describes large arrays', async () => {
    const cycle = { ok: false };
    cycle.self = cycle;
    const metrics = {
      nan: NaN,
      big: 2n ** 70n,
      short: Float32Array.of(1, 2),
      set: new Set([1]),
      at: new Date(0),
      cycle,
    };
    const { trial } = await logged([metrics], { data: new Float64Array(1e6) });
    const expected = {
      nan: null,
      big: '1180591620717411303424',
      short: [1, 2],
      set: [1],
      at: '1970-01-01T00:00:00.000Z',
      cycle: { ok: false, self: '[Circular]' },
    };
    const config = { data: '[Float64Array of 8000000 bytes]' };
    assert.deepEqual(jsonRows(trial), [{ ...resultOf(trial, 1, expected), config }]);
    const [row] = csvRows(trial);
    assert.deepEqual([row.nan, row.short, row['cycle/ok']], ['NaN', '[1,2]', 'false']);
  });

  it('limits the columns of the CSV, but not the keys of the JSON', async () => {
    const { trial } = await logged([
      { a: 1 },
      Object.fromEntries(Array.from({ length: 5000 }, (_, i) => [`k${i}`, i])),
    ]);
    assert.equal(Object.keys(csvRows(trial)[1]).length, 4096);
    assert.equal(jsonRows(trial)[1].k4999, 4999);
  });

  it('follows a config that changes', async () => {
    const { logger, trial } = await logged([{ loss: 1 }]);
    logger.onTrialStart(Object.assign(trial, { config: { lr: 0.2 } }));
    logger.flush();
    assert.deepEqual(JSON.parse(read(trial, 'params.json')), { lr: 0.2 });
  });

  it('writes an error with its cause, and removes it when the trial is tried again', async () => {
    const { logger, trial } = await logged([{ loss: 1 }]);
    Object.assign(trial, { status: 'ERROR', error: new RangeError('outer', { cause: new Error('inner') }) });
    logger.onTrialError(trial, trial.error);
    logger.flush();
    assert.match(read(trial, 'error.txt'), /^RangeError: outer\n {4}at [^]*Error: inner/);

    const resumed = await started(fileLogger());
    resumed.rewind({ ...trial, status: 'PENDING', error: undefined }, []);
    resumed.flush();
    assert.equal(fs.existsSync(join(trial.directory, 'error.txt')), false);
    assert.deepEqual([read(trial, 'result.json'), read(trial, 'progress.csv')], ['', '']);
  });

  it('holds each iteration once after a rewind, whatever a crash left behind', async () => {
    const { trial } = await logged([{ a: 1 }, { a: 2 }, { a: 3, lost: 1 }]);
    for (const name of ['result.json', 'progress.csv'])
      fs.appendFileSync(join(trial.directory, name), '{"torn');
    const resumed = await started(fileLogger());
    resumed.rewind(trial, [resultOf(trial, 1, { a: 1 }), resultOf(trial, 2, { a: 2 })]);
    resumed.onTrialResult(trial, resultOf(trial, 3, { a: 30 }));
    resumed.flush();
    assert.deepEqual(column(jsonRows(trial), 'a'), [1, 2, 30]);
    assert.deepEqual(column(csvRows(trial), 'a'), ['1', '2', '30']);
    assert.equal('lost' in csvRows(trial)[0], false);
  });

  it('throws when a write fails, and then neither loses nor doubles a row', async () => {
    const { logger, trial } = await logged([{ a: 1 }]);
    const path = join(trial.directory, 'progress.csv');
    fs.renameSync(path, `${path}.aside`);
    fs.mkdirSync(path);
    logger.onTrialResult(trial, resultOf(trial, 2, { a: 2 }));
    assert.throws(() => logger.flush(), { code: 'EISDIR' });
    fs.rmdirSync(path);
    fs.renameSync(`${path}.aside`, path);
    fs.appendFileSync(path, '2,2,half of a ro');
    logger.flush();
    assert.deepEqual(column(jsonRows(trial), 'a'), [1, 2]);
    assert.deepEqual(column(csvRows(trial), 'a'), ['1', '2']);
  });

  it('keeps no file open, and nor does the TensorBoard logger', async () => {
    const loggers = [await started(fileLogger()), await started(tensorBoard())];
    const before = fs.readdirSync('/proc/self/fd').length;
    const trials = Array.from({ length: 100 }, (_, i) => makeTrial(`t${i}`));
    for (const logger of loggers) {
      for (const trial of trials) logger.onTrialResult(trial, resultOf(trial, 1, { a: 1 }));
      logger.flush();
    }
    assert.ok(fs.readdirSync('/proc/self/fd').length <= before);
    assert.equal(fs.readdirSync(trials[99].directory).length, 4);
  });
});
