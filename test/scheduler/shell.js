// A stand-in for the node process, on a fake clock: it runs scripted calls as the scheduler instructs.

import assert from 'node:assert/strict';
import { createScheduler } from '#src/scheduler/index.js';
import { checkBooks, checkInstruction } from './invariants.js';

const POLL_MS = 10;
const LINGER_MS = 1000;

/**
 * A call's script is a generator function. It yields a number to compute for that many milliseconds, or a list of
 * calls and gates to wait for them, lending its CPUs meanwhile.
 */
export class Shell {
  nowMs = 0;
  workers = new Map();
  demands = new Map();
  groups = new Map();
  calls = [];
  /** Every instruction so far, with its time. */
  log = [];
  peakWorkers = 0;
  /** How long a worker takes to start, and whether it then fails. */
  start = () => ({ ms: 60, fails: false });
  afterPlan = () => {};
  #timers = [];
  #planAtMs = 0;
  #contended = false;

  constructor(total, { spareKey = 'key' } = {}) {
    this.total = total;
    const gpuIds = Array.from({ length: total.gpus ?? 0 }, (_, index) => `gpu${index}`);
    this.scheduler = createScheduler({ total, gpuIds, spareKey });
  }

  after(ms, action) {
    const atMs = this.nowMs + ms;
    this.#timers.splice(this.#timers.findLastIndex((timer) => timer.atMs <= atMs) + 1, 0, { atMs, action });
  }

  apply(event) {
    this.scheduler.apply(event);
    checkBooks(this.scheduler);
    this.#planAtMs = this.nowMs;
  }

  demand(resources, options = {}) {
    const id = this.demands.size + 1;
    const spec = { id, kind: 'tasks', resources, priority: 0, depth: 0, workerKey: 'key', ...options };
    const demand = { ...spec, queue: [], reported: 0 };
    this.demands.set(id, demand);
    this.apply({ type: 'demandAdded', demand: spec });
    return demand;
  }

  /** An actor that lives until its worker is made to exit. */
  actor(resources, options) {
    return this.submit(this.demand(resources, { ...options, kind: 'actor' }), 1e9);
  }

  workerOf(call) {
    return [...this.workers.values()].find((worker) => worker.call === call);
  }

  addGroup(bundles) {
    const group = { id: this.groups.size + 1, bundles, state: 'waiting' };
    this.groups.set(group.id, group);
    this.apply({ type: 'groupAdded', group: group.id, bundles });
    return group;
  }

  removeGroup(group) {
    for (const worker of this.workers.values()) {
      if (worker.demand?.placement?.group === group.id && !worker.call) this.#giveBack(worker);
    }
    group.state = 'removed';
    this.apply({ type: 'groupRemoved', group: group.id });
  }

  /** `script` may be just a duration. */
  submit(demand, script) {
    const call = {
      demand,
      script: typeof script === 'number' ? () => [script].values() : script,
      watchers: [],
    };
    this.calls.push(call);
    demand.queue.push(call);
    for (const worker of this.workers.values())
      if (worker.demand === demand && !worker.call) this.#pull(worker);
    if (demand.queue.length > 0) this.#planAtMs = this.nowMs;
    return call;
  }

  /** Keeps a backlog of calls for ever. */
  stream(demand, durationMs, backlog = 16) {
    const next = () => this.submit(demand, durationMs).watchers.push(next);
    for (let count = 0; count < backlog; count++) next();
  }

  gate() {
    return { watchers: [] };
  }

  settle(callOrGate, outcome = 'done') {
    callOrGate.outcome = outcome;
    callOrGate.endedAtMs = this.nowMs;
    for (const watcher of callOrGate.watchers.splice(0)) this.after(0, watcher);
  }

  cancel(call, outcome = 'cancelled') {
    const { queue } = call.demand;
    if (!queue.includes(call)) return;
    queue.splice(queue.indexOf(call), 1);
    this.settle(call, outcome);
    this.#planAtMs = this.nowMs;
  }

  /** The process is gone; its call goes back to the queue unless an outcome is given. */
  exit(worker, outcome) {
    if (!this.workers.delete(worker.id)) return;
    const { call } = worker;
    worker.call = worker.demand = undefined;
    this.apply({ type: 'workerExited', worker: worker.id });
    if (call && outcome) this.settle(call, outcome);
    else if (call) call.demand.queue.unshift(call);
    for (const other of this.workers.values()) if (other.demand && !other.call) this.#pull(other);
  }

  /** Advances the clock by `ms`, or until nothing is left to happen. */
  run(ms) {
    const endMs = this.nowMs + ms;
    for (let plans = 0; ;) {
      const timerMs = this.#timers[0]?.atMs ?? Infinity;
      const nextMs = Math.min(timerMs, this.#planAtMs);
      if (nextMs > endMs) break;
      if (nextMs > this.nowMs) plans = 0;
      this.nowMs = nextMs;
      if (timerMs === nextMs) this.#timers.shift().action();
      else {
        this.#plan();
        this.afterPlan();
      }
      assert.ok(++plans < 10_000, 'the scheduler and the shell answer each other without end');
    }
    this.nowMs = endMs;
  }

  get isQuiet() {
    return this.#timers.length === 0 && this.#planAtMs === Infinity;
  }

  /** Asks with no grace period, so that any false alarm shows. */
  deadlock() {
    const placeOf = (call) => {
      const worker = this.workerOf(call);
      return worker ? { worker: worker.id } : { demand: call.demand.id };
    };
    const waits = [...this.workers.values()]
      .filter(({ call, lending }) => call && lending)
      .map(({ id, awaited }) => ({ worker: id, calls: awaited.filter(({ outcome }) => !outcome) }))
      .filter(({ calls }) => calls.every(({ demand }) => demand))
      .map(({ worker, calls }) => ({ worker, on: calls.map(placeOf) }));
    return this.scheduler.deadlock(waits);
  }

  /** The queued calls that a deadlock says to fail. */
  victimsOf({ subject, waiters }) {
    const { queue } = this.demands.get(subject.demand);
    return waiters.flatMap((id) => this.workers.get(id).awaited).filter((call) => queue.includes(call));
  }

  instructions(type) {
    return this.log.filter((instruction) => instruction.type === type);
  }

  #plan() {
    for (const worker of this.workers.values()) {
      if (!worker.demand || worker.lending === worker.reportedLending) continue;
      this.apply({ type: 'lending', worker: worker.id, lending: (worker.reportedLending = worker.lending) });
    }
    for (const demand of this.demands.values()) {
      if (demand.queue.length === demand.reported) continue;
      const waiting = (demand.reported = demand.queue.length);
      this.apply({ type: 'backlog', demand: demand.id, waiting, hasConsumers: demand.hasConsumers ?? false });
    }
    const { instructions, contended, wakeAtMs = Infinity } = this.scheduler.plan(this.nowMs);
    checkBooks(this.scheduler);
    assert.ok(wakeAtMs > this.nowMs, 'a wake-up lies in the future');
    this.#contended = contended;
    this.#planAtMs = Math.min(wakeAtMs, contended ? this.nowMs + POLL_MS : Infinity);
    for (const instruction of instructions) {
      checkInstruction(this, instruction);
      this.log.push({ ...instruction, atMs: this.nowMs });
      this.#carryOut(instruction, this.workers.get(instruction.worker), this.demands.get(instruction.demand));
    }
  }

  #carryOut(instruction, worker, demand) {
    switch (instruction.type) {
      case 'spawn':
        return this.#spawn(instruction);
      case 'grant':
        Object.assign(worker, {
          demand,
          used: true,
          lastPlacement: demand.placement,
          recall: undefined,
          lending: false,
          reportedLending: false,
        });
        demand.reported--;
        return this.#pull(worker);
      case 'recall':
        worker.recall = instruction.when;
        return this.after(0, () => worker.demand && worker.recall && !worker.call && this.#giveBack(worker));
      case 'stop':
      case 'evict':
        worker.ending = true;
        return this.after(5, () => this.exit(worker, 'evicted'));
      case 'refuse':
        demand.reported = 0;
        return demand.queue.splice(0).forEach((call) => this.settle(call, instruction.cause));
      default:
        this.groups.get(instruction.group).state = instruction.type === 'groupReady' ? 'ready' : 'refused';
    }
  }

  #spawn({ worker: id, workerKey, gpuIds }) {
    const worker = { id, workerKey, gpuIds, ready: false };
    this.workers.set(id, worker);
    this.peakWorkers = Math.max(this.peakWorkers, this.workers.size);
    const { ms, fails } = this.start(workerKey);
    this.after(ms, () => {
      if (fails || !this.workers.has(id)) return this.exit(worker);
      worker.ready = true;
      this.apply({ type: 'workerReady', worker: id });
    });
  }

  #giveBack(worker) {
    if (worker.ending) return;
    worker.demand = undefined;
    this.apply({ type: 'leaseReturned', worker: worker.id });
  }

  #pull(worker) {
    if (worker.ending) return;
    const call = worker.recall === 'next' ? undefined : worker.demand.queue.shift();
    const stint = (worker.stint = {});
    if (call) {
      worker.call = call;
      call.startedAtMs = this.nowMs;
      const steps = call.script();
      this.after(0, () => this.#step(worker, call, steps));
    } else if (worker.recall) this.#giveBack(worker);
    else this.after(LINGER_MS, () => worker.stint === stint && worker.demand && this.#giveBack(worker));
  }

  #step(worker, call, steps) {
    if (worker.call !== call) return;
    const resume = () => this.#step(worker, call, steps);
    const { done, value } = steps.next();
    const pending = Array.isArray(value) ? value.filter((awaited) => !awaited.outcome) : [];
    // As in the real shell, a change of this flag is only noticed at once while something waits.
    if (worker.lending !== pending.length > 0 && this.#contended) this.#planAtMs = this.nowMs;
    worker.lending = pending.length > 0;
    worker.awaited = pending;
    let left = pending.length;
    for (const awaited of pending) awaited.watchers.push(() => --left === 0 && resume());
    if (!done) return worker.lending || this.after(typeof value === 'number' ? value : 0, resume);
    if (call.demand.kind === 'actor') return this.exit(worker, 'done');
    worker.call = undefined;
    this.settle(call);
    this.#pull(worker);
  }
}
