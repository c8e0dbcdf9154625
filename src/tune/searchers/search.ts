// One experiment's search: runs a searcher over a space, and is all that the controller needs of either.
import { createHash } from 'node:crypto';
import { inspect } from 'node:util';
import { InvalidArgumentError } from '../../common/errors.js';
import { Random } from '../random.js';
import { isPlainObject, type Point, type Sample, SearchSpace } from '../space/index.js';
import { randomSearch } from './random-search.js';
import type { Searcher, SearchTrial } from './searcher.js';

export interface SearchOptions {
  space: unknown;
  seed: number;
  /** May be Infinity. */
  numSamples: number;
  searcher?: Searcher;
  mode?: 'min' | 'max';
}

/** Plain JSON data without refs. Store it with the trial: it is all that the search needs saved. */
export interface TrialSample extends Sample {
  /** Counts the search's own trials from 0. */
  number: number;
}

export class Search {
  /** How many trials it makes in all. */
  readonly total: number;
  /** Whether it learns from scores. If so it needs a metric, and is best asked only when a trial can start. */
  readonly adaptive: boolean;
  readonly #space: SearchSpace;
  readonly #searcher: Searcher;
  readonly #seed: number;
  readonly #sign: number;
  readonly #firstSamples: Sample[];
  readonly #trials: SearchTrial[] = [];

  constructor({ space, seed, numSamples, searcher = randomSearch(), mode }: SearchOptions) {
    this.#space = new SearchSpace(space);
    this.#searcher = searcher;
    this.#seed = seed;
    this.#sign = mode === 'max' ? -1 : 1;
    this.adaptive = !searcher.blind;
    this.#firstSamples = (searcher.points ?? []).map((point, index) =>
      this.#space.locate(point, `${this.#name}: points[${index}]`),
    );

    const { gridSize, parameters } = this.#space;
    if (this.adaptive && gridSize > 1) {
      const key = parameters.findLast(({ kind }) => kind === 'grid')?.key;
      throw new InvalidArgumentError(
        `${this.#name} does not expand grids, and "${key}" is one. Use choice() there, or randomSearch().`,
      );
    }
    // Points count as samples, except that they never push out part of a grid.
    const pointCount = this.#firstSamples.length;
    this.total = gridSize > 1 ? pointCount + numSamples * gridSize : Math.max(pointCount, numSamples);
  }

  /** How many trials are still to be made. */
  get remaining(): number {
    return Math.max(0, this.total - this.#trials.length);
  }

  /** Save it, and refuse to resume under another: saved samples would then give other configs. */
  get spaceSignature(): string {
    return createHash('sha256').update(JSON.stringify(this.#space.describe())).digest('base64url');
  }

  /** The next trial. If the searcher or a `sampleFrom` throws, nothing has changed. */
  next(): { config: Record<string, unknown>; sample: TrialSample } {
    const number = this.#trials.length;
    const { config, sample } = this.#add(number, this.#firstSamples[number] ?? this.#suggest(number));
    return { config, sample: { number, ...sample } };
  }

  /** On resume, takes back each saved trial in order, as running. Returns its config, with this run's refs. */
  restore(sample: TrialSample): Record<string, unknown> {
    // A value that a point to try first gave for a `sampleFrom` is not in the sample if it holds a ref.
    const derived = { ...this.#firstSamples[sample.number]?.derived, ...sample.derived };
    return this.#add(sample.number, { point: sample.point, derived }).config;
  }

  /** A trial has ended with this value of the metric. Pass undefined if it failed. */
  finish(number: number, score: unknown): void {
    // As for schedulers, an infinite score is a divergence. Saved as JSON, it would come back as null.
    const loss = typeof score === 'number' && Number.isFinite(score) ? this.#sign * score : NaN;
    const { point } = this.#trials[number];
    this.#trials[number] = { point, state: Number.isNaN(loss) ? 'failed' : 'scored', loss };
  }

  get #name(): string {
    return this.#searcher.name ? `${this.#searcher.name}()` : 'The searcher';
  }

  #add(number: number, given: Sample): ReturnType<SearchSpace['draw']> {
    const drawn = this.#space.draw(given, Random.from(this.#seed, 'draw', number));
    this.#trials[number] = { point: drawn.sample.point, state: 'running', loss: NaN };
    return drawn;
  }

  #suggest(number: number): Sample {
    const space = this.#space;
    const random = Random.from(this.#seed, 'suggest', number);
    const point = this.#checked(this.#searcher.suggest({ space, trials: this.#trials, random }));
    return { point: { ...point, ...space.gridPoint((number - this.#firstSamples.length) % space.gridSize) } };
  }

  #checked(point: Point): Point {
    const refuse = (problem: string): never => {
      throw new InvalidArgumentError(`${this.#name} suggested ${inspect(point)}, but ${problem}.`);
    };
    if (!isPlainObject(point)) refuse('suggest() must return an object of numbers by parameter key');
    const unknown = new Set(Object.keys(point));
    for (const parameter of this.#space.parameters) {
      if (!unknown.delete(parameter.key)) continue;
      const value = point[parameter.key];
      const fits =
        parameter.kind === 'numeric'
          ? Number.isFinite(value) && parameter.domain.nearest(value) === value
          : Number.isInteger(value) && value >= 0 && value < parameter.optionCount;
      if (!fits) refuse(`"${parameter.key}" must be a value of its domain, or the index of an option`);
    }
    for (const key of unknown) refuse(`"${key}" is not the key of any of space.parameters`);
    return point;
  }
}
