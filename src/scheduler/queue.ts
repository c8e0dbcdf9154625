// Who waits: claimants sorted into lines, and lines into trees, so that a plan looks at a few however many there are.

import { type Entry, LineTree } from './line-tree.js';
import { type Claimant, compareRank, headOf, type Line, type Site, turnOf } from './model.js';
import type { Pool } from './pool.js';

/**
 * The lines of one kind and depth that ask the same sites for the same resources, in whatever amounts. Limits on
 * processes go by kind and depth, so those whom a limit holds back never hide those whom it does not.
 */
interface Aisle {
  readonly sites: readonly Site[];
  readonly byRank: LineTree;
  readonly byAge: LineTree;
}

function lineKey(claimant: Claimant): string {
  if (claimant.kind === 'tasks') return String(claimant.id);
  const { kind, priority, depth, hasConsumers, request } = claimant;
  const where = claimant.kind === 'group' ? request.gpuParts : [claimant.workerKey, claimant.placement];
  return JSON.stringify([kind, priority, depth, hasConsumers, [...request.amounts], where]);
}

/** Adds the first `count` lines that fit one of the pools. Those that have a lease already come on top. */
function collect(found: Set<Line>, tree: LineTree, pools: readonly Pool[], count: number): void {
  tree.search(
    (least) => pools.some((pool) => pool.covers(least)),
    ({ line, request }) => {
      if (!pools.some((pool) => pool.fits(request))) return true;
      found.add(line);
      return headOf(line).leases > 0 || --count > 0;
    },
  );
}

export class Queue {
  readonly lines = new Map<string, Line>();
  readonly aisles = new Map<string, Aisle>();
  readonly #entries = new Map<Line, Entry>();
  /** Lines whose entry is out of date. */
  readonly #moved = new Set<Line>();
  #shortlist = new Set<Line>();
  #turns = 0;

  /** A number later than all before it. */
  nextTurn(): number {
    return ++this.#turns;
  }

  join(claimant: Claimant, sites: readonly Site[]): void {
    const key = lineKey(claimant);
    let line = this.lines.get(key);
    if (!line) {
      const { kind, depth, request } = claimant;
      const aisleKey = JSON.stringify([
        kind,
        depth,
        sites.map(({ name }) => name),
        [...request.amounts.keys()],
      ]);
      this.lines.set(key, (line = { key, aisleKey, members: new Set(), sites, turn: 0 }));
      this.#moved.add(line);
    }
    line.members.add(claimant);
    claimant.line = line;
  }

  leave(claimant: Claimant): void {
    const { line } = claimant;
    if (line) this.#moved.add(line);
    if (line?.members.delete(claimant) && line.members.size === 0) this.lines.delete(line.key);
    claimant.line = claimant.sinceMs = claimant.reachableSinceMs = undefined;
    if (claimant.kind !== 'group') claimant.patientSinceMs = undefined;
  }

  /** Its wait begins anew, behind its equals. */
  sendToBack(claimant: Claimant, nowMs: number | undefined): void {
    claimant.turn = this.nextTurn();
    claimant.sinceMs = nowMs;
    claimant.reachableSinceMs = undefined;
    if (claimant.line) this.#moved.add(claimant.line);
  }

  setHasConsumers(claimant: Claimant, hasConsumers: boolean): void {
    if (claimant.hasConsumers === hasConsumers) return;
    // An actor shares its line with others of its rank.
    if (claimant.kind === 'actor') this.leave(claimant);
    if (claimant.line) this.#moved.add(claimant.line);
    claimant.hasConsumers = hasConsumers;
  }

  noteServed(line: Line): void {
    line.turn = this.nextTurn();
    this.#moved.add(line);
  }

  /**
   * The lines worth a look. Of each aisle: the first `count` that fit now, and the first and the oldest `count` that
   * would fit if task leases were recalled. Nothing can be done for one that actors or groups keep out.
   */
  shortlist(count: number): ReadonlySet<Line> {
    for (const line of this.#moved) this.#refile(line);
    this.#moved.clear();
    const found = new Set<Line>();
    for (const { sites, byRank, byAge } of this.aisles.values()) {
      const cleared = sites.map((site) => site.without(site.taskLeases));
      collect(found, byRank, sites, count);
      collect(found, byRank, cleared, count);
      collect(found, byAge, cleared, count);
    }
    for (const line of this.#shortlist) {
      if (!found.has(line) && line.members.size > 0) headOf(line).reachableSinceMs = undefined;
    }
    return (this.#shortlist = found);
  }

  #refile(line: Line): void {
    const aisle = this.aisles.get(line.aisleKey) ?? {
      sites: line.sites,
      byRank: new LineTree((a, b) => compareRank(a, b) || a.turn - b.turn),
      byAge: new LineTree((a, b) => b.priority - a.priority || a.turn - b.turn),
    };
    const trees = [aisle.byRank, aisle.byAge];
    const old = this.#entries.get(line);
    if (old) for (const tree of trees) tree.delete(old);
    this.#entries.delete(line);
    if (line.members.size > 0) {
      const head = headOf(line);
      const { priority, depth, hasConsumers, request } = head;
      const entry = { line, request, priority, depth, hasConsumers, turn: turnOf(line, head) };
      for (const tree of trees) tree.add(entry);
      this.#entries.set(line, entry);
    }
    if (aisle.byRank.isEmpty) this.aisles.delete(line.aisleKey);
    else this.aisles.set(line.aisleKey, aisle);
  }
}
