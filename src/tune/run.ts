// Runs an experiment to its end.
import { constants } from 'node:os';
import { TuneError } from '../common/errors.js';
import { Controller } from './controller.js';
import { isInfeasible } from './execution/attempt.js';
import { checkOptions, type RunOptions } from './options.js';
import type { Results } from './results.js';
import { recipeOf, type Trainable } from './trainable/trainable.js';
import type { Callback, Config, Metrics } from './types.js';

const WHERE = 'tune.run()';
const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** npm passes on the Ctrl-C that the terminal has sent to its script too, so one press can come twice. */
const ECHO_MS = 100;

/** Rejects with a `TuneError` that carries the results if a trial has failed or the run was interrupted. */
export async function run<C = Config, M = Metrics, State = unknown>(
  train: Trainable<C, M, State>,
  options: RunOptions<NoInfer<C>, NoInfer<M>, NoInfer<State>> = {},
): Promise<Results<C, M, State>> {
  recipeOf(WHERE, train);
  const given = checkOptions(WHERE, train.name, options);
  const { numSamples = 1, verbose = true, raiseOnFailedTrial = true, callbacks = [], signal } = given;
  const checkpoints = { ...given.checkpoints, writeBehind: given.checkpoints?.writeBehind ?? true };
  // A request that can never be met is a mistake in the program, and is not worth a whole sweep's wait.
  const onInfeasible: Callback = {
    onTrialError: (_trial, error) => raiseOnFailedTrial && isInfeasible(error) && controller.interrupt(),
  };
  const settings = { ...given, numSamples, verbose, checkpoints, callbacks: [...callbacks, onInfeasible] };
  const controller = new Controller(train, settings, WHERE);

  const signals = watchSignals(controller.interrupt);
  try {
    while (!controller.isFinished()) await controller.step();
  } finally {
    signals.end();
  }

  const { results } = controller;
  const failure =
    (signals.received() || signal?.aborted ? interruption(results, signal) : undefined) ??
    (raiseOnFailedTrial ? failedTrials(results) : undefined);
  if (failure) throw Object.assign(failure, { results });
  return results;
}

/** The first signal interrupts the experiment, and the second ends the process at once. */
function watchSignals(interrupt: () => void): { received(): boolean; end(): void } {
  let firstMs: number | undefined;
  const onSignal = (name: (typeof SIGNALS)[number]): void => {
    if (firstMs === undefined) {
      firstMs = performance.now();
      console.error('Saving the experiment. Press Ctrl-C again to exit at once.');
      interrupt();
    } else if (performance.now() - firstMs > ECHO_MS) process.exit(128 + constants.signals[name]);
  };
  for (const name of SIGNALS) process.on(name, onSignal);
  return {
    received: () => firstMs !== undefined,
    end: () => SIGNALS.forEach((name) => process.off(name, onSignal)),
  };
}

function interruption({ name }: { name: string }, signal: AbortSignal | undefined): TuneError {
  const remedy = `Continue it with { name: ${JSON.stringify(name)}, resume: true }.`;
  return new TuneError(
    `The experiment was interrupted, and is saved. ${remedy}`,
    signal?.aborted ? { cause: signal.reason } : {},
  );
}

function failedTrials<C, M, State>({ trials }: Results<C, M, State>): TuneError | undefined {
  const failed = trials.filter(({ error }) => error);
  if (failed.length === 0) return undefined;
  const { id, error } = failed.find((trial) => isInfeasible(trial.error!)) ?? failed[0];
  const reason = isInfeasible(error!) ? error!.message : `Trial ${id}: ${String(error)}`;
  return new TuneError(`${failed.length} of ${trials.length} trials failed. ${reason}`, { cause: error });
}
