// Finds an array's named properties without paying for a list of all its indexes.

import { inspect } from './kinds.js';

/** Below this length, listing the keys costs less than `inspect` does. */
const INSPECTED_MIN_ITEMS = 128;
const NO_ITEMS = { maxArrayLength: 0, depth: 0, customInspect: false, showHidden: false, colors: false };

/** For an array with no holes. A false alarm costs only time. */
export function mayHaveNamedKeys(array: unknown[]): boolean {
  if (array.length < INSPECTED_MIN_ITEMS) return Object.keys(array).length !== array.length;
  // `inspect` is the one public way to V8's list of keys that skips indexes.
  return inspect(array, NO_ITEMS) !== `[ ... ${array.length} more items ]`;
}

/** The keys of an array other than its first `itemCount` indexes. */
export function keysAfter(array: unknown[], itemCount: number): string[] {
  const keys = Object.keys(array);
  if (keys[itemCount - 1] === String(itemCount - 1)) return keys.slice(itemCount);
  return keys.filter((key) => !(Number(key) < itemCount && String(Number(key) >>> 0) === key));
}
