// Numbers the objects of one value in the order met, so that cycles and shared objects survive.

import { MAX_OBJECTS } from './format.js';
import { tooLarge } from './refusal.js';

/** So many objects are found faster by a scan than by hashing. */
const SCANNED_OBJECTS = 32;

export class Identities {
  private count = 0;
  private readonly first = new Array<object | undefined>(SCANNED_OBJECTS).fill(undefined);
  /** Adding to a set asks and records in one probe, where a map takes two. */
  private all: Set<object> | undefined;
  /** Most values repeat nothing, so numbers are worked out from the set's order only on demand. */
  private numbering: { numbers: Map<object, number>; rest: Iterator<object> } | undefined;

  /** The object's number if it was met before. Otherwise -1, and it takes the next number. */
  meet(object: object): number {
    const count = this.count;
    if (count < SCANNED_OBJECTS) {
      const first = this.first;
      for (let i = 0; i < count; i++) if (first[i] === object) return i;
      first[count] = object;
    } else {
      const all = (this.all ??= new Set(this.first as object[]));
      if (all.add(object).size === count) return this.numberOf(object, all);
      if (count === MAX_OBJECTS) throw tooLarge('16 million objects');
    }
    this.count = count + 1;
    return -1;
  }

  private numberOf(object: object, all: Set<object>): number {
    const { numbers, rest } = (this.numbering ??= { numbers: new Map(), rest: all.values() });
    const known = numbers.get(object);
    if (known !== undefined) return known;
    for (;;) {
      const next: object = rest.next().value;
      numbers.set(next, numbers.size);
      if (next === object) return numbers.size - 1;
    }
  }

  clear(): void {
    for (let i = Math.min(this.count, SCANNED_OBJECTS); i-- > 0;) this.first[i] = undefined;
    this.count = 0;
    this.all = this.numbering = undefined;
  }
}
