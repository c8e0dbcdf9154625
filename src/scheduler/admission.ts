// One pass over those who wait, in order: each gets a lease, a reservation, or recalls on its behalf.

import type { Ledger } from './ledger.js';
import type { Claimant, DemandState, Draft, Group, Lease, Line, Site } from './model.js';
import { compareRank, turnOf, working } from './model.js';
import type { Queue } from './queue.js';
import { type Fence, holdsAny, isFencedOut, PATIENCE_MS, pressClaim, recallFor } from './recalls.js';
import type { Subject } from './types.js';
import { MAX_FAILED_STARTS, type Workers } from './workers.js';

/** Once in this time, one who has had nothing for as long goes before deeper calls and consumers. */
const OVERDUE_MS = 1000;
/** A pass looks this many lines further than the CPUs could serve. */
const LOOKAHEAD = 4;

/** What admission works on. */
export interface State {
  readonly ledger: Ledger;
  readonly workers: Workers;
  readonly queue: Queue;
  readonly groups: Map<number, Group>;
  /** Those whose place in the queue must be worked out again. */
  readonly changed: Set<Claimant>;
  pressure: boolean;
  lastOverdueMs: number;
  claimant(subject: Subject): Claimant | undefined;
}

/** A line's progress through one pass. */
interface Cursor {
  readonly line: Line;
  readonly rest: Iterator<Claimant, undefined>;
  claimant: Claimant;
  overdue: boolean;
  /** Leases at work and reservations: among equals, whoever has fewest has been waiting. */
  served: number;
}

const compareTurns = (a: Cursor, b: Cursor): number =>
  turnOf(a.line, a.claimant) - turnOf(b.line, b.claimant);

function compareCursors(a: Cursor, b: Cursor): number {
  return (
    b.claimant.priority - a.claimant.priority ||
    Number(b.overdue) - Number(a.overdue) ||
    compareRank(a.claimant, b.claimant) ||
    a.served - b.served ||
    compareTurns(a, b)
  );
}

const isAtWork = (lease: Lease): boolean => !lease.lending;

export class Admission {
  readonly #state: State;
  readonly #draft: Draft;
  readonly #fences: Fence[] = [];
  /** The greatest depth at which calls are both running and queueing. */
  #busyDepth = -1;

  constructor(state: State, draft: Draft) {
    this.#state = state;
    this.#draft = draft;
  }

  /** Returns whether another pass is due, because those it served may have hidden others. */
  run(): boolean {
    const { queue, ledger } = this.#state;
    const cursors = this.#cursors(queue.shortlist(ledger.cpuCount + LOOKAHEAD));
    for (const { claimant } of cursors) {
      if (claimant.kind !== 'tasks') continue;
      const { held, lending } = ledger.tier(claimant.depth);
      if (held > lending) this.#busyDepth = Math.max(this.#busyDepth, claimant.depth);
    }
    const hidesSome = cursors.length < queue.lines.size;
    this.#draft.contended = hidesSome;
    for (let index = 0; index < cursors.length;) {
      const cursor = cursors[index];
      if (!this.#serve(cursor) || !this.#advance(cursor)) {
        index++;
        continue;
      }
      // One lease at a time, so that equals share what there is.
      let place = index;
      for (; place + 1 < cursors.length && compareCursors(cursors[place + 1], cursor) < 0; place++) {
        cursors[place] = cursors[place + 1];
      }
      cursors[place] = cursor;
    }
    return hidesSome && cursors.some(({ line }) => line.members.size === 0);
  }

  #cursors(lines: Iterable<Line>): Cursor[] {
    const cursors: Cursor[] = [];
    let longest: Cursor | undefined;
    for (const line of lines) {
      const rest = line.members.values();
      const claimant = rest.next().value!;
      const cursor = { line, rest, claimant, overdue: false, served: working(claimant) };
      cursors.push(cursor);
      // One that actors or groups keep out would hold the honour for ever.
      const mayBeOverdue = claimant.leases === 0 && claimant.reachableSinceMs !== undefined;
      if (mayBeOverdue && (!longest || compareTurns(cursor, longest) < 0)) longest = cursor;
    }
    if (longest) {
      const sinceMs = Math.max(longest.claimant.sinceMs!, this.#state.lastOverdueMs);
      longest.overdue = this.#draft.reached(sinceMs + OVERDUE_MS);
    }
    return cursors.sort(compareCursors);
  }

  /** Moves on to the line's next wish, if it has one. */
  #advance(cursor: Cursor): boolean {
    const { claimant } = cursor;
    cursor.served++;
    cursor.overdue = false;
    if (claimant.kind === 'tasks') return claimant.waiting > claimant.reserved;
    const next = cursor.rest.next().value;
    if (next) cursor.claimant = next;
    return next !== undefined;
  }

  /** Returns whether the line may go on. */
  #serve(cursor: Cursor): boolean {
    const { claimant, line } = cursor;
    const crowd = claimant.kind === 'group' ? undefined : this.#crowdBefore(claimant);
    const site = crowd ? undefined : this.#siteFor(claimant, line.sites);
    if (!site) {
      this.#block(cursor, crowd);
      return false;
    }
    if (claimant.kind === 'group') {
      this.#openGroup(claimant);
      this.#noteServed(cursor);
      return true;
    }
    const extra = this.#isExtra(claimant, site);
    if (extra && !this.#hasBeenPatient(claimant, this.#busyDepth <= claimant.depth)) {
      this.#draft.contended = true;
      return false;
    }
    return this.#lease(cursor, claimant, site, extra);
  }

  /** The leases that keep a demand out by their number, whatever they hold. */
  #crowdBefore(demand: DemandState): Lease[] | undefined {
    const { ledger, pressure } = this.#state;
    if (pressure) {
      const atWork = [...ledger.taskLeases].filter(isAtWork);
      if (atWork.length > 0 || ledger.reservations.length > 0) return atWork;
    }
    if (!ledger.isCapped(demand) && !this.#isTierFull(demand)) return undefined;
    return [...ledger.tier(demand.depth).leases].filter(isAtWork);
  }

  /** Callers that each have a class of their own escape `#isExtra`, so their depth is limited as a whole. */
  #isTierFull({ kind, depth, lending }: DemandState): boolean {
    const tier = this.#state.ledger.tier(depth);
    if (kind === 'actor' || lending > 0 || tier.held < tier.limit) return false;
    const pauseMs = this.#busyDepth > depth ? OVERDUE_MS * tier.lending : this.#patienceMs(tier.lending);
    return tier.held > tier.limit || !this.#draft.reached(tier.limitRaisedAtMs + pauseMs);
  }

  /** The more workers wait already, the less likely it is that one more will help. */
  #patienceMs(lending: number): number {
    return PATIENCE_MS * Math.ceil(lending / this.#state.ledger.processCap);
  }

  #siteFor(claimant: Claimant, sites: readonly Site[]): Site | undefined {
    let borrowing: Site | undefined;
    for (const site of sites) {
      if (!site.fits(claimant.request) || isFencedOut(claimant, site, this.#fences)) continue;
      if (!site.wouldBorrow(claimant.request)) return site;
      borrowing ??= site;
    }
    return borrowing;
  }

  /** Whether one more lease would stand on what the demand's own workers lend: that is how processes multiply. */
  #isExtra(demand: DemandState, site: Site): boolean {
    const { ledger } = this.#state;
    if (demand.lending === 0) return false;
    return site.wouldBorrow(demand.request) || ledger.tier(demand.depth).held >= ledger.processCap;
  }

  /** Runs the clock of a demand whose workers lend, for as long as what they lend is `unused` by their callees. */
  #hasBeenPatient(demand: DemandState, unused: boolean): boolean {
    if (!unused) {
      if (demand.reserved === 0) demand.patientSinceMs = undefined;
      return false;
    }
    return this.#draft.reached(
      (demand.patientSinceMs ??= this.#draft.nowMs) + this.#patienceMs(demand.lending),
    );
  }

  #block({ claimant, line, overdue }: Cursor, crowd: Lease[] | undefined): void {
    const draft = this.#draft;
    draft.contended = true;
    if (crowd) return recallFor(draft, claimant, crowd, this.#mayTakeTurn(claimant, crowd));

    const shortages = line.sites.map((site) => {
      const missing = site.missing(claimant.request);
      return { site, missing, holders: [...site.taskLeases].filter((lease) => holdsAny(lease, missing)) };
    });
    const mayTakeTurn = this.#mayTakeTurn(
      claimant,
      shortages.flatMap(({ holders }) => holders),
    );
    let reachable = false;
    for (const { site, missing, holders } of shortages) {
      // Resources are set aside in one bundle only.
      if (mayTakeTurn && !reachable) {
        reachable =
          missing.length === 0 || pressClaim(draft, claimant, site, missing, holders, this.#fences, overdue);
      }
      recallFor(draft, claimant, holders, mayTakeTurn && (reachable || working(claimant) > 0));
    }
    if (!reachable) claimant.reachableSinceMs = undefined;
  }

  /** A demand whose workers lend claims no more, unless what they lend goes to others than their callees. */
  #mayTakeTurn(claimant: Claimant, holders: readonly Lease[]): boolean {
    if (claimant.kind === 'group' || claimant.lending === 0) return true;
    const isStranger = ({ demand }: Lease): boolean => demand !== claimant && demand.depth <= claimant.depth;
    return this.#hasBeenPatient(claimant, this.#busyDepth <= claimant.depth && holders.some(isStranger));
  }

  #lease(cursor: Cursor, demand: DemandState, site: Site, extra: boolean): boolean {
    const { ledger, workers, queue, groups } = this.#state;
    const draft = this.#draft;
    const [devices] = site.chooseDevices(demand.request);
    const gpuIds = [...devices.keys()];
    const worker = workers.acquire(draft, demand.workerKey, gpuIds, demand.kind === 'actor');
    if (worker === 'failed') {
      const message = `${MAX_FAILED_STARTS} worker processes in a row exited before they were ready.`;
      draft.instructions.push({ type: 'refuse', demand: demand.id, cause: 'startFailed', message });
      demand.waiting = 0;
      queue.leave(demand);
      return true;
    }
    if (typeof worker === 'string') {
      ledger.reserve({ demand, site, devices });
      return worker === 'starting';
    }
    const group = demand.placement && groups.get(demand.placement.group);
    ledger.open({ demand, site, devices, worker, group, grantedAtMs: draft.nowMs, extra, lending: false });
    draft.instructions.push({ type: 'grant', worker, demand: demand.id, gpuIds });
    demand.patientSinceMs = undefined;
    demand.waiting--;
    if (demand.waiting === 0) queue.leave(demand);
    else queue.sendToBack(demand, draft.nowMs);
    this.#noteServed(cursor);
    return true;
  }

  #openGroup(group: Group): void {
    const { ledger, queue, changed } = this.#state;
    ledger.openGroup(group);
    queue.leave(group);
    for (const demand of group.demands) changed.add(demand);
    this.#draft.instructions.push({ type: 'groupReady', group: group.id });
  }

  #noteServed({ line, overdue }: Cursor): void {
    this.#state.queue.noteServed(line);
    if (overdue) this.#state.lastOverdueMs = this.#draft.nowMs;
  }
}
