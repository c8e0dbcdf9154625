// A space and its trials as rows of numbers, which is the form that the model-based searchers work on.
import type { Random } from '../random.js';
import type { NumericDomain, Point, SearchSpace } from '../space/index.js';
import type { SearchContext, SearchTrial } from './searcher.js';

/** Per axis: a position from 0 to 1, or an option's index, or NaN where the parameter's option is not chosen. */
export type Row = number[];

export interface Axis {
  readonly key: string;
  /** Undefined for a choice. */
  readonly domain: NumericDomain | undefined;
  /** 0 for a numeric axis. */
  readonly optionCount: number;
  /** The axis of the choice that it belongs to, or -1. */
  readonly parent: number;
  readonly parentOption: number;
}

const MAX_DRAWS_FOR_A_NEW_POINT = 2000;

/** Only a cache: a trial's point never changes, so each is encoded once. */
const cubes = new WeakMap<readonly SearchTrial[], Cube>();

export class Cube {
  readonly axes: readonly Axis[];
  /** The axes of the choices whose options have parameters of their own. */
  readonly forks: readonly number[];
  /** By trial number. */
  readonly rows: Row[] = [];
  readonly #trials: readonly SearchTrial[];
  /** The latest trial at each point. */
  readonly #tried = new Map<string, number>();

  static of({ space, trials }: SearchContext): Cube {
    const cube = cubes.get(trials) ?? new Cube(space, trials);
    cubes.set(trials, cube);
    for (let number = cube.rows.length; number < trials.length; number++) {
      const row = cube.#encode(trials[number].point);
      cube.rows.push(row);
      cube.#tried.set(identify(row), number);
    }
    return cube;
  }

  private constructor({ parameters }: SearchSpace, trials: readonly SearchTrial[]) {
    const indices = new Map(parameters.map(({ key }, index) => [key, index]));
    this.#trials = trials;
    this.axes = parameters.map((parameter) => ({
      key: parameter.key,
      domain: parameter.kind === 'numeric' ? parameter.domain : undefined,
      optionCount: parameter.kind === 'numeric' ? 0 : parameter.optionCount,
      parent: parameter.parent ? indices.get(parameter.parent.key)! : -1,
      parentOption: parameter.parent?.option ?? -1,
    }));
    this.forks = [...new Set(this.axes.map(({ parent }) => parent))].filter((axis) => axis >= 0);
  }

  /** Makes `row` a real point, in place: on its steps, and with just the parameters of its options. */
  settle(row: Row, random: Random): Row {
    for (let index = 0; index < row.length; index++) {
      const { domain, optionCount, parent, parentOption } = this.axes[index];
      if (parent >= 0 && row[parent] !== parentOption) {
        row[index] = NaN;
        continue;
      }
      if (Number.isNaN(row[index])) row[index] = domain ? random.float() : random.int(optionCount);
      if (domain) row[index] = domain.toUnit(domain.fromUnit(row[index]));
    }
    return row;
  }

  randomRow(random: Random): Row {
    return this.settle(
      this.axes.map(() => NaN),
      random,
    );
  }

  isTried(row: Row): boolean {
    return this.#tried.has(identify(row));
  }

  /**
   * The first candidate that is new, or else a random point that is. A small discrete space runs out of those:
   * then a point is repeated, if possible one that is not running now.
   */
  choose(candidates: readonly Row[], random: Random): Point {
    const attempts = candidates.length + Math.min(MAX_DRAWS_FOR_A_NEW_POINT, 20 * this.#tried.size);
    let repeat: Row | undefined;
    for (let attempt = 0; ; attempt++) {
      const row = candidates[attempt] ?? this.randomRow(random);
      const earlier = this.#tried.get(identify(row));
      if (earlier === undefined) return this.#decode(row);
      if (this.#trials[earlier].state !== 'running') repeat ??= row;
      if (attempt >= attempts) return this.#decode(repeat ?? row);
    }
  }

  #encode(point: Readonly<Point>): Row {
    return this.axes.map(({ key, domain }) => {
      const value = point[key] ?? NaN;
      return domain && !Number.isNaN(value) ? domain.toUnit(value) : value;
    });
  }

  #decode(row: Row): Point {
    const point: Point = {};
    this.axes.forEach(({ key, domain }, index) => {
      if (!Number.isNaN(row[index])) point[key] = domain ? domain.fromUnit(row[index]) : row[index];
    });
    return point;
  }
}

/** Coarse enough that a rounding error does not make a point new. */
function identify(row: Row): string {
  return row.map((position) => Math.round(position * 1e9)).join();
}

/** The numbers of the `count` scored trials with the lowest loss, best first, in one pass. */
export function bestTrials(trials: readonly SearchTrial[], count: number): number[] {
  const best: number[] = [];
  let cutoff = Infinity;
  for (let number = 0; number < trials.length; number++) {
    const { loss } = trials[number];
    if (!(loss < cutoff)) continue;
    let place = best.length;
    while (place > 0 && loss < trials[best[place - 1]].loss) place--;
    best.splice(place, 0, number);
    if (best.length > count) best.pop();
    if (best.length === count) cutoff = trials[best[count - 1]].loss;
  }
  return best;
}
