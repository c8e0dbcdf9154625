// Places a trial's numbers between 0 and 1. On values that a diverged trial reports, uPlot's own scales never return.
import { scaleLinear, scaleLog } from 'd3-scale';
import type uPlot from 'uplot';
import { wordedAxis } from './plot.js';

export interface Ruler {
  /** Null for what cannot be drawn on it. */
  place(value: unknown): number | null;
  ticks: [place: number, label: string][];
}

/** Beyond this, differences overflow. */
const LIMIT = 1e300;
const TICK_COUNT = 5;
const MAX_TICKS = 12;

export const UNIT_SCALE: uPlot.Scale = { time: false, range: [-0.03, 1.03] };

function labelOf(value: number): string {
  const rounded = Number(value.toPrecision(6));
  const isPlain = value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e6);
  return isPlain ? String(rounded) : rounded.toExponential();
}

export function numberRuler(values: unknown[], isLog: boolean): Ruler {
  const fits = (value: unknown): value is number => typeof value === 'number' && (!isLog || value > 0);
  const bounded = (value: number): number => Math.min(LIMIT, Math.max(isLog ? 1 / LIMIT : -LIMIT, value));
  const numbers = values.filter(fits).map(bounded);
  const domain = [Math.min, Math.max].map((pick) => numbers.reduce((a, b) => pick(a, b), numbers[0] ?? 1));
  const scale = (isLog ? scaleLog() : scaleLinear()).domain(domain);
  const isFlat = domain[1] - domain[0] <= Math.max(1 / LIMIT, 1e-5 * Math.abs(domain[1]));
  const all = isFlat ? [domain[0]] : scale.ticks(TICK_COUNT);
  // A log scale offers each of 1 to 9 in every decade.
  const startingWith = (digits: RegExp): number[] => all.filter((tick) => digits.test(tick.toExponential(1)));
  const ticks =
    [all, startingWith(/^[125]\.0/), startingWith(/^1\.0/)].find(({ length }) => length <= 8) ?? all;
  return {
    place: (value) => (fits(value) ? scale(bounded(value)) : null),
    ticks: ticks.map((tick) => [scale(tick), labelOf(tick)]),
  };
}

export function categoryRuler(values: unknown[], labelOfCategory: (category: string) => string): Ruler {
  const categories = [...new Set(values.filter((value) => value !== null).map(String))].sort();
  const places = new Map(categories.map((category, at) => [category, (at + 0.5) / categories.length]));
  const ticks = places.size > MAX_TICKS ? [] : [...places];
  return {
    place: (value) => places.get(String(value)) ?? null,
    ticks: ticks.map(([category, place]) => [place, labelOfCategory(category)]),
  };
}

export function axisOf({ ticks }: Ruler, more?: uPlot.Axis): uPlot.Axis {
  const labels = new Map(ticks);
  return wordedAxis((place) => labels.get(place) ?? '', { splits: [...labels.keys()], ...more });
}
