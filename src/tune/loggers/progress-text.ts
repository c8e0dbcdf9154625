// Words an experiment's progress: a status line, a line about one trial, and the rows of a table.
import { show, STATUS_WORDS } from '../../common/printable.js';
import { reportedLeaves, tellingLeaves, type Scalar } from '../plain.js';
import { numberOf, scoreOf } from '../score.js';
import type { Experiment, Trial } from '../types.js';

const MAX_MESSAGE_LENGTH = 300;
const MAX_CONFIG_COLUMNS = 6;
const MAX_METRIC_COLUMNS = 3;

function latestScore(trial: Trial, { metric, mode }: Experiment): number {
  return (metric && mode ? scoreOf(trial.lastResult, metric, mode) : undefined) ?? -Infinity;
}

/** Best first, by the latest result. */
function rank(experiment: Experiment): { trial: Trial; score: number }[] {
  const scored = experiment.trials.map((trial) => ({ trial, score: latestScore(trial, experiment) }));
  return scored.sort((a, b) => (a.score === b.score ? 0 : b.score - a.score));
}

export function statusLine(experiment: Experiment, elapsedMs: number): string {
  const { name, counts, metric, plannedTrials, trials } = experiment;
  const ended = counts.TERMINATED + counts.ERROR;
  const parts = [`${ended}/${plannedTrials ?? trials.length} trials ended`];
  for (const status of ['RUNNING', 'PAUSED', 'ERROR'] as const) {
    if (counts[status] > 0) parts.push(`${counts[status]} ${STATUS_WORDS[status]}`);
  }
  const [best] = rank(experiment);
  if (metric && best?.score > -Infinity) {
    parts.push(
      `best ${show(metric)} ${show(numberOf(best.trial.lastResult, metric))} (${show(best.trial.id)})`,
    );
  }
  return `${show(name, MAX_MESSAGE_LENGTH)} [${Math.round(elapsedMs / 1000)} s] ${parts.join(', ')}`;
}

export function failureLine(trial: Trial, error: Error): string {
  const outcome = trial.status === 'ERROR' ? 'failed' : 'failed and will be tried again';
  return `Trial ${show(trial.id)} ${outcome}: ${show(String(error), MAX_MESSAGE_LENGTH)}`;
}

export function completionLine(trial: Trial, { metric }: Experiment): string {
  const { config, metrics } = leavesOf(trial);
  const pairs = (leaves: Map<string, Scalar>, keys: string[]) =>
    keys.map((key) => `${show(key)}=${show(leaves.get(key))}`).join(' ');
  const parts = [
    `Trial ${show(trial.id)} done at iteration ${trial.lastResult?.training_iteration ?? 0}`,
    pairs(metrics, metricKeys([metrics], metric)),
    pairs(config, [...config.keys()].slice(0, MAX_CONFIG_COLUMNS)),
  ];
  return parts.filter(Boolean).join(' | ');
}

/** A header, then the running trials and the best of the others. */
export function tableRows(experiment: Experiment, maxTrials: number): string[][] {
  const ranked = rank(experiment).map(({ trial }) => trial);
  const running = ranked.filter((trial) => trial.status === 'RUNNING').slice(0, Math.ceil(maxTrials / 2));
  const shown = [...new Set([...running, ...ranked.slice(0, maxTrials)])].slice(0, maxTrials).map(leavesOf);
  const configKeys = keysOf(shown.map((row) => row.config))
    .filter(
      (key) => shown.length === 1 || shown.some((row) => row.config.get(key) !== shown[0].config.get(key)),
    )
    .slice(0, MAX_CONFIG_COLUMNS);
  const keys = metricKeys(
    shown.map((row) => row.metrics),
    experiment.metric,
  );
  const rows = shown.map(({ trial, config, metrics }) => [
    trial.id,
    STATUS_WORDS[trial.status],
    trial.lastResult?.training_iteration,
    trial.lastResult?.time_total_s.toFixed(1),
    ...keys.map((key) => metrics.get(key)),
    ...configKeys.map((key) => config.get(key)),
  ]);
  const header = ['trial', 'status', 'iter', 'time (s)', ...keys, ...configKeys];
  return [header, ...rows].map((row) => row.map((cell) => show(cell)));
}

function leavesOf(trial: Trial) {
  return { trial, config: tellingLeaves(trial.config), metrics: reportedLeaves(trial.lastResult ?? {}) };
}

function keysOf(rows: Map<string, Scalar>[]): string[] {
  return [...new Set(rows.flatMap((row) => [...row.keys()]))];
}

/** The experiment's own metric comes first. */
function metricKeys(rows: Map<string, Scalar>[], metric: string | undefined): string[] {
  const keys = keysOf(rows).sort((a, b) => Number(b === metric) - Number(a === metric));
  return keys.slice(0, MAX_METRIC_COLUMNS);
}
