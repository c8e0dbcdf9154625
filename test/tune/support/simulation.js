// Runs a scheduler against made-up trials, by the rules that its interface promises, with no process and no clock.
import assert from 'node:assert/strict';
import { Random } from '#src/tune/random.js';

/** A scheduler that has been set up, and a way to tell it about trials by their ids. */
export function start(scheduler, experiment = {}) {
  const trials = experiment.trials ?? [];
  const byId = new Map(trials.map((trial) => [trial.id, trial]));
  scheduler.setup?.({ metric: 'score', mode: 'max', seed: 1, ...experiment, trials });
  const add = (id, config = {}) => {
    const trial = { id, index: trials.length, config };
    trials.push(trial);
    byId.set(id, trial);
    scheduler.onTrialAdd?.(trial);
    return trial;
  };
  const trialOf = (id) => byId.get(id) ?? add(id);
  return {
    add,
    report: (id, time, score) => scheduler.onTrialResult(trialOf(id), { training_iteration: time, score }),
    end: (id) => scheduler.onTrialEnd?.(trialOf(id)),
    idle: () => scheduler.onIdle?.(),
    instructions: () => scheduler.takeInstructions?.() ?? [],
  };
}

const DEFAULTS = {
  trialCount: 10,
  concurrency: 1,
  seed: 1,
  mode: 'max',
  /** After how many iterations a trial ends by itself. */
  length: () => 30,
  score: (trial) => Math.sin(trial.index * 12.9898) + trial.iteration / 100,
  /** A pause or a hold waits for an iteration that is a multiple of this. */
  checkpointEvery: 1,
  /** Before every so many results, the scheduler is replaced by one restored from JSON. */
  restartEvery: Infinity,
};

export class Simulation {
  trials = [];
  /** Every decision and instruction, in order. */
  log = [];
  saved = [];
  #byId = new Map();
  #running = [];
  #queue = [];
  #held = new Set();
  #create;
  #scheduler;
  #options;

  constructor(createScheduler, options = {}) {
    this.#create = createScheduler;
    this.#options = { ...DEFAULTS, ...options };
    this.#restart();
    const random = Random.from(this.#options.seed, 'order');
    for (let results = 1; this.#fill(); results++) {
      if (results % this.#options.restartEvery === 0) this.#restart();
      this.#step(random.pick(this.#running));
    }
  }

  #restart() {
    const { mode, seed } = this.#options;
    this.#scheduler = this.#create();
    this.#scheduler.setup?.({ metric: 'score', mode, seed, trials: this.trials });
    if (this.saved.length > 0) this.#scheduler.restore(this.saved.map((page) => JSON.parse(page)));
  }

  /** Starts what can start, and says whether anything runs. */
  #fill() {
    const { concurrency, trialCount } = this.#options;
    while (this.#running.length < concurrency) {
      if (this.trials.length < trialCount && !this.#queue[0]?.isUrgent) this.#add();
      if (this.#queue.length + this.#running.length === 0 && this.#held.size > 0) this.#idle();
      const trial = this.#queue.shift();
      if (!trial) break;
      this.#running.push(Object.assign(trial, { status: 'RUNNING', isUrgent: false }));
    }
    return this.#running.length > 0;
  }

  #add() {
    const index = this.trials.length;
    const trial = { id: `t${index}`, index, config: { x: 1 + index }, iteration: 0, status: 'PENDING' };
    this.trials.push(trial);
    this.#byId.set(trial.id, trial);
    this.#queue.unshift(trial);
    this.#scheduler.onTrialAdd?.(trial);
    this.#obey();
  }

  #idle() {
    this.#scheduler.onIdle?.();
    this.#obey();
    if (this.#queue.length === 0) for (const trial of this.#held) this.#end(trial, 'abandoned');
  }

  #step(trial) {
    const { length, score, checkpointEvery } = this.#options;
    if (trial.iteration >= length(trial)) return this.#end(trial, 'finished');
    const result = { training_iteration: ++trial.iteration, score: score(trial) };
    const decision = this.#scheduler.onTrialResult(trial, result);
    assert.ok(['continue', 'pause', 'hold', 'stop'].includes(decision), `${decision} is no decision`);
    this.log.push([trial.id, trial.iteration, decision]);
    if (decision === 'stop') return this.#end(trial, 'stopped');
    if (decision !== 'continue') trial.request = decision;
    if (trial.request && trial.iteration % checkpointEvery === 0) this.#park(trial, trial.request);
    this.#obey();
  }

  #withdraw(trial) {
    const list = trial.status === 'RUNNING' ? this.#running : this.#queue;
    if (!this.#held.delete(trial)) list.splice(list.lastIndexOf(trial), 1);
  }

  #park(trial, how) {
    this.#withdraw(trial);
    Object.assign(trial, { status: 'PAUSED', request: undefined });
    if (how === 'hold') this.#held.add(trial);
    else this.#queue.push(trial);
  }

  #end(trial, outcome) {
    this.#withdraw(trial);
    Object.assign(trial, { status: 'TERMINATED', outcome });
    this.#scheduler.onTrialEnd?.(trial);
    this.#obey();
  }

  #obey() {
    for (const instruction of this.#scheduler.takeInstructions?.() ?? []) {
      this.log.push(instruction);
      const trial = this.#byId.get(instruction.trialId);
      if (trial.status === 'TERMINATED') continue;
      if (instruction.type === 'stop') this.#end(trial, 'stopped');
      if (instruction.type === 'exploit')
        this.#park(Object.assign(trial, { config: instruction.config }), 'pause');
      if (instruction.type === 'resume' && trial.request === 'hold') trial.request = undefined;
      if (instruction.type === 'resume' && this.#held.delete(trial)) {
        this.#queue.unshift(Object.assign(trial, { isUrgent: true }));
      }
    }
    const page = this.#scheduler.save?.();
    if (page !== undefined) this.saved.push(JSON.stringify(page));
  }
}
