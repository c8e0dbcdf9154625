// The scheduler of one node: records events, and turns them into instructions when asked for a plan.

import { Admission, type State } from './admission.js';
import { findDeadlock } from './deadlocks.js';
import { bundlesFor, obstacleOf, tooLargeForNode } from './explain.js';
import { Ledger } from './ledger.js';
import { type Claimant, type DemandState, Draft, type Group, type Lease } from './model.js';
import { joinRequests, toRequest } from './pool.js';
import { Queue } from './queue.js';
import { recallSurplus } from './recalls.js';
import { addAmounts, amountOf, toResources } from './resources.js';
import type {
  Deadlock,
  Demand,
  Event,
  Obstacle,
  Plan,
  Resources,
  Scheduler,
  SchedulerOptions,
  Subject,
  Wait,
} from './types.js';
import { Workers } from './workers.js';

export function createScheduler(options: SchedulerOptions): Scheduler {
  return new NodeScheduler(options);
}

class NodeScheduler implements Scheduler, State {
  readonly ledger: Ledger;
  readonly workers: Workers;
  readonly queue = new Queue();
  readonly demands = new Map<number, DemandState>();
  readonly groups = new Map<number, Group>();
  readonly changed = new Set<Claimant>();
  pressure = false;
  lastOverdueMs = -Infinity;
  readonly #resourceNames: string[];
  readonly #evictions: Lease[] = [];

  constructor(options: SchedulerOptions) {
    this.ledger = new Ledger(options);
    this.workers = new Workers(this.ledger.cpuCount, options.spareKey);
    this.#resourceNames = Object.keys(options.total);
  }

  apply(event: Event): void {
    switch (event.type) {
      case 'demandAdded':
        return this.#addDemand(event.demand);
      case 'demandRemoved':
        return this.#removeDemand(event.demand);
      case 'backlog':
        return this.#setBacklog(event.demand, event.waiting, event.hasConsumers);
      case 'workerReady':
        return this.workers.ready(event.worker);
      case 'workerExited':
        this.#endLease(this.ledger.leases.get(event.worker));
        return this.workers.exited(event.worker);
      case 'leaseReturned':
        return this.#returnLease(event.worker);
      case 'lending': {
        const lease = this.ledger.leases.get(event.worker);
        return lease && this.ledger.setLending(lease, event.lending);
      }
      case 'groupAdded':
        return this.#addGroup(event.group, event.bundles);
      case 'groupRemoved':
        return this.#removeGroup(event.group);
      case 'pressure':
        this.pressure = event.high;
    }
  }

  plan(nowMs: number): Plan {
    const draft = new Draft(nowMs);
    for (const { worker } of this.#evictions.splice(0)) {
      if (this.ledger.leases.has(worker)) draft.instructions.push({ type: 'evict', worker });
    }
    // A group that becomes ready lets in the demands placed in it, which takes another pass.
    for (let again = true; again;) {
      this.ledger.dropReservations();
      this.workers.forgetAwaited();
      for (const claimant of this.changed) {
        this.changed.delete(claimant);
        if (claimant.kind === 'group') this.#enqueueGroup(draft, claimant);
        else this.#enqueueDemand(draft, claimant);
      }
      again = new Admission(this, draft).run() || this.changed.size > 0;
    }
    recallSurplus(draft, this.ledger);
    this.workers.tend(draft, !this.pressure && this.ledger.reservations.length === 0);
    return { instructions: draft.instructions, contended: draft.contended, wakeAtMs: draft.wakeAtMs };
  }

  available(idleWorkers: Iterable<number>): Resources {
    const { node, leases } = this.ledger;
    const free = new Map(this.#resourceNames.map((name) => [name, node.usable(name)]));
    for (const worker of new Set(idleWorkers)) {
      const lease = leases.get(worker);
      if (lease?.site !== node) continue;
      addAmounts(free, lease.demand.request.amounts);
      if (lease.lending && lease.demand.request.cpus > 0) {
        free.set('cpus', amountOf(free, 'cpus') - lease.demand.request.cpus);
      }
    }
    for (const [name, amount] of free) free.set(name, Math.max(0, amount));
    return toResources(free);
  }

  claimant(subject: Subject): Claimant | undefined {
    return 'demand' in subject ? this.demands.get(subject.demand) : this.groups.get(subject.group);
  }

  obstacle(subject: Subject): Obstacle | undefined {
    const claimant = this.claimant(subject);
    return claimant && obstacleOf(this, claimant);
  }

  deadlock(waits: readonly Wait[]): Deadlock | undefined {
    return findDeadlock(this, waits);
  }

  infeasible(resources: Resources): string | undefined {
    return tooLargeForNode(this.ledger.node, toRequest(resources));
  }

  #addDemand({ id, kind, resources, priority, depth, workerKey, placement }: Demand): void {
    const request = toRequest(resources);
    const counts = { waiting: 0, leases: 0, lending: 0, reserved: 0, turn: 0 };
    this.demands.set(id, {
      id,
      kind,
      request,
      priority,
      depth,
      workerKey,
      placement,
      hasConsumers: false,
      ...counts,
    });
  }

  #removeDemand(id: number): void {
    const demand = this.demands.get(id);
    if (!demand) return;
    demand.waiting = 0;
    this.queue.leave(demand);
    this.changed.delete(demand);
    if (demand.placement) this.groups.get(demand.placement.group)?.demands.delete(demand);
    this.demands.delete(id);
  }

  #setBacklog(id: number, waiting: number, hasConsumers: boolean): void {
    const demand = this.demands.get(id);
    if (!demand) return;
    if (demand.waiting === 0) this.queue.sendToBack(demand, undefined);
    this.queue.setHasConsumers(demand, hasConsumers);
    demand.waiting = demand.kind === 'actor' ? Math.min(1, waiting) : waiting;
    this.changed.add(demand);
  }

  #returnLease(worker: number): void {
    const lease = this.ledger.leases.get(worker);
    // An actor's lease, and one whose eviction is decided, last until the process is gone.
    if (lease?.demand.kind !== 'tasks' || lease.recalled === 'evicted') return;
    this.#endLease(lease);
    this.workers.returned(worker);
  }

  #endLease(lease: Lease | undefined): void {
    if (!lease) return;
    this.ledger.close(lease);
    if (lease.demand.waiting === 0) return;
    this.queue.sendToBack(lease.demand, undefined);
    this.changed.add(lease.demand);
  }

  #addGroup(id: number, bundles: readonly Resources[]): void {
    const parts = bundles.map(toRequest);
    const rank = { priority: 0, depth: 0, hasConsumers: false, turn: this.queue.nextTurn() };
    const request = joinRequests(parts);
    const group: Group = {
      id,
      kind: 'group',
      parts,
      request,
      demands: new Set(),
      leases: 0,
      removed: false,
      ...rank,
    };
    this.groups.set(id, group);
    this.changed.add(group);
  }

  #removeGroup(id: number): void {
    const group = this.groups.get(id);
    if (!group) return;
    this.groups.delete(id);
    this.changed.delete(group);
    this.queue.leave(group);
    group.removed = true;
    for (const demand of group.demands) {
      this.queue.leave(demand);
      this.changed.add(demand);
    }
    for (const lease of group.bundles?.flatMap((bundle) => [...bundle.taskLeases, ...bundle.actorLeases]) ??
      []) {
      lease.recalled = 'evicted';
      this.#evictions.push(lease);
    }
    if (group.leases === 0) this.ledger.closeGroup(group);
  }

  #enqueueGroup(draft: Draft, group: Group): void {
    const message = tooLargeForNode(this.ledger.node, group.request);
    if (message) {
      draft.instructions.push({ type: 'groupRefused', group: group.id, message });
      return this.#removeGroup(group.id);
    }
    group.sinceMs = draft.nowMs;
    this.queue.join(group, [this.ledger.node]);
  }

  #enqueueDemand(draft: Draft, demand: DemandState): void {
    if (demand.waiting === 0 || (demand.kind === 'actor' && demand.leases > 0))
      return this.queue.leave(demand);
    demand.sinceMs ??= draft.nowMs;
    if (demand.line) return;
    const { placement, request } = demand;
    if (!placement) {
      const message = tooLargeForNode(this.ledger.node, request);
      return message
        ? this.#refuse(draft, demand, 'infeasible', message)
        : this.queue.join(demand, [this.ledger.node]);
    }
    const group = this.groups.get(placement.group);
    if (!group) return this.#refuse(draft, demand, 'groupRemoved', 'Its placement group was removed.');
    const indexes = bundlesFor(group, placement.bundle, request);
    if (typeof indexes === 'string') return this.#refuse(draft, demand, 'infeasible', indexes);
    group.demands.add(demand);
    const { bundles } = group;
    if (!bundles) return;
    const sites = indexes.map((index) => bundles[index]);
    this.queue.join(demand, sites);
  }

  #refuse(draft: Draft, demand: DemandState, cause: 'infeasible' | 'groupRemoved', message: string): void {
    draft.instructions.push({ type: 'refuse', demand: demand.id, cause, message });
    demand.waiting = 0;
    this.queue.leave(demand);
  }
}
