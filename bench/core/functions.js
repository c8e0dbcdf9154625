// The work itself, which mobula's tasks and Piscina's threads run alike.

export const noop = () => {};
export const echo = (value) => value;
export const increment = (x) => x + 1;
export const makeArray = (bytes) => new Float64Array(bytes / 8).fill(1);

export function touchPages(data) {
  let sum = 0;
  for (let index = 0; index < data.length; index += 512) sum += data[index];
  return sum;
}

/** A fixed amount of arithmetic: unlike a wait for the clock, it takes longer when the core is shared. */
export function compute(steps) {
  let x = 1;
  for (let step = 0; step < steps; step++) x = (Math.imul(x, 1103515245) + 12345) | 0;
  return x;
}
