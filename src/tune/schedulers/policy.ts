// What the built-in schedulers share. Each is a Policy, which sees only ids and numbers; this file makes it a Scheduler.
import { numberOf, scorer, type TimedScoreOptions } from '../score.js';
import { Journal, loadScore, saveScore, type SavedScore } from './journal.js';
import type { Decision, ExperimentInfo, Instruction, Scheduler } from './scheduler.js';

/** Its state must follow from the seed and these calls alone: that is what makes a resume exact. */
export interface Policy {
  add?(trialId: string): void;
  /** A higher score is better. */
  report(trialId: string, time: number, score: number | undefined): Decision;
  end?(trialId: string): void;
  idle?(): void;
}

/** A function is called only if the instruction is handed over, which it is not during a replay. */
type Order = Instruction | (() => Instruction);
export type Instruct = (order: Order) => void;

type Event = ['add' | 'end', string] | ['report', string, number, SavedScore] | ['idle'];

function dispatch(policy: Policy, event: Event): Decision | void {
  if (event[0] === 'report') return policy.report(event[1], event[2], loadScore(event[3]));
  return event[0] === 'idle' ? policy.idle?.() : policy[event[0]]?.(event[1]);
}

export function schedulerOf(
  where: string,
  options: TimedScoreOptions,
  createPolicy: (instruct: Instruct, experiment: ExperimentInfo) => Policy,
): Scheduler {
  const { timeKey = 'training_iteration' } = options;
  let score: ReturnType<typeof scorer>;
  let journal: Journal<Event, Decision | void>;
  let orders: Order[] = [];

  return {
    setup(experiment) {
      score = scorer(where, options, experiment);
      const policy = createPolicy((order) => orders.push(order), experiment);
      journal = new Journal(where, (event) => dispatch(policy, event));
      orders = [];
    },
    onTrialAdd: (trial) => void journal.record(['add', trial.id]),
    onTrialResult(trial, result) {
      const time = numberOf(result, timeKey);
      if (time === undefined || !Number.isFinite(time)) return 'continue';
      return journal.record(['report', trial.id, time, saveScore(score(result))]) as Decision;
    },
    onTrialEnd: (trial) => void journal.record(['end', trial.id]),
    onIdle: () => void journal.record(['idle']),
    takeInstructions: () => orders.splice(0).map((order) => (typeof order === 'function' ? order() : order)),
    save: () => journal.save(),
    restore(saved) {
      journal.restore(saved);
      orders = [];
    },
  };
}
