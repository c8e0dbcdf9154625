// Numeric domains. Each maps its values to the unit interval, on which searchers build their models.
import * as v from 'valibot';
import { InvalidArgumentError } from '../../common/errors.js';
import { numberWhere, options, validate } from '../../common/validate.js';
import type { Random } from '../random.js';
import { Domain } from './domain.js';

export interface NumericOptions {
  /** Only the lower bound plus multiples of this are drawn; for `normal`, multiples of it. */
  step?: number;
}

export abstract class NumericDomain extends Domain<number> {
  readonly kind = 'numeric';
  /** The least and greatest values, both possible. */
  readonly low: number;
  readonly high: number;
  readonly step: number | undefined;
  readonly #origin: number;
  readonly #decimals: number;

  constructor(low: number, high: number, step: number | undefined) {
    super();
    this.low = low;
    this.step = step;
    this.#origin = Number.isFinite(low) ? low : 0;
    this.#decimals = Math.max(decimalsOf(this.#origin), decimalsOf(step ?? 0));
    // The tolerance keeps 0.3 in the steps of 0.1 from 0, although 0.3 / 0.1 < 3.
    this.high = step ? Math.min(high, this.#atStep(Math.floor((high - low) / step + 1e-9), step)) : high;
  }

  /** The value of this domain that is closest to `value`: within the bounds and on a step. */
  nearest(value: number): number {
    const { low, high, step } = this;
    const stepped = step ? this.#atStep(Math.round((value - this.#origin) / step), step) : value;
    return Math.min(high, Math.max(low, stepped));
  }

  abstract sample(random: Random): number;
  /** Where `value` lies from 0 to 1, on a scale where random draws are spread evenly. */
  abstract toUnit(value: number): number;
  abstract fromUnit(position: number): number;

  #atStep(index: number, step: number): number {
    const value = this.#origin + index * step;
    const roundable = this.#decimals > 0 && this.#decimals <= 100;
    // Rounding gives 0.3 for 0.30000000000000004, and adding zero turns -0 into 0.
    return (roundable ? Number(value.toFixed(this.#decimals)) : value) + 0;
  }
}

function decimalsOf(value: number): number {
  const [digits, exponent] = value.toExponential().split('e');
  return Math.max(0, (digits.split('.')[1]?.length ?? 0) - Number(exponent));
}

class RangeDomain extends NumericDomain {
  readonly scale: 'linear' | 'log';
  readonly #start: number;
  readonly #width: number;

  constructor(scale: 'linear' | 'log', low: number, high: number, step: number | undefined) {
    super(low, high, step);
    this.scale = scale;
    // Half a step beyond each bound gives the outermost values their full share.
    const margin = (step ?? 0) / 2;
    this.#start = this.#warp(scale === 'log' ? Math.max(low - margin, low / 2) : low - margin);
    this.#width = this.#warp(this.high + margin) - this.#start;
  }

  sample(random: Random): number {
    return this.fromUnit(random.float());
  }

  toUnit(value: number): number {
    return this.#width ? (this.#warp(value) - this.#start) / this.#width : 0.5;
  }

  fromUnit(position: number): number {
    if (position <= 0 || position >= 1) return position <= 0 ? this.low : this.high;
    const warped = this.#start + position * this.#width;
    return this.nearest(this.scale === 'log' ? Math.exp(warped) : warped);
  }

  #warp(value: number): number {
    return this.scale === 'log' ? Math.log(value) : value;
  }
}

/** A logistic curve of this slope is within 0.01 of the normal distribution function, and has an inverse. */
const LOGISTIC_SLOPE = 1.702;
/** The ends of the unit interval stand for this many standard deviations. */
const REACH_SDS = 4;

class NormalDomain extends NumericDomain {
  readonly mean: number;
  readonly sd: number;

  constructor(mean: number, sd: number, step: number | undefined) {
    super(-Infinity, Infinity, step);
    this.mean = mean;
    this.sd = sd;
  }

  sample(random: Random): number {
    return this.nearest(random.normal(this.mean, this.sd));
  }

  toUnit(value: number): number {
    return 1 / (1 + Math.exp((LOGISTIC_SLOPE * (this.mean - value)) / this.sd));
  }

  fromUnit(position: number): number {
    const inside = Math.min(1, Math.max(0, position));
    const sds = Math.log(inside / (1 - inside)) / LOGISTIC_SLOPE;
    return this.nearest(this.mean + this.sd * Math.min(REACH_SDS, Math.max(-REACH_SDS, sds)));
  }
}

const finite = numberWhere('a finite number', (n) => Math.abs(n) <= 1e300);
const positive = numberWhere('a finite number above 0', (n) => n > 0 && n <= 1e300);
const whole = numberWhere('a whole number', Number.isSafeInteger);
const positiveWhole = numberWhere('a whole number above 0', (n) => Number.isSafeInteger(n) && n > 0);

type NumberSchema = v.GenericSchema<number>;

function checkBounds(name: string, bound: NumberSchema, low: number, high: number): void {
  validate(`${name}()`, v.object({ low: bound, high: bound }), { low, high });
  if (low > high) {
    throw new InvalidArgumentError(`${name}(): low (${low}) is above high (${high}). Swap them.`);
  }
}

function checkedStep(name: string, step: NumberSchema, given: NumericOptions): number | undefined {
  return validate(`${name}()`, options({ step }), given).step;
}

function realRange(name: string, scale: 'linear' | 'log', low: number, high: number, given: NumericOptions) {
  checkBounds(name, scale === 'log' ? positive : finite, low, high);
  const step = checkedStep(name, positive, given);
  const domain = new RangeDomain(scale, low, high, step);
  if (low < high && domain.high === low) {
    throw new InvalidArgumentError(
      `${name}(): the step (${step}) is wider than the range from ${low} to ${high}. Use a smaller step.`,
    );
  }
  return domain;
}

function wholeRange(name: string, scale: 'linear' | 'log', low: number, high: number, given: NumericOptions) {
  checkBounds(name, scale === 'log' ? positiveWhole : whole, low, high);
  if (low === high) {
    throw new InvalidArgumentError(`${name}(): high (${high}) is never drawn, so it must be above low.`);
  }
  const step = checkedStep(name, positiveWhole, given) ?? 1;
  return new RangeDomain(scale, low, high - 1 - ((high - 1 - low) % step), step);
}

/** A number from `low` to `high`. */
export function uniform(low: number, high: number, options: NumericOptions = {}): NumericDomain {
  return realRange('uniform', 'linear', low, high, options);
}

/** A number from `low` to `high`, with each order of magnitude equally likely. */
export function logUniform(low: number, high: number, options: NumericOptions = {}): NumericDomain {
  return realRange('logUniform', 'log', low, high, options);
}

/** A whole number from `low` up to, but not including, `high`. */
export function randInt(low: number, high: number, options: NumericOptions = {}): NumericDomain {
  return wholeRange('randInt', 'linear', low, high, options);
}

/** A whole number from `low` up to, but not including, `high`, with each order of magnitude equally likely. */
export function logRandInt(low: number, high: number, options: NumericOptions = {}): NumericDomain {
  return wholeRange('logRandInt', 'log', low, high, options);
}

/** A number from the normal distribution with this mean and standard deviation. */
export function normal(mean = 0, sd = 1, options: NumericOptions = {}): NumericDomain {
  validate('normal()', v.object({ mean: finite, sd: positive }), { mean, sd });
  return new NormalDomain(mean, sd, checkedStep('normal', positive, options));
}
