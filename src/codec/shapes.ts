// The key lists of plain objects, cached between streams, and the functions that build objects from them.

export const SHAPE_MAX_KEYS = 128;
const CACHED_KEY_MAX_CHARS = 128;
const CACHED_SHAPES = 4096;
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
  /** Where in the cache it belongs. A stream carries this as a hint to the receiver. */
  readonly slot: number;
  /** The stream that last defined this shape, and its number there. */
  streamId = 0;
  number = 0;
  build: (this: Shape, source: ValueSource) => Fields = buildByKey;
  builtObjects = 0;

  constructor(keys: readonly string[], slot: number) {
    this.slot = slot;
    this.keys = keys;
  }

  has(keys: readonly string[]): boolean {
    const own = this.keys;
    if (own.length !== keys.length) return false;
    for (let i = 0; i < own.length; i++) if (own[i] !== keys[i]) return false;
    return true;
  }
}

export const EMPTY_SHAPE = new Shape([], 0);
const cache = new Array<Shape>(CACHED_SHAPES).fill(EMPTY_SHAPE);

/** `text.charCodeAt` is looked up anew for each character once V8 has seen a few kinds of string. */
export function unitAt(text: string, index: number): number {
  return String.prototype.charCodeAt.call(text, index);
}

/** Any slot gives some shape, which the caller must check. */
export function cachedShape(slot: number): Shape {
  return cache[slot & (CACHED_SHAPES - 1)];
}

/** Each hash has two slots, so that two shapes that collide do not keep evicting each other. */
export function shapeOf(keys: readonly string[]): Shape {
  let hash = keys.length;
  for (const key of keys) {
    const last = key.length - 1;
    if (last >= CACHED_KEY_MAX_CHARS) return new Shape(keys, 0);
    if (last < 0) continue;
    const sample = unitAt(key, 0) ^ (unitAt(key, last >> 1) << 7) ^ (unitAt(key, last) << 14);
    hash = Math.imul(hash ^ sample ^ (last << 21), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  const slot = hash & (CACHED_SHAPES - 2);
  if (cache[slot].has(keys)) return cache[slot];
  if (cache[slot + 1].has(keys)) return cache[slot + 1];
  cache[slot + 1] = cache[slot];
  return (cache[slot] = new Shape(keys, slot));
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
