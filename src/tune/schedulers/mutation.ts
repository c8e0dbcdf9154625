// How population based training changes the config that it copies.
import { inspect, isDeepStrictEqual } from 'node:util';
import { InvalidArgumentError } from '../../common/errors.js';
import type { Random } from '../random.js';
import { isDomain, isPlainObject, sampleValue } from '../space/index.js';
import type { Domain, NumericDomain, OptionsDomain } from '../space/index.js';
import type { Config } from '../types.js';

/** Where a key's new values come from: a domain, or a list in which neighbours are alike. */
export type Mutation = Domain<unknown, never> | readonly unknown[] | Mutations;

/** The keys of the config that may change, nested as the config is. */
export interface Mutations {
  readonly [key: string]: Mutation;
}

export interface MutationSettings {
  resampleProbability: number;
  factors: readonly number[];
}

const MAX_DEPTH = 100;

export function checkMutations(mutations: unknown, path = ['mutations']): asserts mutations is Mutations {
  const isLeaf = isDomain(mutations) || (Array.isArray(mutations) && mutations.length > 0);
  if (isLeaf && path.length > 1) return;
  if (!isPlainObject(mutations) || Object.keys(mutations).length === 0 || path.length > MAX_DEPTH) {
    const wanted =
      path.length > 1
        ? 'a domain, a list of values or an object of those'
        : 'an object such as { lr: tune.logUniform(1e-4, 1) }';
    const given = inspect(mutations, { depth: 1 });
    throw new InvalidArgumentError(`pbt(): option "${path.join('.')}" must be ${wanted}, but is ${given}.`);
  }
  for (const [key, inner] of Object.entries(mutations)) checkMutations(inner, [...path, key]);
}

/** A changed copy. `sampleFrom` sees the keys that are listed before it with their new values. */
export function mutate(
  config: Config,
  mutations: Mutations,
  settings: MutationSettings,
  random: Random,
): Config {
  const root = { ...config };
  const mutateInPlace = (target: Config, part: Mutations): void => {
    for (const [key, mutation] of Object.entries(part)) {
      if (isPlainObject(mutation)) {
        mutateInPlace((target[key] = { ...(target[key] as Config) }), mutation as Mutations);
        continue;
      }
      const resamples = random.float() < settings.resampleProbability;
      const nudged = resamples ? undefined : nudge(target[key], mutation, settings, random);
      const source = Array.isArray(mutation) ? random.pick(mutation) : mutation;
      target[key] = nudged === undefined ? sampleValue(source, random, root) : nudged;
    }
  };
  mutateInPlace(root, mutations);
  return root;
}

/** A value near `value`, or undefined if the mutation has no notion of that. */
function nudge(value: unknown, mutation: Mutation, { factors }: MutationSettings, random: Random): unknown {
  if (isDomain(mutation) && mutation.kind === 'derived') return undefined;
  if (isDomain(mutation) && mutation.kind === 'numeric') {
    if (typeof value !== 'number' || !Number.isFinite(value)) return undefined;
    return scale(value, random.pick(factors), mutation as NumericDomain);
  }
  const options = isDomain(mutation) ? (mutation as OptionsDomain).options : (mutation as unknown[]);
  const index = options.findIndex((option) => isDeepStrictEqual(option, value));
  if (index < 0) return undefined;
  return sampleValue(
    options[Math.min(options.length - 1, Math.max(0, index + random.pick([-1, 1])))],
    random,
  );
}

function scale(value: number, factor: number, domain: NumericDomain): number {
  const scaled = domain.nearest(value * factor);
  if (scaled !== value || !domain.step) return scaled;
  // Rounding would otherwise pin a small integer for ever: 2 × 0.8 and 2 × 1.2 both round to 2.
  return domain.nearest(value + domain.step * Math.sign((value || 1) * (factor - 1)));
}
