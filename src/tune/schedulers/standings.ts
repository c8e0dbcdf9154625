// How the built-in schedulers rank trials and their scores.
import { SortedList } from './sorted-list.js';

/** A trial's score. Of two that are equal, the one that arrived first is the better. */
export interface Standing {
  trialId: string;
  score: number;
  arrival: number;
}

export function bestFirst(a: Standing, b: Standing): number {
  return a.score === b.score ? a.arrival - b.arrival : b.score - a.score;
}

/** Scores whose quantiles are asked for as they arrive. */
export class Scores extends SortedList<number> {
  constructor() {
    super((a, b) => a - b);
  }

  /** Interpolated, as numpy does it. There must be at least one score. */
  quantile(fraction: number): number {
    const position = fraction * (this.length - 1);
    const below = this.at(Math.floor(position));
    return below + (this.at(Math.ceil(position)) - below) * (position % 1);
  }
}
