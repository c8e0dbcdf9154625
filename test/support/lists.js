// Lists for tests to feed in and to expect.
export { times } from '../../bench/support/times.js';

/** Includes both ends. */
export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);
