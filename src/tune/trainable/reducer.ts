// The meeting point of a data-parallel trial's workers, kept by rank 0: it combines their values round by round.
import { inspect } from 'node:util';
import { InvalidArgumentError, TuneError } from '../../common/errors.js';
import type { Reducible, Reduction } from './context.js';

type Vector = Exclude<Reducible, number>;

interface Round {
  values: Reducible[];
  arrivals: number;
  waiters: { resolve(outcome: Reducible): void; reject(error: unknown): void }[];
}

const add = (a: number, b: number): number => a + b;
const COMBINE = new Map(Object.entries({ sum: add, mean: add, min: Math.min, max: Math.max }));

export class Reducer {
  readonly #worldSize: number;
  readonly #rounds = new Map<number, Round>();
  /** No round from this one on can be completed, for this reason. */
  #end: { round: number; error: unknown } | undefined;

  constructor(worldSize: number) {
    this.#worldSize = worldSize;
  }

  contribute(rank: number, number: number, value: Reducible, reduction: Reduction): Promise<Reducible> {
    return new Promise((resolve, reject) => {
      if (this.#end && number >= this.#end.round) throw this.#end.error;
      const round = this.#rounds.get(number) ?? { values: [], arrivals: 0, waiters: [] };
      this.#rounds.set(number, round);
      round.values[rank] = value;
      round.waiters.push({ resolve, reject });
      if (++round.arrivals < this.#worldSize) return;

      this.#rounds.delete(number);
      try {
        const outcome = reduce(round.values, reduction);
        for (const waiter of round.waiters) waiter.resolve(outcome);
      } catch (error) {
        for (const waiter of round.waiters) waiter.reject(error);
      }
    });
  }

  /** The worker has returned, after taking part in this many rounds. */
  leave(rank: number, rounds: number): void {
    const problem = `allReduce() waits for rank ${rank}, which has returned after ${rounds} calls of it.`;
    this.endAt(rounds, new TuneError(`${problem} Every worker must call it equally often.`));
  }

  endAt(firstImpossible: number, error: unknown): void {
    if (firstImpossible < (this.#end?.round ?? Infinity)) this.#end = { round: firstImpossible, error };
    for (const [number, round] of this.#rounds) {
      if (number < firstImpossible) continue;
      this.#rounds.delete(number);
      for (const waiter of round.waiters) waiter.reject(error);
    }
  }
}

/** Always in the order of the ranks, so that rounding is the same in every run. */
function reduce(values: Reducible[], reduction: Reduction): Reducible {
  const combine = COMBINE.get(reduction);
  if (!combine) {
    throw new InvalidArgumentError(
      `allReduce() takes 'sum', 'mean', 'min' or 'max', not ${inspect(reduction)}.`,
    );
  }
  const [first, ...others] = values.map(vectorOf);
  const outcome = first.slice();
  for (const other of others) {
    if (other.length !== first.length) {
      throw new InvalidArgumentError(`allReduce() was given ${first.length} and ${other.length} numbers.`);
    }
    for (let i = 0; i < outcome.length; i++) outcome[i] = combine(outcome[i], other[i]);
  }
  if (reduction === 'mean') for (let i = 0; i < outcome.length; i++) outcome[i] /= values.length;
  return typeof values[0] === 'number' ? outcome[0] : outcome;
}

function vectorOf(value: Reducible): Vector {
  if (typeof value === 'number') return [value];
  if (value instanceof Float32Array || value instanceof Float64Array) return value;
  if (Array.isArray(value) && value.every((item) => typeof item === 'number')) return value;
  throw new InvalidArgumentError(
    `allReduce() takes a number, an array of numbers, a Float32Array or a Float64Array, not ${inspect(value, { depth: 0 })}.`,
  );
}
