// The cluster's nodes and what each has free. Each node tells all others when that changes.
import { isDeepStrictEqual } from 'node:util';
import { clearTimeout, nowMs, setTimeout } from '../common/timers.js';
import { localNodeRecord } from '../node/listings.js';
import { Waiters } from '../node/waiters.js';
import { RESERVABLE_STORE_SHARE } from '../node/planner.js';
import type { NodeRecord, ResourceTotals } from '../protocol/records.js';
import type { Resources } from '../protocol/specs.js';
import { ClusterView } from '../scheduler/cluster-view.js';
import type { Amounts } from '../scheduler/resources.js';
import type { Cluster } from './cluster.js';
import type { Profile } from './net/membership.js';

const BUSY_REPORT_MS = 20;
const IDLE_REPORT_MS = 250;
const REMEMBERED_DEAD = 100;

export class Roster {
  /** The nodes that take work. */
  readonly view = new ClusterView();
  readonly records = new Map<string, NodeRecord>();
  readonly #cluster: Cluster;
  readonly #changes = new Waiters();
  readonly #calleesSent = new Map<string, Set<number>>();
  readonly #dead: string[] = [];
  #announced: ResourceTotals | undefined;
  #reported = '';
  #hasNewWork = false;
  #timer: NodeJS.Timeout | undefined;
  #dueAtMs = Infinity;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** This one too. */
  living(): string[] {
    return [...this.records.values()].filter(({ alive }) => alive).map(({ id }) => id);
  }

  totals(): ResourceTotals {
    const totals: Record<string, number> = {};
    for (const id of this.view.nodes) {
      for (const [name, amount] of Object.entries(this.records.get(id)!.resources))
        totals[name] = (totals[name] ?? 0) + amount;
    }
    return totals as ResourceTotals;
  }

  add(id: string, { hostname, pid, resources }: Profile): void {
    const totals = resources as ResourceTotals;
    const local = id === this.#cluster.node.id;
    this.records.set(id, { id, alive: true, local, hostname, pid, resources: totals, available: totals });
    // Only part of a store can be reserved.
    this.view.add(id, { ...resources, objectStoreMemory: reservable(totals, totals) });
    this.#reported = '';
    this.#schedule(0);
    this.#membersChanged();
  }

  report(id: string, free: Resources): void {
    const record = this.records.get(id);
    if (!record?.alive) return;
    record.available = free as ResourceTotals;
    this.view.report(id, { ...free, objectStoreMemory: reservable(record.available, record.resources) });
    this.changed();
  }

  /** It takes no more work. */
  retire(id: string): void {
    this.view.remove(id);
    this.#membersChanged();
  }

  bury(id: string): void {
    this.#calleesSent.delete(id);
    this.retire(id);
    const record = this.records.get(id);
    if (!record) return;
    record.alive = false;
    if (this.#dead.push(id) > REMEMBERED_DEAD) this.records.delete(this.#dead.shift()!);
  }

  /** Others have counted work against this node, so they need a report even if nothing seems to have changed. */
  noteWork(): void {
    if (this.#hasNewWork) return;
    this.#hasNewWork = true;
    this.#schedule(BUSY_REPORT_MS);
  }

  /** A call has ended on a node. `leavesRoom` if none of its kind waits there to take its place. */
  credit(node: string, request: Amounts, leavesRoom: boolean): void {
    if (leavesRoom) this.view.debit(node, request, -1);
    if (node === this.#cluster.node.id) this.noteWork();
  }

  /** True once for each callee and node. */
  isNewTo(node: string, callee: number): boolean {
    const sent = this.#calleesSent.get(node) ?? this.#calleesSent.set(node, new Set()).get(node)!;
    return !sent.has(callee) && Boolean(sent.add(callee));
  }

  /** Resolves when something may have come free, and at least a few times a second. */
  nextChange(): Promise<void> {
    return this.#changes.next();
  }

  changed(): void {
    this.#changes.resolve();
    for (const dispatcher of this.#cluster.dispatchers) dispatcher.wake();
  }

  #membersChanged(): void {
    const { actors, node } = this.#cluster;
    this.changed();
    for (const actor of actors.values()) actor.wake();
    const totals = this.totals();
    if (isDeepStrictEqual(totals, this.#announced)) return;
    this.#announced = totals;
    for (const peer of node.peers.all.values()) void peer.ask('resize', totals);
  }

  #schedule(delayMs: number): void {
    if (nowMs() + delayMs >= this.#dueAtMs) return;
    this.#dueAtMs = nowMs() + delayMs;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#tick(), delayMs);
  }

  #tick(): void {
    const { dispatchers, flights, guests, jobs, node } = this.#cluster;
    const free = localNodeRecord(node).available;
    const text = JSON.stringify(free);
    if (text !== this.#reported || this.#hasNewWork) {
      for (const id of this.living()) this.#cluster.send(id, { type: 'load', free });
    }
    const isBusy = text !== this.#reported || guests.count + flights.size > 0;
    [this.#reported, this.#hasNewWork, this.#dueAtMs] = [text, false, Infinity];
    this.#schedule(isBusy ? BUSY_REPORT_MS : IDLE_REPORT_MS);
    for (const dispatcher of dispatchers) dispatcher.rebalance();
    jobs.sweep();
    this.changed();
  }
}

function reservable(amounts: ResourceTotals, totals: ResourceTotals): number {
  return (
    amounts.objectStoreMemory -
    totals.objectStoreMemory +
    Math.floor(totals.objectStoreMemory * RESERVABLE_STORE_SHARE)
  );
}
