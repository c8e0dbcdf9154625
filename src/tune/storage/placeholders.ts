// What belongs to one run, such as a ref in a config, is saved as a placeholder and bound again by the next run.
import { serialize } from 'mobula';
import { isPlainObject } from '../space/index.js';
import type { Config } from '../types.js';

interface Placeholder {
  $placeholder: string;
}

const isPlaceholder = (value: unknown): value is Placeholder =>
  isPlainObject(value) && typeof value.$placeholder === 'string';

const isContainer = (value: unknown): value is Config => Array.isArray(value) || isPlainObject(value);

export function canSerialize(value: unknown): boolean {
  try {
    return Boolean(serialize(value));
  } catch {
    return false;
  }
}

/** A copy in which every leaf, and every placeholder, has gone through `change`. */
function mapLeaves(value: unknown, change: (leaf: unknown, path: string) => unknown, path = ''): unknown {
  if (!isContainer(value) || isPlaceholder(value)) return change(value, path);
  const mapped = (item: unknown, key: string | number): unknown =>
    Object(item) === item || typeof item === 'symbol' ? mapLeaves(item, change, `${path}/${key}`) : item;
  if (Array.isArray(value)) return value.map(mapped);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapped(item, key)]));
}

export class Placeholders {
  readonly #names = new Map<unknown, string>();
  readonly #values = new Map<string, unknown>();

  /** The config as it is saved. `owner` helps to name what is met for the first time. */
  strip(config: Config, owner: string): Config {
    const strip = (leaf: unknown, path: string): unknown => {
      if (!this.#names.has(leaf) && !canSerialize(leaf)) this.#names.set(leaf, owner + path);
      return this.#names.has(leaf) ? { $placeholder: this.#names.get(leaf) } : leaf;
    };
    return mapLeaves(config, strip) as Config;
  }

  /** Learns what the saved config's placeholders stand for from this run's version of the same config. */
  learn(saved: unknown, live: unknown): void {
    if (isPlaceholder(saved) && live !== undefined) {
      this.#values.set(saved.$placeholder, live);
      this.#names.set(live, saved.$placeholder);
    } else if (isContainer(saved) && isContainer(live)) {
      for (const key of Object.keys(saved)) this.learn(saved[key], live[key]);
    }
  }

  /** `onUnbound` is given the path of each placeholder that stays. */
  bind(saved: Config, onUnbound: (path: string) => void): Config {
    const bind = (leaf: unknown, path: string): unknown => {
      if (!isPlaceholder(leaf)) return leaf;
      if (!this.#values.has(leaf.$placeholder)) onUnbound(path.slice(1));
      return this.#values.get(leaf.$placeholder) ?? leaf;
    };
    return mapLeaves(saved, bind) as Config;
  }
}

/** Equal for a config and its saved form. */
export function outline(config: Config): unknown {
  return mapLeaves(config, (leaf) => (isPlaceholder(leaf) || !canSerialize(leaf) ? 'placeholder' : leaf));
}
