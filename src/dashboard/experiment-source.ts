// Reads one experiment for the page, as often as is cheap.
import { load, type Trial } from 'mobula/tune';
import { tabulate } from '../inspect/experiment.js';
import { numberOf } from '../tune/score.js';
import { MAX_CURVES, type Curve } from './api.js';
import { rested } from './rested.js';

const MAX_POINTS = 400;
const MAX_CACHED_CURVES = 1000;

export class ExperimentSource {
  readonly #directory: string;
  /** By trial, metric and the time of its last result. */
  readonly #curves = new Map<string, Curve>();

  constructor(directory: string) {
    this.#directory = directory;
  }

  readonly read = rested(async () => {
    const results = await load(this.#directory);
    return { trials: results.trials, table: tabulate(results) };
  });

  async curves(ids: string[], metric: string): Promise<Curve[]> {
    const wanted = new Set(ids.slice(0, MAX_CURVES));
    if (this.#curves.size > MAX_CACHED_CURVES) this.#curves.clear();
    const curves = [];
    for (const trial of (await this.read()).trials.filter(({ id }) => wanted.has(id))) {
      const key = [
        trial.id,
        trial.lastResult?.training_iteration,
        trial.lastResult?.timestamp,
        metric,
      ].join();
      const curve = this.#curves.get(key) ?? (await curveOf(trial, metric));
      this.#curves.set(key, curve);
      curves.push(curve);
    }
    return curves;
  }
}

async function curveOf(trial: Trial, metric: string): Promise<Curve> {
  const history = (await trial.history()).filter((result) => numberOf(result, metric) !== undefined);
  // A power of two, so that the curves of long trials share their points.
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2(history.length / MAX_POINTS)));
  const kept = history.filter((_, index) => index % stride === 0 || index === history.length - 1);
  return {
    id: trial.id,
    iterations: kept.map((result) => result.training_iteration),
    values: kept
      .map((result) => numberOf(result, metric)!)
      .map((value) => (Number.isFinite(value) ? value : null)),
  };
}
