// The scheduler's records: who wants resources, who holds them, and the plan that is being made.

import { type Devices, Pool, type Request } from './pool.js';
import type { Amounts } from './resources.js';
import type { Demand, Instruction } from './types.js';

/** A pool, with the leases that draw on it. */
export class Site extends Pool {
  readonly name: string;
  readonly taskLeases = new Set<Lease>();
  /** Kept apart, so that a plan never walks over idle actors. */
  readonly actorLeases = new Set<Lease>();
  /** Since when more CPUs are at work than exist. */
  overdrawnSinceMs?: number;
  /** The least depth of the lenders that took their CPUs back and so caused that. */
  reclaimerDepth = Infinity;

  constructor(name: string, total: Amounts, devices: Devices) {
    super(total, devices);
    this.name = name;
  }

  /** The books as they would stand if these leases ended. */
  without(leases: Iterable<Lease>): Pool {
    const pool = new Pool(this.free, this.freeDevices);
    pool.lentCpus = this.lentCpus;
    for (const { demand, devices, lending } of leases) {
      pool.give(demand.request.amounts, devices);
      if (lending) pool.lentCpus -= demand.request.cpus;
    }
    return pool;
  }
}

/** The task leases of one depth. Processes are capped by depth, so that callers cannot shut out their callees. */
export interface Tier {
  readonly leases: Set<Lease>;
  /** Leases and reservations. */
  held: number;
  lending: number;
  /** How many leases it may have, lending or not. This yields slowly, since they may be waiting for one more. */
  limit: number;
  limitRaisedAtMs: number;
}

export interface Rank {
  readonly priority: number;
  readonly depth: number;
  hasConsumers: boolean;
}

interface Waiter extends Rank {
  readonly id: number;
  readonly request: Request;
  line?: Line;
  /** When it began to wait, or last got or gave up a lease; `turn` orders those moments. */
  sinceMs?: number;
  turn: number;
  /** Since when only task leases, which do end, have stood in its way. */
  reachableSinceMs?: number;
}

export interface DemandState extends Waiter {
  readonly kind: Demand['kind'];
  readonly workerKey: string;
  readonly placement: Demand['placement'];
  waiting: number;
  leases: number;
  lending: number;
  /** Leases that the last plan set up for workers that have yet to start. */
  reserved: number;
  /** Since when it could have had one more lease, but for its own workers' lending. */
  patientSinceMs?: number;
}

export interface Group extends Waiter {
  readonly kind: 'group';
  readonly parts: readonly Request[];
  /** Present once it is ready. */
  bundles?: Site[];
  /** The demands placed in it that have had a backlog. */
  readonly demands: Set<DemandState>;
  leases: number;
  removed: boolean;
}

export type Claimant = DemandState | Group;

/** Claimants so alike that if the first must wait, all must. A task demand has a line to itself. */
export interface Line {
  readonly key: string;
  readonly aisleKey: string;
  readonly members: Set<Claimant>;
  /** Where its members may run. */
  readonly sites: readonly Site[];
  /** When it was last served. */
  turn: number;
}

export const headOf = (line: Line): Claimant => line.members.values().next().value!;

export const turnOf = (line: Line, member: Claimant): number => Math.max(line.turn, member.turn);

export interface Reservation {
  readonly demand: DemandState;
  readonly site: Site;
  readonly devices: Devices;
}

export interface Lease extends Reservation {
  readonly worker: number;
  readonly group?: Group;
  readonly grantedAtMs: number;
  /** Granted on top of its demand's own lending workers, so it lasts one call. */
  readonly extra: boolean;
  lending: boolean;
  recalled?: 'idle' | 'next' | 'evicted';
}

/** The leases and reservations of a claimant that are not lending. */
export function working(claimant: Claimant): number {
  return claimant.kind === 'group' ? 0 : claimant.leases + claimant.reserved - claimant.lending;
}

/** Negative when `a` comes first by what it is, whoever has waited longer. */
export function compareRank(a: Rank, b: Rank): number {
  return b.priority - a.priority || b.depth - a.depth || Number(b.hasConsumers) - Number(a.hasConsumers);
}

/** A plan in the making. */
export class Draft {
  readonly nowMs: number;
  readonly instructions: Instruction[] = [];
  contended = false;
  wakeAtMs?: number;

  constructor(nowMs: number) {
    this.nowMs = nowMs;
  }

  /** Whether the time has come; if not, asks for a plan when it has. Every timed rule goes through here. */
  reached(timeMs: number): boolean {
    if (timeMs <= this.nowMs) return true;
    this.wakeAtMs = Math.min(this.wakeAtMs ?? Infinity, timeMs);
    return false;
  }

  /** A recall is given once, and only ever tightened. */
  recall(lease: Lease, when: 'idle' | 'next'): void {
    if (lease.recalled !== undefined && (lease.recalled !== 'idle' || when === 'idle')) return;
    lease.recalled = when;
    this.instructions.push({ type: 'recall', worker: lease.worker, when });
  }
}
