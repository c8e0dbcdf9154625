// `mobula tune ls | show | best`: reads saved experiments, running or not.
import { load, type Results, type Trial } from 'mobula/tune';
import { InvalidArgumentError, TuneError } from '../common/errors.js';
import { STATUS_WORDS } from '../common/printable.js';
import { bestFirst, countByStatus, variedParameters } from '../inspect/experiment-table.js';
import type { Cell, TrialRow } from '../inspect/experiment-table.js';
import { bestOf, parametersOf, tabulate, type Judging } from '../inspect/experiment.js';
import { experimentsAt, experimentsIn, isExperiment } from '../inspect/find-experiments.js';
import { counted, formatDuration } from '../inspect/words.js';
import { reportedLeaves, toPlain } from '../tune/plain.js';
import { heading, line, print, section, shortTable, table, type Columns, type Format } from './output.js';

type Options = Format & Judging & { limit: number };

const MAX_COLUMNS_OF_A_KIND = 8;

function experimentAt(path: string): string {
  const found = experimentsAt(path);
  if (found.length === 1) return found[0];
  throw new TuneError(
    `${path} holds ${found.length} experiments. Choose one:\n  ${found.map(line).join('\n  ')}`,
  );
}

function countsText(trials: Results['trials']): string {
  const counts = Object.entries(countByStatus(trials)).filter(([, count]) => count > 0);
  return counts.map(([status, count]) => `${count} ${STATUS_WORDS[status as Trial['status']]}`).join(', ');
}

function recordOf(trial: Trial): object {
  const { id, status, config, lastResult, error, numFailures, checkpoint, directory } = trial;
  return toPlain({
    id,
    status,
    config,
    lastResult,
    numFailures,
    directory,
    error: error && { name: error.name, message: error.message, stack: error.stack },
    checkpoint: checkpoint?.path,
  }) as object;
}

function summaryOf(results: Results, judging: Judging) {
  const { name, directory, trials } = results;
  const { metric = results.metric, mode = results.mode } = judging;
  const best = bestOf(results, judging);
  const bestValue = best && reportedLeaves(best.lastResult!).get(metric!);
  return { name, directory, metric, mode, counts: countByStatus(trials), bestId: best?.id, bestValue };
}

export async function ls(path: string, options: Options): Promise<void> {
  if (isExperiment(path)) return listTrials(await load(path), options);
  const rows: (ReturnType<typeof summaryOf> & { trials: string })[] = [];
  for (const directory of experimentsIn(path)) {
    try {
      const results = await load(directory);
      rows.push({ ...summaryOf(results, options), trials: countsText(results.trials) });
    } catch (error) {
      // One that is damaged must not hide the others.
      if (!(error instanceof TuneError)) throw error;
      console.error(line(`mobula: ${error.message}`));
      process.exitCode = 1;
    }
  }
  print(
    options,
    rows.map((row) => ({ ...row, trials: undefined })),
    () =>
      shortTable(rows, options.limit, [
        ['experiment', ({ name }) => name],
        ['trials', ({ trials }) => trials],
        ['metric', ({ metric, mode }) => metric && `${metric} (${mode ?? 'no mode'})`],
        ['>best', ({ bestValue }) => bestValue],
      ]),
  );
}

function trialLines(results: Results, options: Options): string[] {
  const experiment = tabulate(results, options);
  const columnsOf = (kind: 'metrics' | 'parameters', positions: number[]): Columns<TrialRow> =>
    positions
      .slice(0, MAX_COLUMNS_OF_A_KIND)
      .map((at) => [`>${experiment[kind][at]}`, (trial) => trial[kind][at]]);
  return shortTable(bestFirst(experiment), options.limit, [
    ['trial', ({ id }) => id],
    ['status', ({ status }) => STATUS_WORDS[status]],
    ['>iter', ({ iteration }) => iteration],
    ['>time', ({ timeMs }) => formatDuration(timeMs)],
    ...columnsOf('metrics', [...experiment.metrics.keys()]),
    ...columnsOf('parameters', variedParameters(experiment)),
  ]);
}

function listTrials(results: Results, options: Options): void {
  print(options, options.json && results.trials.map(recordOf), () => trialLines(results, options));
}

const pairs = (leaves: Map<string, Cell>): string[] =>
  table(
    [...leaves],
    [
      ['', ([key]) => key],
      ['', ([, value]) => String(value)],
    ],
  ).slice(1);

function describeTrial(trial: Trial): string[] {
  const { id, status, config, lastResult, error, checkpoint, directory } = trial;
  const progress = lastResult
    ? ` at iteration ${lastResult.training_iteration}, after ${formatDuration(lastResult.time_total_s * 1000)}`
    : '';
  return [
    heading(`Trial ${id}: ${STATUS_WORDS[status]}${progress}`),
    ...section('Config', pairs(parametersOf(config))),
    ...section('Last result', pairs(reportedLeaves(lastResult ?? {}))),
    ...section('Error', (error?.stack ?? error?.message)?.split('\n').map(line) ?? []),
    ...section('Files', [directory, checkpoint?.path ?? []].flat().map(line)),
  ];
}

export async function show(path: string, trialId: string | undefined, options: Options): Promise<void> {
  const results = await load(experimentAt(path));
  if (trialId !== undefined) return showTrial(results, trialId, options);
  const summary = summaryOf(results, options);
  const failed = results.trials.filter(({ error }) => error);
  print(options, options.json && { ...summary, trials: results.trials.map(recordOf) }, () => [
    heading(`${results.name}: ${counted(results.trials.length, 'trial')}`),
    countsText(results.trials),
    ...section(
      summary.bestId ? `Trials, best ${summary.metric} first` : 'Trials',
      trialLines(results, options),
    ),
    ...section(
      'Failures',
      shortTable(failed, options.limit, [
        ['trial', ({ id }) => id],
        ['error', ({ error }) => String(error)],
      ]),
    ),
  ]);
}

async function showTrial({ name, trials }: Results, wanted: string, options: Options): Promise<void> {
  const trial = trials.find(
    ({ id, index }) => id === wanted || (/^\d+$/.test(wanted) && index === Number(wanted)),
  );
  if (!trial)
    throw new TuneError(
      `${name} has no trial "${wanted}". Give its id, or its number from 0 to ${trials.length - 1}.`,
    );
  const history = options.json && toPlain(await trial.history());
  print(options, { ...recordOf(trial), history }, () => describeTrial(trial));
}

export async function best(path: string, options: Options): Promise<void> {
  const results = await load(experimentAt(path));
  const { metric = results.metric, mode = results.mode } = options;
  if (!metric || !mode)
    throw new InvalidArgumentError(`${results.name} does not say what is best. Give --metric and --mode.`);
  const trial = results.best({ metric, mode });
  print(options, recordOf(trial), () => describeTrial(trial));
}
