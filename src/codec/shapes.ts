// The key lists of plain objects, cached between streams, and the functions that build objects from them.

import { unitAt } from './text.js';

export const SHAPE_MAX_KEYS = 512;
const KEY_MAX_CHARS = 128;
const HASHED_CHARS = 12;
const CACHED_SHAPES = 4096;
/** Bounds the cache at a few megabytes when keys are data, such as ids, and never recur. */
const CACHED_MAX_WORDS = 128 * 1024;
/** Compiling a builder costs about what this many objects cost without one. */
const COMPILE_AFTER_OBJECTS = 200;

export type Fields = Record<string, unknown>;

export interface ValueSource {
  /** Whether objects must be numbered before their contents are read. */
  readonly isGraph: boolean;
  read(): unknown;
  number<T>(object: T): T;
}

export class Shape {
  readonly keys: readonly string[];
  /** The keys as a stream holds them, in words that are quick to copy and to compare. */
  readonly definition: readonly number[];
  /** Where in the cache it belongs. A stream carries this as a hint to the receiver. */
  readonly slot: number;
  /** The stream that last defined this shape, and its number there. */
  streamId = 0;
  number = 0;
  build: (this: Shape, source: ValueSource) => Fields = buildByKey;
  builtObjects = 0;
  /** A slot, because a reference would keep alive a chain of evicted shapes. */
  private successorSlot = 0;

  constructor(keys: readonly string[], slot: number) {
    this.slot = slot;
    this.keys = keys;
    this.definition = definitionOf(keys);
  }

  /** The shape of the next object written. Shapes mostly recur in one order, which saves hashing. */
  followedBy(keys: readonly string[], mustRecurIn: number): Shape | undefined {
    const expected = cache[this.successorSlot];
    if (expected.has(keys)) return expected;
    const shape = shapeOf(keys, mustRecurIn);
    if (shape) this.successorSlot = cache[shape.slot] === shape ? shape.slot : shape.slot + 1;
    return shape;
  }

  has(keys: readonly string[]): boolean {
    const own = this.keys;
    if (own.length !== keys.length) return false;
    for (let i = 0; i < own.length; i++) if (own[i] !== keys[i]) return false;
    return true;
  }
}

/** The number of keys, then for each its length and its code units, two to a word. */
function definitionOf(keys: readonly string[]): number[] {
  const words = [keys.length];
  for (const key of keys) {
    words.push(key.length);
    for (let i = 0; i < key.length; i += 2) {
      words.push(unitAt(key, i) | (i + 1 < key.length ? unitAt(key, i + 1) << 16 : 0));
    }
  }
  return words;
}

export const EMPTY_SHAPE = new Shape([], 0);
const cache = new Array<Shape>(CACHED_SHAPES).fill(EMPTY_SHAPE);
let cachedWords = 0;
const lastMisses = new Int32Array(CACHED_SHAPES);

/** Any slot gives some shape, which the caller must check. */
export function cachedShape(slot: number): Shape {
  return cache[slot & (CACHED_SHAPES - 1)];
}

/** Too many keys, or too long a key, have no shape. Nor have keys new to the stream `mustRecurIn`, unless it is 0. */
export function shapeOf(keys: readonly string[], mustRecurIn = 0): Shape | undefined {
  if (keys.length > SHAPE_MAX_KEYS) return undefined;
  const hash = hashOf(keys);
  // Each hash has two slots, so that two shapes that collide do not keep evicting each other.
  const slot = hash & (CACHED_SHAPES - 2);
  if (cache[slot].has(keys)) return cache[slot];
  if (cache[slot + 1].has(keys)) return cache[slot + 1];
  if (mustRecurIn !== 0 && lastMisses[slot] !== (hash ^ mustRecurIn)) {
    lastMisses[slot] = hash ^ mustRecurIn;
    return undefined;
  }
  return keys.some((key) => key.length > KEY_MAX_CHARS) ? undefined : addToCache(new Shape(keys, slot));
}

/** Reads the end of each key, where ids differ. */
function hashOf(keys: readonly string[]): number {
  let hash = keys.length;
  for (const key of keys) {
    hash += key.length << 16;
    for (let i = Math.max(key.length - HASHED_CHARS, 0); i < key.length; i++) {
      hash = Math.imul(hash ^ unitAt(key, i), 0x9e3779b1);
    }
    hash ^= hash >>> 15;
  }
  return hash;
}

function addToCache(shape: Shape): Shape {
  if ((cachedWords += shape.definition.length) > CACHED_MAX_WORDS) {
    cache.fill(EMPTY_SHAPE);
    cachedWords = shape.definition.length;
  }
  cache[shape.slot + 1] = cache[shape.slot];
  return (cache[shape.slot] = shape);
}

export function defineField(target: object, key: string, value: unknown, enumerable = true): void {
  Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}

/** Assignment to an inherited key would run its setter (`__proto__`), or fail on a frozen prototype. */
export function setField(target: object, key: string, value: unknown): void {
  if (key in target) defineField(target, key, value);
  else (target as Fields)[key] = value;
}

function buildByKey(this: Shape, source: ValueSource): Fields {
  if (++this.builtObjects === COMPILE_AFTER_OBJECTS) compileBuilder(this);
  const object = source.number({});
  for (let i = 0; i < this.keys.length; i++) setField(object, this.keys[i], source.read());
  return object;
}

/** Keys enter the code only as JSON strings, which are JavaScript string literals whatever they hold. */
function compileBuilder(shape: Shape): void {
  if (shape.keys.some((key) => key in Object.prototype || key === '__proto__')) return;
  const literals = shape.keys.map((key) => JSON.stringify(key));
  const body = `
    if (!source.isGraph) return { ${literals.map((key) => `${key}: source.read()`).join(', ')} };
    const object = source.number({});
    ${literals.map((key) => `object[${key}] = source.read();`).join('\n')}
    return object;`;
  try {
    shape.build = new Function('source', body) as Shape['build'];
  } catch {
    // Under --disallow-code-generation-from-strings, objects go on being built by key.
  }
}
