// Drives the controller's core with imaginary runners, whose events arrive in an order that a seed decides.
import assert from 'node:assert/strict';
import { Advisers } from '#src/tune/core/advisers.js';
import { Machine } from '#src/tune/core/machine.js';
import { Roster } from '#src/tune/core/roster.js';
import { configOf, hasAttempt, newRecord } from '#src/tune/core/state.js';
import { Random } from '#src/tune/random.js';
import { fifo } from '#src/tune/schedulers/index.js';
import { Search } from '#src/tune/searchers/index.js';

const MAX_EVENTS = 200_000;

function withView(record) {
  const field = (key) => ({ get: () => record[key] });
  const fields = Object.fromEntries(['id', 'index', 'status', 'lastResult'].map((key) => [key, field(key)]));
  record.view = Object.defineProperties({}, { ...fields, config: { get: () => configOf(record) } });
  return record;
}

/**
 * `train(trial, iteration)` gives a trial's metrics, `'return'` or an error. `offers(iteration)` says whether a
 * checkpoint comes with them. The other options are the experiment's, but `scheduler` is a function that makes one.
 */
export class CoreRig {
  /** By trial id: the logged results, and the names of the checkpoints that exist. */
  logs = new Map();
  stored = new Map();
  /** Every instruction so far. */
  instructions = [];
  #options;
  #random;
  #advice = [];
  /** For each attempt, the events that its runner is about to send. */
  #outboxes = new Map();

  constructor(options) {
    this.#options = { seed: 1, numSamples: 1, space: {}, maxConcurrent: 2, offers: () => true, ...options };
    this.#random = Random.from(this.#options.seed, 'rig');
    this.#build([]);
  }

  get trials() {
    return this.roster.trials;
  }

  handle(event) {
    this.machine.handle(event);
    this.#drain();
  }

  /** Runs to the end, or until `until` holds. */
  run(until = () => false) {
    for (let count = 0; !until(); count++) {
      assert.ok(count < MAX_EVENTS, 'the experiment does not end');
      this.handle({ type: 'fill' });
      if (this.machine.isDone) break;
      const senders = [...this.#outboxes].filter(([, events]) => events.length > 0);
      assert.notEqual(senders.length, 0, 'the experiment waits for nothing');
      const [trial, events] = this.#random.pick(senders);
      const event = { trial, ...events.shift() };
      if (event.type === 'exited') this.#outboxes.delete(trial);
      if (event.type === 'saved') this.stored.get(trial.id).add(trial.saving.name);
      this.handle(event);
    }
    return this;
  }

  /** As if the driver were killed right after a commit, and the experiment resumed. */
  crash() {
    const deltas = this.advisers.save();
    if (deltas) this.#advice.push(structuredClone(deltas));
    this.#outboxes.clear();
    this.#build(this.trials.map((trial) => withView(structuredClone({ ...trial, view: undefined }))));
    this.machine.resume(() => false);
    this.#drain();
  }

  #build(saved) {
    const { seed, space, numSamples, searcher, scheduler = fifo, stop, checkpoints = {} } = this.#options;
    const [metric, mode] = ['score', 'max'];
    const search = new Search({ space, seed, numSamples, searcher, mode });
    const roster = (this.roster = new Roster());
    this.advisers = new Advisers({ search, scheduler: scheduler(), stop, metric, mode, warn: assert.fail });
    for (const { sample } of saved) search.restore(sample);
    roster.restore(saved);
    this.advisers.setup({ metric, mode, seed, trials: roster.views });
    if (saved.length > 0) this.advisers.restore(saved, this.#advice);
    this.machine = new Machine({
      ...{ maxFailures: 0, ...this.#options, roster, advisers: this.advisers },
      checkpoints: { metric, ...checkpoints },
      createTrial: (config, sample) => this.#create(config, sample),
      resourcesOf: () => ({}),
      resultAt: (trial, iteration) => this.logs.get(trial.id)[iteration - 1],
    });
  }

  #create(config, sample) {
    const [index, id] = [this.trials.length, `t${this.trials.length}`];
    this.logs.set(id, []);
    this.stored.set(id, new Set());
    return withView(newRecord({ index, id, sample, overrides: {}, resources: {}, configs: [config] }));
  }

  #drain() {
    for (const instruction of this.machine.takeInstructions()) {
      this.instructions.push(instruction);
      this.#carryOut(instruction);
    }
    this.#validate();
  }

  #carryOut({ type, trial, ...details }) {
    const [outbox, log, stored] = [
      this.#outboxes.get(trial),
      this.logs.get(trial.id),
      this.stored.get(trial.id),
    ];
    if (type === 'launch') assert.equal(outbox, undefined, 'launched twice');
    if (type === 'launch') this.#outboxes.set(trial, [{ type: 'placed' }, { type: 'started' }]);
    if (type === 'proceed') outbox.push(this.#nextEvent(trial));
    if (type === 'save') outbox.push({ type: 'saved', kind: 'value' });
    if (type === 'halt' && outbox.at(-1)?.type !== 'exited')
      outbox.push({ type: 'exited', exit: { reason: 'halted' } });
    if (type === 'copy') assert.ok(this.stored.get(details.source.id).has(details.original.name));
    if (type === 'copy') stored.add(details.checkpoint.name);
    if (type === 'discard')
      assert.ok(stored.delete(details.checkpoint.name), 'discarded what does not exist');
    if (type === 'record') assert.equal(log.push(details.result), details.result.training_iteration);
    if (type === 'rewind') log.length = trial.lastResult?.training_iteration ?? 0;
  }

  #nextEvent(trial) {
    const { train, offers, savesOnDemand } = this.#options;
    const iteration = (trial.lastResult?.training_iteration ?? 0) + 1;
    const metrics = train(trial, iteration);
    if (metrics === 'return') return { type: 'exited', exit: { reason: 'returned' } };
    if (metrics instanceof Error)
      return { type: 'exited', exit: { reason: 'failed', error: metrics, retriable: true } };
    const checkpoint = savesOnDemand ? 'on-demand' : offers(iteration) ? 'offered' : 'none';
    return { type: 'reported', report: { metrics, checkpoint, durationS: 1 } };
  }

  /** Recomputes every index. */
  #validate() {
    const { trials, roster } = this;
    for (const [status, count] of Object.entries(roster.counts)) {
      assert.equal(count, trials.filter((trial) => trial.status === status).length);
    }
    assert.equal(roster.attemptCount, this.#outboxes.size);
    assert.ok(roster.attemptCount <= this.#options.maxConcurrent);
    for (const trial of trials) {
      assert.equal(hasAttempt(trial), this.#outboxes.has(trial));
      assert.deepEqual(new Set(trial.checkpoints.map(({ name }) => name)), this.stored.get(trial.id));
    }
  }
}
