// What each node of a cluster has and has free, and which of them should take a request. Pure.
// Each resource is one column of numbers, so that a choice among a thousand nodes is one pass over a few arrays.
import {
  amountOf,
  formatInsufficient,
  formatAmounts,
  lacking,
  toAmounts,
  type Amounts,
} from './resources.js';
import type { Resources } from './types.js';

/** `free` is what a node last said, less what has been sent to it since. */
export type Measure = 'free' | 'total';

export interface Preference {
  measure?: Measure;
  /** Take the nodes in turn, instead of the one with the most CPUs free. */
  spread?: boolean;
  /** Nodes to try first, best first: those that hold the arguments. */
  favourites?: readonly string[];
  accepts?(node: string): boolean;
}

type Column = Record<Measure, number[]>;

const REMEDY = 'Ask for less, or start a node that has enough with `mobula node`.';

export class ClusterView {
  readonly #ids: string[] = [];
  readonly #rows = new Map<string, number>();
  readonly #columns = new Map<string, Column>();
  #turn = 0;

  get nodes(): readonly string[] {
    return this.#ids;
  }

  has(node: string): boolean {
    return this.#rows.has(node);
  }

  /** Nothing of it is free until `report` says so. */
  add(node: string, total: Resources): void {
    if (this.has(node)) return;
    this.#rows.set(node, this.#ids.push(node) - 1);
    for (const column of this.#columns.values()) {
      column.total.push(0);
      column.free.push(0);
    }
    for (const [name, amount] of toAmounts(total)) this.#column(name).total[this.#ids.length - 1] = amount;
  }

  remove(node: string): void {
    const row = this.#rows.get(node);
    if (row === undefined) return;
    const lists = [this.#ids, ...[...this.#columns.values()].flatMap(({ free, total }) => [free, total])];
    for (const list of lists) {
      list[row] = list.at(-1)!;
      list.pop();
    }
    this.#rows.delete(node);
    if (row < this.#ids.length) this.#rows.set(this.#ids[row], row);
  }

  report(node: string, free: Resources): void {
    const row = this.#rows.get(node);
    if (row === undefined) return;
    const amounts = toAmounts(free);
    for (const [name, column] of this.#columns) column.free[row] = amountOf(amounts, name);
  }

  /** Counts a request against a node until its next report; a `sign` of -1 gives it back. */
  debit(node: string, request: Amounts, sign: 1 | -1 = 1): void {
    const row = this.#rows.get(node);
    if (row === undefined) return;
    for (const [name, amount] of request) {
      const { free, total } = this.#column(name);
      free[row] = Math.min(total[row], free[row] - sign * amount);
    }
  }

  amounts(node: string, measure: Measure): Map<string, number> {
    const row = this.#rows.get(node) ?? -1;
    return new Map([...this.#columns].map(([name, column]) => [name, column[measure][row] ?? 0]));
  }

  fits(node: string, request: Amounts, measure: Measure): boolean {
    const row = this.#rows.get(node);
    return row !== undefined && this.test(request, measure)(row);
  }

  /** Whether the node at a position of `nodes` suits the request. */
  test(request: Amounts, measure: Measure): (row: number) => boolean {
    const needs = [...request.values()];
    const offers = [...request.keys()].map((name) => this.#column(name)[measure]);
    // A node without CPUs is a driver's, and is left alone unless it has something else that is asked for.
    if ([...request.keys()].every((name) => name === 'memory' || name === 'objectStoreMemory')) {
      needs.push(1);
      offers.push(this.#column('cpus').total);
    }
    return (row) => {
      for (let i = 0; i < needs.length; i++) if (offers[i][row] < needs[i]) return false;
      return true;
    };
  }

  choose(request: Amounts, preference: Preference = {}): string | undefined {
    const { measure = 'free', spread = false, favourites = [], accepts } = preference;
    const test = this.test(request, measure);
    const suits = (row: number): boolean => test(row) && (!accepts || accepts(this.#ids[row]));
    const favourite = favourites.find((node) => this.has(node) && suits(this.#rows.get(node)!));
    if (favourite !== undefined) return favourite;

    const freeCpus = this.#column('cpus').free;
    const gpus = request.has('gpus') ? undefined : this.#columns.get('gpus')?.total;
    const count = this.#ids.length;
    let best = -1;
    let bestScore = -Infinity;
    for (let step = 0, row = this.#turn % count; step < count; step++, row = row + 1 < count ? row + 1 : 0) {
      // What needs no GPU keeps off the nodes that have one for as long as it can.
      const score = spread ? 0 : freeCpus[row] - (gpus?.[row] ? 2 ** 40 : 0);
      if (score <= bestScore || !suits(row)) continue;
      best = row;
      bestScore = score;
      if (spread) break;
    }
    if (best < 0) return undefined;
    this.#turn = best + 1;
    return this.#ids[best];
  }

  /** Why no node could ever hold this request; otherwise undefined. */
  infeasible(request: Amounts): string | undefined {
    const test = this.test(request, 'total');
    if (this.#ids.some((_, row) => test(row))) return undefined;
    const most = new Map([...this.#columns].map(([name, { total }]) => [name, Math.max(0, ...total)]));
    const names = lacking(request, most);
    if (names.length > 0) return formatInsufficient(names, request, most, 'the largest node', REMEDY);
    const problem = amountOf(most, 'cpus') > 0 ? 'no one node has all of that' : 'no node offers a CPU';
    return `Insufficient cluster resources: asked for ${formatAmounts(request)}, but ${problem}. ${REMEDY}`;
  }

  #column(name: string): Column {
    let column = this.#columns.get(name);
    if (!column) {
      column = { free: this.#ids.map(() => 0), total: this.#ids.map(() => 0) };
      this.#columns.set(name, column);
    }
    return column;
  }
}
