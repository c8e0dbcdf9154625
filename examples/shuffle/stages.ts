// The stages of the shuffle. A table is a typed array for each column, so that a stage reads it without a copy.
import { get, put, task, type ObjectRef } from 'mobula';

export interface Sales {
  customer: Uint32Array;
  cents: Uint32Array;
}

export const ROW_BYTES = 8;
export const CUSTOMERS = 100_000;

const emptySales = (rows: number): Sales => ({
  customer: new Uint32Array(rows),
  cents: new Uint32Array(rows),
});

function scramble(number: number): number {
  const mixed = Math.imul(number ^ (number >>> 16), 0x45d9f3b);
  return Math.imul(mixed ^ (mixed >>> 15), 0x2c1b3c6d) >>> 4;
}

/** Stands for reading one file of a data set. */
export function readSales(file: number, rows: number): Sales {
  const sales = emptySales(rows);
  for (let row = 0; row < rows; row++) {
    const number = scramble(file * rows + row);
    sales.customer[row] = number % CUSTOMERS;
    sales.cents[row] = scramble(number) % 10_000;
  }
  return sales;
}

export function addUp(totals: Float64Array, { customer, cents }: Sales): void {
  for (let row = 0; row < customer.length; row++) totals[customer[row]] += cents[row];
}

/** The map stage: splits a file by customer. The parts stay in the store, and only their refs go to the driver. */
export const split = task(async (file: number, rows: number, partCount: number) => {
  const { customer, cents } = readSales(file, rows);
  const rowsLeft = new Uint32Array(partCount);
  for (let row = 0; row < rows; row++) rowsLeft[customer[row] % partCount]++;
  const parts = Array.from(rowsLeft, emptySales);
  for (let row = 0; row < rows; row++) {
    const part = customer[row] % partCount;
    const place = --rowsLeft[part];
    parts[part].customer[place] = customer[row];
    parts[part].cents[place] = cents[row];
  }
  return Promise.all(parts.map((part) => put(part)));
});

/** The reduce stage. Refs inside an array stay refs, so the parts are read one at a time and need not fit together. */
export const total = task(async (parts: ObjectRef<Sales>[]) => {
  const totals = new Float64Array(CUSTOMERS);
  for (const part of parts) addUp(totals, await get(part));
  const customer = Uint32Array.from(totals.keys()).filter((id) => totals[id] > 0);
  return { customer, cents: Float64Array.from(customer, (id) => totals[id]) };
});
