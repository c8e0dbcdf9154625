// The parts of a search space that vary, other than numbers, and the types that tie a space to its config.
import * as v from 'valibot';
import { validate } from '../../common/validate.js';
import type { Random } from '../random.js';

declare const phantom: unique symbol;
const BRAND = Symbol.for('mobula.tune.domain');

/** Stands in a space for a value of type `T`. `Config` is what a `sampleFrom` expects of the whole config. */
export abstract class Domain<out T = unknown, in Config = unknown> {
  declare readonly [phantom]: (config: Config) => T;
  abstract readonly kind: 'numeric' | 'choice' | 'grid' | 'derived';

  /** @internal Without it, a domain from another copy of the package would pass for a constant. */
  get [BRAND](): true {
    return true;
  }
}

export function isDomain(value: unknown): value is Domain {
  return typeof value === 'object' && value !== null && BRAND in value;
}

/** The config that a space produces. Instances of classes, such as refs and typed arrays, stay as they are. */
export type ConfigOf<Space> =
  Space extends Domain<infer T, never>
    ? T
    : Space extends readonly unknown[] | Record<string, unknown>
      ? { -readonly [Key in keyof Space]: ConfigOf<Space[Key]> }
      : Space;

/** The spaces that produce a `Config`. */
export type SpaceFor<Config> = PartFor<Config, { [Key in keyof Config]: Config[Key] }>;

// No conditional type here: behind one, an inline `sampleFrom` would not learn the type of its config.
type PartFor<Value, Config> =
  Domain<Value, Config> | NoInfer<Value> | { readonly [Key in keyof Value]: PartFor<Value[Key], Config> };

/** What `choice` and `grid` return. */
export class OptionsDomain<out T = unknown> extends Domain<T> {
  readonly kind: 'choice' | 'grid';
  readonly options: readonly unknown[];

  constructor(kind: 'choice' | 'grid', options: readonly unknown[]) {
    super();
    const help = 'an array of at least one option';
    this.kind = kind;
    this.options = validate(`${kind}()`, v.pipe(v.array(v.unknown(), help), v.nonEmpty(help)), options);
  }
}

/** What `sampleFrom` returns. */
export class DerivedDomain<out T = unknown, in Config = unknown> extends Domain<T, Config> {
  readonly kind = 'derived';
  readonly derive: (config: Config, random: Random) => unknown;

  constructor(derive: (config: Config, random: Random) => unknown) {
    super();
    validate('sampleFrom()', v.function('a function of the config'), derive);
    this.derive = derive;
  }
}

/** One of the options, which may be spaces themselves. */
export function choice<const Options extends readonly unknown[]>(
  options: Options,
): OptionsDomain<ConfigOf<Options[number]>> {
  return new OptionsDomain('choice', options);
}

/** Every one of the options, in every combination with the other grids. */
export function grid<const Options extends readonly unknown[]>(
  options: Options,
): OptionsDomain<ConfigOf<Options[number]>> {
  return new OptionsDomain('grid', options);
}

/** A value computed from the rest of the config. `random` follows the experiment's seed. */
export function sampleFrom<T, Config = Record<string, unknown>>(
  derive: (config: Config, random: Random) => T,
): Domain<ConfigOf<T>, Config> {
  return new DerivedDomain(derive);
}
