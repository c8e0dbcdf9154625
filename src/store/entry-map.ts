// Finds this process's record of an entry by the entry's id.
//
// A `Map` would do, but with every call it would rehash, and each table that it discards goes on pointing to its
// values until a full collection. That keeps finished calls' results alive through young collections, which copy them.
import { indexOf, type Id } from './native.js';

const PAGE_BITS = 8;
const PAGE_SLOTS = 1 << PAGE_BITS;

export class EntryMap<Item extends { readonly id: Id }> {
  size = 0;
  /** By the entry's index. The store reuses indexes, so the pages are as few as its entries have been at once. */
  readonly #pages: ((Item | undefined)[] | undefined)[] = [];

  get(id: Id): Item | undefined {
    const index = indexOf(id);
    const item = this.#pages[index >>> PAGE_BITS]?.[index % PAGE_SLOTS];
    return item?.id === id ? item : undefined;
  }

  /** Replaces any item with the same index. */
  add(item: Item): void {
    const index = indexOf(item.id);
    const page = (this.#pages[index >>> PAGE_BITS] ??= new Array<Item | undefined>(PAGE_SLOTS).fill(
      undefined,
    ));
    if (!page[index % PAGE_SLOTS]) this.size++;
    page[index % PAGE_SLOTS] = item;
  }

  /** Removes the item and returns it. */
  take(id: Id): Item | undefined {
    const item = this.get(id);
    if (!item) return undefined;
    const index = indexOf(id);
    this.#pages[index >>> PAGE_BITS]![index % PAGE_SLOTS] = undefined;
    this.size--;
    return item;
  }

  items(): Item[] {
    return this.#pages.flatMap((page) => page!.filter((item) => item !== undefined));
  }
}
