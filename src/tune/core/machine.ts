// The controller's decisions: events in, instructions out. It reads no clock and does no I/O.
import { InvalidArgumentError } from '../../common/errors.js';
import type { Instruction as Order } from '../schedulers/scheduler.js';
import type { TrialSample } from '../searchers/index.js';
import type { Config, ResourceRequest, Result } from '../types.js';
import type { Advisers } from './advisers.js';
import { CheckpointLedger, type CheckpointPolicy } from './checkpoints.js';
import { resultOf, type Event, type Exit, type Instruction, type Report } from './messages.js';
import type { Roster } from './roster.js';
import { ATTEMPT_PHASES, hasAttempt, isAtCheckpoint, isStopping, iterationOf } from './state.js';
import type { TrialState } from './state.js';

export interface MachineOptions {
  roster: Roster;
  advisers: Advisers;
  maxConcurrent: number;
  maxPending: number | undefined;
  maxFailures: number;
  checkpoints: CheckpointPolicy;
  failFast: boolean;
  /** Whether the trainable can be saved on demand. */
  savesOnDemand: boolean;
  createTrial(config: Config, sample: TrialSample): TrialState;
  resourcesOf(trial: TrialState): ResourceRequest;
  /** An earlier result of the trial; undefined for iteration 0. */
  resultAt(trial: TrialState, iteration: number): Result | undefined;
}

export class Machine {
  /** Set once no more trials are launched. */
  ending: 'by-stopper' | 'out-of-time' | 'interrupted' | undefined;
  readonly #options: MachineOptions;
  readonly #roster: Roster;
  readonly #advisers: Advisers;
  readonly #ledger: CheckpointLedger;
  /** The trials whose `exploit` is set. */
  readonly #exploiters = new Set<TrialState>();
  readonly #instructions: Instruction[] = [];

  constructor(options: MachineOptions) {
    this.#options = options;
    this.#roster = options.roster;
    this.#advisers = options.advisers;
    this.#ledger = new CheckpointLedger(options.checkpoints, (next) => this.#instructions.push(next));
  }

  get isDone(): boolean {
    if (this.ending === 'interrupted') return this.#roster.attemptCount === 0;
    return this.#roster.unfinishedCount === 0 && !this.#canCreate;
  }

  /** Carries on from saved state: the attempts that were under way are over. */
  resume(shouldRetry: (error: Error) => boolean): void {
    for (const trial of this.#roster.list(['ended'])) {
      if (!trial.error || this.ending || !shouldRetry(trial.error)) continue;
      Object.assign(trial, { error: undefined, numFailures: 0, pauseInto: undefined });
      this.#roster.move(trial, 'restarting', 'PENDING');
      this.#advisers.added(trial);
    }
    for (const trial of this.#roster.trials) if (trial.exploit) this.#exploiters.add(trial);
    for (const trial of this.#roster.list(ATTEMPT_PHASES)) this.#exited(trial, { reason: 'halted' });
  }

  handle(event: Event): void {
    if ('trial' in event) this.#roster.changed.add(event.trial);
    this.#dispatch(event);
  }

  /** What is to be done about the events so far. The state may be saved whenever this is empty. */
  takeInstructions(): Instruction[] {
    this.#obey();
    return this.#instructions.splice(0);
  }

  #dispatch(event: Event): void {
    switch (event.type) {
      case 'fill':
        return this.#fill();
      case 'added':
        return this.#add(event.trial);
      case 'placed':
        if (event.trial.phase === 'placing') this.#roster.move(event.trial, 'starting');
        return;
      case 'started':
        return this.#started(event.trial);
      case 'reported':
        return this.#reported(event.trial, event.report);
      case 'saved':
        this.#ledger.saved(event.trial, event.kind);
        return this.#steer(event.trial);
      case 'exited':
        return this.#exited(event.trial, event.exit);
      case 'pause':
        if (event.trial.phase === 'running') event.trial.pauseInto ??= 'paused';
        return;
      case 'resize':
        event.trial.resources = event.trial.overrides.resources = event.resources;
        if (event.trial.phase !== 'running') this.#halt(event.trial);
        return;
      case 'out-of-time':
        return this.#stopAll(event.type);
      case 'interrupt':
        return this.#interrupt();
    }
  }

  #interrupt(): void {
    this.ending ??= 'interrupted';
    for (const trial of this.#roster.list(ATTEMPT_PHASES)) this.#halt(trial);
  }

  get #canCreate(): boolean {
    return !this.ending && this.#advisers.search.remaining > 0;
  }

  #add(trial: TrialState): void {
    this.#roster.add(trial);
    this.#advisers.added(trial);
  }

  #fill(): void {
    const roster = this.#roster;
    // One spare trial keeps a search well informed; a share of the running ones lets a large cluster fill quickly.
    const { maxConcurrent, maxPending = Math.max(1, roster.attemptCount >> 2) } = this.#options;
    while (!this.ending && roster.attemptCount < maxConcurrent && roster.count('placing') < maxPending) {
      if (!this.#canCreate && roster.count('held') === roster.unfinishedCount) this.#releaseHeld();
      const trial = this.#nextInLine();
      if (!trial) return;
      roster.move(trial, 'placing');
      this.#instructions.push({ type: 'launch', trial });
    }
  }

  #nextInLine(): TrialState | undefined {
    const roster = this.#roster;
    const urgent = roster.first('restarting') ?? roster.first('resumed') ?? roster.first('new');
    if (urgent) return urgent;
    // Behind an endless search, a paused trial would never run again.
    const paused = roster.first('paused');
    if (!this.#canCreate || (paused && this.#advisers.search.total === Infinity)) return paused;
    const { config, sample } = this.#advisers.search.next();
    this.#add(this.#options.createTrial(config, sample));
    return roster.first('new');
  }

  /** Only held trials are left. A scheduler that will not move one loses them, so that the experiment ends. */
  #releaseHeld(): void {
    const roster = this.#roster;
    while (roster.unfinishedCount > 0 && roster.count('held') === roster.unfinishedCount) {
      const heldCount = roster.count('held');
      this.#advisers.idle();
      this.#obey();
      if (roster.count('held') === heldCount) for (const trial of roster.list(['held'])) this.#stop(trial);
    }
  }

  #started(trial: TrialState): void {
    if (trial.phase !== 'starting') return;
    const restoredIteration = trial.checkpoints.at(-1)?.iteration ?? 0;
    if (restoredIteration < iterationOf(trial)) {
      trial.lastResult = this.#options.resultAt(trial, restoredIteration);
      this.#instructions.push({ type: 'rewind', trial });
    }
    this.#roster.move(trial, 'running', 'RUNNING');
    this.#instructions.push({ type: 'announce', trial, hook: 'onTrialStart' }, { type: 'proceed', trial });
  }

  #reported(trial: TrialState, report: Report): void {
    if (trial.phase !== 'running') return;
    const result = (trial.lastResult = resultOf(trial, report));
    const { frequency = 0, atEnd = false } = this.#ledger.policyOf(trial);
    const onDemand = report.checkpoint === 'on-demand';
    if (report.checkpoint === 'offered' || (onDemand && result.training_iteration % frequency === 0)) {
      this.#ledger.save(trial, result);
    }

    const verdict = this.#advisers.judge(trial, result);
    if (verdict === 'pause') trial.pauseInto = 'paused';
    if (verdict === 'hold') trial.pauseInto = 'held';
    if (verdict === 'stop' || verdict === 'stop-all') trial.stopIteration = result.training_iteration;
    result.done = isStopping(trial);
    if (onDemand && (result.done ? atEnd : trial.pauseInto)) this.#ledger.save(trial, result);
    this.#instructions.push({ type: 'record', trial, result });

    if (verdict === 'stop-all') this.#stopAll('by-stopper');
    this.#steer(trial);
  }

  /** Answers a runner that waits at a result. */
  #steer(trial: TrialState): void {
    this.#obey();
    if (trial.phase !== 'running' || trial.saving) return;
    if (isStopping(trial) || (trial.pauseInto && isAtCheckpoint(trial))) this.#halt(trial);
    else this.#instructions.push({ type: 'proceed', trial });
  }

  #halt(trial: TrialState): void {
    if (!hasAttempt(trial) || trial.phase === 'leaving') return;
    this.#roster.move(trial, 'leaving');
    this.#instructions.push({ type: 'halt', trial });
  }

  #exited(trial: TrialState, exit: Exit): void {
    const unsaved = this.#ledger.abandon(trial);
    if (exit.reason === 'damaged') this.#ledger.discard(trial, [exit.checkpoint]);
    if (exit.reason === 'failed') return this.#fail(trial, exit.error, exit.retriable);
    // One that was told to leave as it returned may have been given another config since.
    if (exit.reason === 'returned' && trial.phase !== 'leaving') return this.#end(trial, 'TERMINATED');
    // Its last checkpoint is what a finished trial is for, so one that has lost it runs up to there again.
    if (unsaved && !this.#isStoppingAll) this.#roster.move(trial, 'restarting', 'PENDING');
    else this.#leave(trial);
  }

  get #isStoppingAll(): boolean {
    return this.ending !== undefined && this.ending !== 'interrupted';
  }

  #leave(trial: TrialState): void {
    const { pauseInto, status } = trial;
    if (isStopping(trial) || this.#isStoppingAll) return this.#end(trial, 'TERMINATED');
    if (!pauseInto || !isAtCheckpoint(trial)) {
      return this.#roster.move(trial, 'restarting', status === 'RUNNING' ? 'PENDING' : status);
    }
    trial.pauseInto = undefined;
    this.#roster.move(trial, pauseInto, 'PAUSED');
    if (status !== 'PAUSED') this.#instructions.push({ type: 'announce', trial, hook: 'onTrialPause' });
  }

  #fail(trial: TrialState, error: Error, retriable: boolean): void {
    const maxFailures = trial.overrides.maxFailures ?? this.#options.maxFailures;
    trial.numFailures++;
    this.#instructions.push({ type: 'announce-error', trial, error });
    if (retriable && trial.numFailures <= maxFailures && !this.#isStoppingAll) {
      return this.#roster.move(trial, 'restarting', 'PENDING');
    }
    trial.error = error;
    this.#end(trial, 'ERROR');
    if (this.#options.failFast) this.#interrupt();
  }

  #end(trial: TrialState, status: 'TERMINATED' | 'ERROR'): void {
    this.#roster.move(trial, 'ended', status);
    if (status === 'TERMINATED') {
      if (trial.lastResult?.done === false) trial.lastResult = { ...trial.lastResult, done: true };
      this.#instructions.push({ type: 'announce', trial, hook: 'onTrialComplete' });
    }
    this.#advisers.ended(trial);
  }

  #stop(trial: TrialState): void {
    if (trial.phase === 'ended') return;
    if (!hasAttempt(trial)) return this.#end(trial, 'TERMINATED');
    const isRunning = trial.phase === 'running';
    // The state of a class can be saved only at a result, so one that is saved at its end runs to the next.
    const runsOn = isRunning && this.#options.savesOnDemand && this.#ledger.policyOf(trial).atEnd;
    trial.stopIteration = 0;
    this.#roster.changed.add(trial);
    if (!runsOn && !trial.saving) this.#halt(trial);
  }

  #stopAll(ending: 'by-stopper' | 'out-of-time'): void {
    if (this.ending) return;
    this.ending = ending;
    for (const trial of this.#roster.trials) this.#stop(trial);
  }

  /** Carries out the scheduler's orders, and those that they give rise to. */
  #obey(): void {
    for (const trial of this.#exploiters) this.#exploit(trial);
    for (let orders; (orders = this.#advisers.takeOrders()).length > 0;) {
      for (const order of orders) this.#carryOut(order);
    }
  }

  #carryOut(order: Order): void {
    const trial = this.#named(order.trialId);
    this.#roster.changed.add(trial);
    if (order.type === 'exploit') {
      trial.exploit = { sourceId: order.sourceId, config: order.config };
      this.#exploiters.add(trial);
      this.#exploit(trial);
    } else if (order.type === 'stop') this.#stop(trial);
    else if (trial.phase === 'held') this.#roster.move(trial, 'resumed');
    else if (trial.pauseInto === 'held') trial.pauseInto = trial.phase === 'leaving' ? 'resumed' : undefined;
  }

  #named(id: string): TrialState {
    const trial = this.#roster.find(id);
    if (!trial)
      throw new InvalidArgumentError(`The scheduler gave an order about "${id}", which is no trial.`);
    return trial;
  }

  /** The trial gets a copy of the source's checkpoint as its own newest, so that no trial depends on another. */
  #exploit(trial: TrialState): void {
    const { sourceId, config } = trial.exploit!;
    const source = this.#named(sourceId);
    if (trial.saving || source.saving) return;
    trial.exploit = undefined;
    this.#exploiters.delete(trial);
    this.#roster.changed.add(trial);
    if (trial.phase === 'ended' || isStopping(trial) || !this.#ledger.copy(source, trial)) return;
    trial.configs.push(config);
    trial.resources = this.#options.resourcesOf(trial);
    if (hasAttempt(trial)) trial.pauseInto ??= 'paused';
    this.#halt(trial);
  }
}
