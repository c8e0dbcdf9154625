// All the trials, indexed by phase and status. Both change only here, so the indexes cannot drift.
import type { Trial, TrialStatus } from '../types.js';
import { ATTEMPT_PHASES, LANES, type Phase, type TrialState } from './state.js';

const PHASES: readonly Phase[] = [...LANES, ...ATTEMPT_PHASES, 'held', 'ended'];

export class Roster {
  /** In creation order. */
  readonly trials: TrialState[] = [];
  readonly views: Trial[] = [];
  readonly counts: Record<TrialStatus, number> = {
    PENDING: 0,
    RUNNING: 0,
    PAUSED: 0,
    TERMINATED: 0,
    ERROR: 0,
  };
  /** The trials that have changed since whoever saves them last cleared this. */
  readonly changed = new Set<TrialState>();
  readonly #byId = new Map<string, TrialState>();
  readonly #byPhase = Object.fromEntries(PHASES.map((phase) => [phase, new Set()])) as Record<
    Phase,
    Set<TrialState>
  >;
  #lastTicket = 0;

  /** Takes back saved trials, each at its old place in its queue. They replace whatever `views` has shown so far. */
  restore(saved: readonly TrialState[]): void {
    this.views.length = 0;
    for (const trial of saved) this.#enrol(trial);
    for (const trial of saved.toSorted((a, b) => a.ticket - b.ticket)) {
      this.#byPhase[trial.phase].add(trial);
      this.#lastTicket = trial.ticket;
    }
  }

  add(trial: TrialState): void {
    this.#enrol(trial);
    this.move(trial, 'new');
  }

  /** Puts the trial behind all others of that phase. */
  move(trial: TrialState, phase: Phase, status = trial.status): void {
    this.#byPhase[trial.phase].delete(trial);
    this.#byPhase[phase].add(trial);
    this.counts[trial.status]--;
    this.counts[status]++;
    trial.phase = phase;
    trial.status = status;
    trial.ticket = ++this.#lastTicket;
    this.changed.add(trial);
  }

  find(id: string): TrialState | undefined {
    return this.#byId.get(id);
  }

  first(phase: Phase): TrialState | undefined {
    return this.#byPhase[phase].values().next().value;
  }

  list(phases: readonly Phase[]): TrialState[] {
    return phases.flatMap((phase) => [...this.#byPhase[phase]]);
  }

  count(phase: Phase): number {
    return this.#byPhase[phase].size;
  }

  get attemptCount(): number {
    const { placing, starting, running, leaving } = this.#byPhase;
    return placing.size + starting.size + running.size + leaving.size;
  }

  get unfinishedCount(): number {
    return this.trials.length - this.count('ended');
  }

  #enrol(trial: TrialState): void {
    this.trials.push(trial);
    this.views.push(trial.view);
    this.#byId.set(trial.id, trial);
    this.counts[trial.status]++;
  }
}
