// Made-up trials and results, for driving a logger without a controller.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Gives each test of the enclosing suite a directory, and returns what makes trials in it. */
export function useTrials() {
  let root;
  beforeEach(() => (root = mkdtempSync(join(tmpdir(), 'mobula-logs-'))));
  afterEach(() => rmSync(root, { recursive: true }));
  return (id, config = { lr: 0.1 }) => ({ id, config, status: 'RUNNING', directory: join(root, id) });
}

export function resultOf(trial, iteration, metrics) {
  return {
    ...metrics,
    training_iteration: iteration,
    trial_id: trial.id,
    timestamp: 1_700_000_000 + iteration,
    time_this_iter_s: 1,
    time_total_s: iteration,
    config: trial.config,
  };
}

export async function started(logger, experiment) {
  await logger.onStart(experiment);
  return logger;
}
