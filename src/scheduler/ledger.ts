// Who holds what: the one place where leases, reservations and groups take and return resources.

import type { DemandState, Group, Lease, Reservation, Tier } from './model.js';
import { Site } from './model.js';
import { amountOf, toAmounts, WHOLE } from './resources.js';
import type { SchedulerOptions } from './types.js';

/** However few CPUs they ask for, this many task workers for each CPU, and at least 8, run calls of one depth. */
const PROCESSES_PER_CPU = 4;

export class Ledger {
  readonly node: Site;
  readonly cpuCount: number;
  readonly processCap: number;
  readonly #tierLimit: number;
  /** By worker. */
  readonly leases = new Map<number, Lease>();
  readonly taskLeases = new Set<Lease>();
  /** Those that hold their bundles, which a removed one does until its workers are gone. */
  readonly openGroups = new Set<Group>();
  readonly tiers = new Map<number, Tier>();
  /** Made afresh by each plan, so that one never outlives its backlog or is tied to one worker. */
  readonly reservations: Reservation[] = [];

  constructor({ total, gpuIds }: SchedulerOptions) {
    const amounts = toAmounts(total);
    const devices = new Map<string, number>();
    for (let left = amountOf(amounts, 'gpus'), index = 0; left > 0; left -= WHOLE, index++) {
      devices.set(gpuIds[index] ?? String(index), Math.min(left, WHOLE));
    }
    this.node = new Site('node', amounts, devices);
    this.cpuCount = Math.ceil(amountOf(amounts, 'cpus') / WHOLE);
    this.processCap = PROCESSES_PER_CPU * Math.max(2, this.cpuCount);
    this.#tierLimit = 2 * this.processCap;
  }

  tier(depth: number): Tier {
    let tier = this.tiers.get(depth);
    if (!tier) {
      tier = { leases: new Set(), held: 0, lending: 0, limit: this.#tierLimit, limitRaisedAtMs: -Infinity };
      this.tiers.set(depth, tier);
    }
    return tier;
  }

  /** Whether the demand's depth already has as many workers at work as it may. */
  isCapped(demand: DemandState): boolean {
    if (demand.kind === 'actor') return false;
    const tier = this.tier(demand.depth);
    return tier.held - tier.lending >= this.processCap;
  }

  /** How much of a resource placement groups have taken out of the site. */
  heldByGroups(site: Site, name: string): number {
    let sum = 0;
    if (site === this.node) for (const { request } of this.openGroups) sum += amountOf(request.amounts, name);
    return sum;
  }

  reserve(reservation: Reservation): void {
    this.#take(reservation);
    reservation.demand.reserved++;
    this.reservations.push(reservation);
  }

  dropReservations(): void {
    for (let reservation; (reservation = this.reservations.pop());) {
      this.#give(reservation);
      reservation.demand.reserved--;
    }
  }

  open(lease: Lease): void {
    this.#take(lease);
    lease.demand.leases++;
    if (lease.group) lease.group.leases++;
    this.leases.set(lease.worker, lease);
    for (const index of this.#indexesOf(lease)) index.add(lease);
    const tier = this.tier(lease.demand.depth);
    if (tier.leases.size <= tier.limit) return;
    tier.limit = tier.leases.size;
    tier.limitRaisedAtMs = lease.grantedAtMs;
  }

  close(lease: Lease): void {
    const { site, group } = lease;
    this.#lend(lease, false);
    this.#give(lease);
    lease.demand.leases--;
    this.leases.delete(lease.worker);
    for (const index of this.#indexesOf(lease)) index.delete(lease);
    const tier = this.tier(lease.demand.depth);
    if (tier.leases.size < this.#tierLimit) tier.limit = this.#tierLimit;
    this.#noteRelief(site);
    if (group && --group.leases === 0 && group.removed) this.closeGroup(group);
  }

  setLending(lease: Lease, lending: boolean): void {
    const { site, demand } = lease;
    if (!lending && lease.lending) site.reclaimerDepth = Math.min(site.reclaimerDepth, demand.depth);
    this.#lend(lease, lending);
    this.#noteRelief(site);
  }

  openGroup(group: Group): void {
    this.openGroups.add(group);
    const devices = this.node.chooseDevices(group.request);
    group.bundles = group.parts.map(
      (part, index) => new Site(`${group.id}/${index}`, part.amounts, devices[index]),
    );
    for (const bundle of group.bundles) this.node.take(bundle.total, bundle.devices);
  }

  closeGroup(group: Group): void {
    this.openGroups.delete(group);
    for (const bundle of group.bundles ?? []) this.node.give(bundle.total, bundle.devices);
    this.#noteRelief(this.node);
  }

  #indexesOf({ demand, site }: Lease): Set<Lease>[] {
    if (demand.kind === 'actor') return [site.actorLeases];
    return [site.taskLeases, this.taskLeases, this.tier(demand.depth).leases];
  }

  #take({ demand, site, devices }: Reservation): void {
    site.take(demand.request.amounts, devices);
    if (demand.kind === 'tasks') this.tier(demand.depth).held++;
  }

  #give({ demand, site, devices }: Reservation): void {
    site.give(demand.request.amounts, devices);
    if (demand.kind === 'tasks') this.tier(demand.depth).held--;
  }

  #lend(lease: Lease, lending: boolean): void {
    const { demand, site } = lease;
    const change = Number(lending) - Number(lease.lending);
    lease.lending = lending;
    demand.lending += change;
    site.lentCpus += change * demand.request.cpus;
    if (demand.kind === 'tasks') this.tier(demand.depth).lending += change;
  }

  #noteRelief(site: Site): void {
    if (site.usable('cpus') < 0) return;
    site.overdrawnSinceMs = undefined;
    site.reclaimerDepth = Infinity;
  }
}
