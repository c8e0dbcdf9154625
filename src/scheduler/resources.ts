// Exact resource arithmetic: every quantity is held as an integer, so sums never drift.

import { formatSize } from '../common/sizes.js';
import type { Resources } from './types.js';

/** Integers by resource name: bytes for memory, ten-thousandths for all else. An absent name is zero. */
export type Amounts = ReadonlyMap<string, number>;

/** One whole CPU, GPU or custom resource. */
export const WHOLE = 10_000;

const isBytes = (name: string): boolean => name === 'memory' || name === 'objectStoreMemory';

export const amountOf = (amounts: Amounts, name: string): number => amounts.get(name) ?? 0;

/** Zeros are dropped, and what is positive stays positive however small it is. */
export function toAmounts(resources: Resources): Map<string, number> {
  const amounts = new Map<string, number>();
  for (const name of Object.keys(resources).sort()) {
    const value = resources[name];
    if (value > 0)
      amounts.set(name, isBytes(name) ? Math.ceil(value) : Math.max(1, Math.round(value * WHOLE)));
  }
  return amounts;
}

export function toResources(amounts: Amounts): Resources {
  return Object.fromEntries(
    [...amounts].map(([name, amount]) => [name, isBytes(name) ? amount : amount / WHOLE]),
  );
}

/** Adds in place; a `sign` of -1 subtracts. */
export function addAmounts(target: Map<string, number>, amounts: Amounts, sign: 1 | -1 = 1): void {
  for (const [name, amount] of amounts) target.set(name, amountOf(target, name) + sign * amount);
}

/** The names of which more is asked than offered; empty when the request fits. */
export function lacking(asked: Amounts, offered: Amounts): string[] {
  return [...asked.keys()].filter((name) => amountOf(asked, name) > amountOf(offered, name));
}

/** "100 MB" or "0.5". */
export function formatQuantity(name: string, amount: number): string {
  return isBytes(name) ? formatSize(amount) : String(amount / WHOLE);
}

/** "100 MB of memory", "2 CPUs" or '1 of "licence"'. */
export function formatAmount(name: string, amount: number): string {
  const quantity = formatQuantity(name, amount);
  if (name === 'cpus' || name === 'gpus') {
    return `${quantity} ${name === 'cpus' ? 'CPU' : 'GPU'}${amount === WHOLE ? '' : 's'}`;
  }
  return `${quantity} of ${isBytes(name) ? name : JSON.stringify(name)}`;
}

export function formatAmounts(amounts: Amounts): string {
  return [...amounts].map(([name, amount]) => formatAmount(name, amount)).join(', ') || 'no resources';
}

/** Says that `owner` ("this node") has too little of `names` in all, and what to do about it. */
export function formatInsufficient(
  names: readonly string[],
  asked: Amounts,
  total: Amounts,
  owner: string,
  remedy: string,
): string {
  const list = (amounts: Amounts, other: Amounts): string =>
    names
      .map((name) => {
        const [amount, otherAmount] = [amountOf(amounts, name), amountOf(other, name)];
        const looksEqual =
          amount !== otherAmount && formatQuantity(name, amount) === formatQuantity(name, otherAmount);
        return formatAmount(name, amount) + (looksEqual ? ` (${amount} bytes)` : '');
      })
      .join(' and ');
  const unpackable = names.includes('gpus') && amountOf(asked, 'gpus') <= amountOf(total, 'gpus');
  return (
    `Insufficient cluster resources: asked for ${list(asked, total)}, but ${owner} has ${list(total, asked)} in total` +
    `${unpackable ? ' (a fraction of a GPU cannot span devices)' : ''}. ${remedy}`
  );
}

/** The remedy when a whole node has too little of `names`. */
export function nodeRemedy(names: readonly string[]): string {
  const options = names.map((name) =>
    isBytes(name) || name === 'cpus' || name === 'gpus' ? name : `resources.${name}`,
  );
  const note = names.includes('objectStoreMemory') ? 'Only 70% of the object store can be reserved. ' : '';
  return `${note}Ask for less, or raise ${options.join(' and ')} in init().`;
}
