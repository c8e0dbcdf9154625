// Waiting lines in order, searchable for the first that fit: a treap whose nodes know the least request below them.

import type { Line, Rank } from './model.js';
import type { Request } from './pool.js';
import { amountOf, type Amounts } from './resources.js';

/** A line as it stood when it was filed, since a key must not change inside a tree. */
export interface Entry extends Rank {
  readonly line: Line;
  readonly request: Request;
  /** No two entries have the same. */
  readonly turn: number;
}

interface Node {
  readonly entry: Entry;
  readonly weight: number;
  /** For each resource, the least that any entry of this subtree asks. */
  readonly least: Map<string, number>;
  left?: Node;
  right?: Node;
}

/** Stands in for a random number, which pure code cannot have. */
function scramble(turn: number): number {
  const mixed = Math.imul(turn ^ (turn >>> 16), 0x85ebca6b);
  const again = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return again ^ (again >>> 16);
}

function link(node: Node, left: Node | undefined, right: Node | undefined): Node {
  node.left = left;
  node.right = right;
  for (const [name, amount] of node.entry.request.amounts) {
    const leftLeast = left ? amountOf(left.least, name) : amount;
    node.least.set(name, Math.min(amount, leftLeast, right ? amountOf(right.least, name) : amount));
  }
  return node;
}

function merge(first: Node | undefined, second: Node | undefined): Node | undefined {
  if (!first || !second) return first ?? second;
  return first.weight > second.weight
    ? link(first, first.left, merge(first.right, second))
    : link(second, merge(first, second.left), second.right);
}

/** All its entries must ask for the same resources, in whatever amounts. */
export class LineTree {
  readonly #compare: (a: Entry, b: Entry) => number;
  #root?: Node;

  constructor(compare: (a: Entry, b: Entry) => number) {
    this.#compare = compare;
  }

  get isEmpty(): boolean {
    return !this.#root;
  }

  add(entry: Entry): void {
    const [before, after] = this.#around(this.#root, entry);
    const node = { entry, weight: scramble(entry.turn), least: new Map(entry.request.amounts) };
    this.#root = merge(merge(before, link(node, undefined, undefined)), after);
  }

  delete(entry: Entry): void {
    this.#root = merge(...this.#around(this.#root, entry));
  }

  /** Visits entries in order until `visit` returns false, passing over subtrees for which there is no room. */
  search(hasRoom: (least: Amounts) => boolean, visit: (entry: Entry) => boolean): void {
    const walk = (node: Node | undefined): boolean =>
      !node || !hasRoom(node.least) || (walk(node.left) && visit(node.entry) && walk(node.right));
    walk(this.#root);
  }

  /** Splits a subtree into what comes before the entry and what comes after it. */
  #around(node: Node | undefined, entry: Entry): [Node | undefined, Node | undefined] {
    if (!node || node.entry === entry) return [node?.left, node?.right];
    if (this.#compare(entry, node.entry) < 0) {
      const [before, after] = this.#around(node.left, entry);
      return [before, link(node, after, node.right)];
    }
    const [before, after] = this.#around(node.right, entry);
    return [link(node, node.left, before), after];
  }
}
