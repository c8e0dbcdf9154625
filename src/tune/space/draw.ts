// Turns a space and a point into a config, drawing at random whatever the point leaves open.
import { InvalidArgumentError } from '../../common/errors.js';
import { Random } from '../random.js';
import { isPlainObject, parse, type Point, type SpaceNode } from './tree.js';

/** What fixes a config, given its space. It is plain JSON data, and never holds a ref. */
export interface Sample {
  point: Point;
  /** The results of `sampleFrom` by key, since its function need not give the same twice. */
  derived?: Record<string, unknown>;
}

type DerivedNode = Extract<SpaceNode, { kind: 'derived' }>;

/** One config in the making. */
class Draw {
  readonly sample: Sample = { point: {} };
  readonly #given: Sample;
  readonly #random: Random;
  readonly #context: unknown;
  readonly #holder: { config?: unknown } = {};
  readonly #unread: (() => unknown)[] = [];
  readonly #deriving: string[] = [];

  /** `context` is the config that `sampleFrom` sees, when that is not the value being drawn. */
  constructor(given: Sample, random: Random, context?: unknown) {
    this.#context = context;
    this.#given = given;
    this.#random = random;
  }

  complete(root: SpaceNode): unknown {
    this.#place(root, this.#holder, 'config');
    for (const read of this.#unread) read();
    return this.#holder.config;
  }

  #place(node: SpaceNode, parent: object, name: string): void {
    switch (node.kind) {
      case 'constant':
        return define(parent, name, copyData(node.value));
      case 'numeric':
        return define(parent, name, this.#number(node.key, node.domain.sample(this.#random)));
      case 'choice':
      case 'grid': {
        const index = this.#number(node.key, this.#random.int(node.options.length));
        return this.#place(node.options[index], parent, name);
      }
      case 'derived':
        return this.#placeOnFirstRead(node, parent, name);
      default: {
        const container = node.kind === 'array' ? [] : {};
        for (const [field, child] of node.fields) this.#place(child, container, field);
        return define(parent, name, container);
      }
    }
  }

  /** A draw is made even when the point has the number, so that a replay leaves the stream where it was. */
  #number(key: string, drawn: number): number {
    return (this.sample.point[key] = this.#given.point[key] ?? drawn);
  }

  /** A getter lets each `sampleFrom` read the others in whatever order they depend on each other. */
  #placeOnFirstRead(node: DerivedNode, parent: object, name: string): void {
    // Its own stream keeps its draws the same whichever others are replayed from the sample.
    const streamId = this.#random.float();
    const get = (): unknown => {
      const value = this.#derive(node, Random.from(streamId));
      define(parent, name, value);
      return value;
    };
    Object.defineProperty(parent, name, { get, enumerable: true, configurable: true });
    this.#unread.push(() => Reflect.get(parent, name));
  }

  #derive({ key, domain }: DerivedNode, random: Random): unknown {
    if (this.#deriving.includes(key)) {
      const cycle = [...this.#deriving.slice(this.#deriving.indexOf(key)), key].join(' → ');
      throw new InvalidArgumentError(
        `sampleFrom(): "${key}" depends on itself (${cycle}). Compute it from other keys only.`,
      );
    }
    let value = this.#given.derived?.[key];
    if (value === undefined) {
      this.#deriving.push(key);
      try {
        const config = this.#context ?? this.#holder.config;
        value = drawResult(key, domain.derive(config, random), random, config);
      } finally {
        this.#deriving.pop();
      }
    }
    if (survivesJson(value)) (this.sample.derived ??= {})[key] = copyData(value);
    return value;
  }
}

function drawResult(key: string, result: unknown, random: Random, config: unknown): unknown {
  const root = parse(result, key);
  if (root.gridSize > 1 || result instanceof Promise) {
    throw new InvalidArgumentError(
      `sampleFrom(): "${key}" returned ${root.gridSize > 1 ? 'a grid' : 'a promise'}. ` +
        'Return a value or a random domain, and keep grids and async work outside it.',
    );
  }
  return new Draw({ point: {} }, random, config).complete(root);
}

/** Unlike assignment, this replaces a getter and is safe for the name `__proto__`. */
function define(parent: object, name: string, value: unknown): void {
  Object.defineProperty(parent, name, { value, enumerable: true, writable: true, configurable: true });
}

/** Copied, so that a change to one trial's config reaches neither the space nor another trial. */
function copyData(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyData);
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, copyData(field)]));
}

function survivesJson(value: unknown): boolean {
  if (Array.isArray(value) || isPlainObject(value)) return Object.values(value).every(survivesJson);
  return value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value);
}

export function draw(root: SpaceNode, given: Sample, random: Random): { config: unknown; sample: Sample } {
  const drawing = new Draw(given, random);
  return { config: drawing.complete(root), sample: drawing.sample };
}

/** A random value of any space or part of one; a grid counts as a choice. `sampleFrom` is given `config`. */
export function sampleValue(space: unknown, random: Random, config?: unknown): unknown {
  return new Draw({ point: {} }, random, config).complete(parse(space));
}
