// Consults the search, the scheduler and the stop rules, and checks what they answer.
import { inspect } from 'node:util';
import { InvalidArgumentError, TuneError } from '../../common/errors.js';
import type { Decision, ExperimentInfo, Instruction, Scheduler } from '../schedulers/scheduler.js';
import { numberOf } from '../score.js';
import type { Search } from '../searchers/index.js';
import type { Stopper } from '../stoppers.js';
import type { Mode, Result, StopRule } from '../types.js';
import { configOf, type TrialState } from './state.js';

export type Verdict = Decision | 'stop-all';

/** What the scheduler and the stopper have saved, in one commit. */
export interface AdviserDeltas {
  scheduler?: unknown;
  stopper?: unknown;
}

export interface AdviserOptions {
  search: Search;
  scheduler: Scheduler;
  stop?: StopRule | Stopper;
  metric?: string;
  mode?: Mode;
  warn(message: string): void;
}

const DECISIONS: readonly Decision[] = ['continue', 'pause', 'hold', 'stop'];
const STOPPER_ANSWERS: readonly Verdict[] = ['continue', 'stop', 'stop-all'];

export class Advisers {
  readonly search: Search;
  readonly #options: AdviserOptions;
  readonly #scheduler: Scheduler;
  readonly #stopper: Stopper | undefined;
  readonly #stopRule: StopRule | undefined;
  /** The keys of stop rules that have been seen in a result, or warned about. */
  readonly #settledKeys = new Set<string>();

  constructor(options: AdviserOptions) {
    if (options.search.adaptive && (options.metric === undefined || options.mode === undefined)) {
      throw new InvalidArgumentError(
        'This searcher learns from scores, so it needs the options "metric" and "mode".',
      );
    }
    this.#options = options;
    this.search = options.search;
    this.#scheduler = options.scheduler;
    if (isStopper(options.stop)) this.#stopper = options.stop;
    else this.#stopRule = options.stop;
  }

  setup(experiment: ExperimentInfo): void {
    this.#scheduler.setup?.(experiment);
    this.#stopper?.setup?.(experiment);
  }

  restore(trials: readonly TrialState[], saved: readonly AdviserDeltas[]): void {
    for (const trial of trials) if (trial.phase === 'ended') this.#score(trial);
    const deltasOf = (key: keyof AdviserDeltas): unknown[] =>
      saved.map((deltas) => deltas[key]).filter((delta) => delta !== undefined);
    if (!this.#scheduler.restore && deltasOf('scheduler').length > 0) {
      throw new TuneError(
        'This experiment ran with a scheduler that keeps state. Give the same one again, or use a new name.',
      );
    }
    this.#scheduler.restore?.(deltasOf('scheduler'));
    this.#stopper?.restore?.(deltasOf('stopper'));
  }

  save(): AdviserDeltas | undefined {
    const deltas = { scheduler: this.#scheduler.save?.(), stopper: this.#stopper?.save?.() };
    return deltas.scheduler === undefined && deltas.stopper === undefined ? undefined : deltas;
  }

  added(trial: TrialState): void {
    this.#scheduler.onTrialAdd?.(trial.view);
  }

  /** Whatever keeps state sees an iteration only the first time that it is run. */
  judge(trial: TrialState, result: Result): Verdict {
    result.done ||= this.#meetsStopRule(trial, result);
    if (result.training_iteration <= trial.judgedIteration) return result.done ? 'stop' : 'continue';
    trial.judgedIteration = result.training_iteration;

    const stop = checked("The stopper's check()", this.#stopper?.check(trial.view, result), STOPPER_ANSWERS);
    result.done ||= stop !== 'continue';
    const answer = this.#scheduler.onTrialResult(trial.view, result);
    const decision = checked("The scheduler's onTrialResult()", answer, DECISIONS);
    if (stop === 'stop-all') return stop;
    return result.done ? 'stop' : decision;
  }

  ended(trial: TrialState): void {
    this.#score(trial);
    this.#scheduler.onTrialEnd?.(trial.view);
  }

  idle(): void {
    this.#scheduler.onIdle?.();
  }

  takeOrders(): Instruction[] {
    return this.#scheduler.takeInstructions?.() ?? [];
  }

  /** A trial whose config was replaced says nothing about the point at which the search put it. */
  #score(trial: TrialState): void {
    const { metric } = this.#options;
    if (!trial.sample || metric === undefined) return;
    const counts = trial.status === 'TERMINATED' && configOf(trial) === trial.configs[0];
    this.search.finish(trial.sample.number, counts ? numberOf(trial.lastResult, metric) : undefined);
  }

  #meetsStopRule(trial: TrialState, result: Result): boolean {
    const rule = trial.overrides.stop ?? this.#stopRule;
    if (typeof rule === 'function') {
      const answer: unknown = rule(trial.view, result);
      if (answer instanceof Promise) throw new InvalidArgumentError('Option "stop" must not be async.');
      return Boolean(answer);
    }
    for (const key in rule) {
      const value = numberOf(result, key);
      if (value === undefined && !this.#settledKeys.has(key)) {
        this.#options.warn(`Option "stop" waits for "${key}", but a result of trial ${trial.id} lacks it.`);
      }
      this.#settledKeys.add(key);
      if (value !== undefined && value >= rule[key]) return true;
    }
    return false;
  }
}

export function isStopper(stop: unknown): stop is Stopper {
  return typeof (stop as Stopper | undefined)?.check === 'function';
}

function checked<Answer extends Verdict>(who: string, given: unknown, answers: readonly Answer[]): Answer {
  const answer = (typeof given === 'string' ? given.toLowerCase() : (given ?? 'continue')) as Answer;
  if (answers.includes(answer)) return answer;
  const expected = answers.map((text) => `'${text}'`).join(', ');
  throw new InvalidArgumentError(`${who} must return one of ${expected}, but returned ${inspect(given)}.`);
}
