// The interface that a search algorithm implements.
import * as v from 'valibot';
import type { Random } from '../random.js';
import type { Point, SearchSpace } from '../space/index.js';

/**
 * Chooses the configs to try. A searcher keeps no state: a suggestion depends only on its context. So a resumed
 * experiment goes on as an unbroken one would, and one searcher can serve several experiments.
 */
export interface Searcher {
  /** Names it in errors. */
  readonly name?: string;
  /** Configs, whole or partial, that are tried before the first suggestion. */
  readonly points?: readonly object[];
  /** True if it never looks at `trials`. It then needs no metric, and the space's grids are expanded for it. */
  readonly blind?: boolean;
  /** The next point. Parameters that it leaves out are drawn at random. */
  suggest(context: SearchContext): Point;
}

export interface SearchContext {
  readonly space: SearchSpace;
  /** All earlier trials, in the order in which they were made. Their count is the new trial's number. */
  readonly trials: readonly SearchTrial[];
  /** Fixed by the experiment's seed and the new trial's number. */
  readonly random: Random;
}

/** A snapshot: it is replaced when the trial ends, never changed. */
export interface SearchTrial {
  readonly point: Readonly<Point>;
  /** `'running'` includes waiting and paused. `'failed'` includes ending without a finite score. */
  readonly state: 'running' | 'scored' | 'failed';
  /** Lower is better, whatever the mode. Finite if the state is `'scored'`, and otherwise NaN. */
  readonly loss: number;
}

export interface SearcherOptions {
  /** Configs, whole or partial, to try first. */
  points?: readonly object[];
}

/** @internal */
export const pointsSchema = v.array(
  v.custom<object>((point) => typeof point === 'object' && point !== null, 'a config'),
  'an array of configs',
);
