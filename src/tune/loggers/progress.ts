// Shows an experiment's progress: a live table on a terminal, and plain lines anywhere else.
import type { WriteStream } from 'node:tty';
import type Table from 'cli-table3';
import { BORDERLESS } from '../../common/printable.js';
import type { Callback, Experiment } from '../types.js';
import { LiveRegion } from './live-region.js';
import { completionLine, failureLine, statusLine, tableRows } from './progress-text.js';

const REDRAW_INTERVAL_MS = 250;
const STATUS_INTERVAL_MS = 5000;
const MAX_TABLE_TRIALS = 10;
/** The status line, the header and the line that the cursor passes through. */
const LINES_AROUND_TRIALS = 3;

export function progress(stream: WriteStream = process.stderr): Callback {
  let TextTable: typeof Table;
  let experiment: Experiment;
  let live: LiveRegion | undefined;
  let startMs = 0;
  let nextShowMs = 0;

  const print = (line: string) => void stream.write(`${line}\n`);
  const status = () => statusLine(experiment, performance.now() - startMs);

  function report(maxTrials: number): string[] {
    if (experiment.trials.length === 0 || maxTrials < 1) return [status()];
    const table = new TextTable(BORDERLESS);
    table.push(...tableRows(experiment, maxTrials));
    return [status(), ...String(table).split('\n')].map((line) => line.trimEnd());
  }

  return {
    async onStart(started) {
      TextTable = (await import('cli-table3')).default;
      experiment = started;
      live = LiveRegion.open(stream);
      startMs = performance.now();
    },
    onTrialError: (trial, error) => print(failureLine(trial, error)),
    onTrialComplete(trial) {
      if (!live) print(completionLine(trial, experiment));
    },
    onStep() {
      const beforeMs = performance.now();
      if (beforeMs < nextShowMs) return;
      if (live)
        live.draw(report(Math.min(MAX_TABLE_TRIALS, (stream.rows || Infinity) - LINES_AROUND_TRIALS)));
      else print(status());
      // Ranking a very large experiment is slow, and must never take more than 2% of the driver's time.
      const restMs = 50 * (performance.now() - beforeMs);
      nextShowMs = beforeMs + Math.max(live ? REDRAW_INTERVAL_MS : STATUS_INTERVAL_MS, restMs);
    },
    onEnd() {
      live?.close();
      if (experiment) print(report(MAX_TABLE_TRIALS).join('\n'));
    },
  };
}
