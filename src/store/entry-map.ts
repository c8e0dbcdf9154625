// Finds this process's record of an entry by the entry's id.
//
// A `Map` would do, but with every call it would rehash, and each table that it discards goes on pointing to its
// values until a full collection. That keeps finished calls' results alive through young collections, which copy them.
import { indexOf, type Id } from './native.js';

const PAGE_BITS = 8;
const PAGE_SLOTS = 1 << PAGE_BITS;

const pageOf = (id: Id): number => indexOf(id) >>> PAGE_BITS;
const slotOf = (id: Id): number => indexOf(id) % PAGE_SLOTS;

interface Page<Item> {
  items: (Item | undefined)[];
  /** How many items had been added before each. */
  ranks: Float64Array;
}

export class EntryMap<Item extends { readonly id: Id }> {
  size = 0;
  /** By the entry's index. The store reuses indexes, so the pages are as few as its entries have been at once. */
  readonly #pages: (Page<Item> | undefined)[] = [];
  #added = 0;

  get(id: Id): Item | undefined {
    const item = this.#pages[pageOf(id)]?.items[slotOf(id)];
    return item?.id === id ? item : undefined;
  }

  /** Replaces any item with the same index. */
  add(item: Item): void {
    const { items, ranks } = (this.#pages[pageOf(item.id)] ??= {
      items: new Array<Item | undefined>(PAGE_SLOTS).fill(undefined),
      ranks: new Float64Array(PAGE_SLOTS),
    });
    const slot = slotOf(item.id);
    if (!items[slot]) this.size++;
    items[slot] = item;
    ranks[slot] = this.#added++;
  }

  /** Removes the item and returns it. */
  take(id: Id): Item | undefined {
    const item = this.get(id);
    if (!item) return undefined;
    this.#pages[pageOf(id)]!.items[slotOf(id)] = undefined;
    this.size--;
    return item;
  }

  /** In the order in which they were added. */
  items(): Item[] {
    const rankOf = ({ id }: Item): number => this.#pages[pageOf(id)]!.ranks[slotOf(id)];
    return this.#pages
      .flatMap((page) => page!.items.filter((item) => item !== undefined))
      .sort((a, b) => rankOf(a) - rankOf(b));
  }
}
