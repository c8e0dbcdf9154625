// A space as searchers see it: a flat list of parameters, and a grid that is counted rather than listed.
import { InvalidArgumentError } from '../../common/errors.js';
import type { Random } from '../random.js';
import { draw, type Sample } from './draw.js';
import { locate } from './locate.js';
import type { NumericDomain } from './numeric.js';
import { isPlainObject, parse, type Point, type SpaceNode } from './tree.js';

export type Parameter = {
  /** Its key in a point. */
  readonly key: string;
  /** Set when it exists only in one option of a choice, which comes earlier in the list. */
  readonly parent: { readonly key: string; readonly option: number } | undefined;
} & (
  | { readonly kind: 'numeric'; readonly domain: NumericDomain }
  | { readonly kind: 'choice' | 'grid'; readonly optionCount: number }
);

export class SearchSpace {
  readonly parameters: readonly Parameter[];
  /** The number of combinations of the grids; 1 without any. */
  readonly gridSize: number;
  readonly #root: SpaceNode;

  constructor(space: unknown) {
    this.#root = parse(space);
    if (!givesObject(this.#root)) {
      throw new InvalidArgumentError('The space must be a plain object, or a choice or grid of them.');
    }
    this.gridSize = this.#root.gridSize;
    if (this.gridSize > Number.MAX_SAFE_INTEGER) {
      throw new InvalidArgumentError(
        `The grid has ${this.gridSize} combinations, too many to count. Use choice() for some of its keys.`,
      );
    }
    this.parameters = [...parametersOf(this.#root, undefined)];
  }

  /** Combination number `index` of the grids. The first key changes fastest. */
  gridPoint(index: number): Point {
    const point = {};
    walkGrid(this.#root, index, point);
    return point;
  }

  /** The config for `given`, and the sample that gives it again. What `given` leaves open is drawn. */
  draw(given: Sample, random: Random): { config: Record<string, unknown>; sample: Sample } {
    const { config, sample } = draw(this.#root, given, random);
    return { config: config as Record<string, unknown>, sample };
  }

  /** The sample for a config, whole or partial. `where` names the config in an error. */
  locate(config: unknown, where: string): Sample {
    const found = locate(this.#root, config);
    if (typeof found !== 'string') return found;
    throw new InvalidArgumentError(`${where}: ${found}. Change it, or widen the space.`);
  }

  /** Plain JSON data that is equal for two spaces when a point means the same in both. */
  describe(): unknown {
    return describe(this.#root);
  }
}

function givesObject(node: SpaceNode): boolean {
  if (node.kind === 'choice' || node.kind === 'grid') return node.options.every(givesObject);
  return node.kind === 'object' || (node.kind === 'constant' && isPlainObject(node.value));
}

function* parametersOf(node: SpaceNode, parent: Parameter['parent']): Generator<Parameter> {
  if (node.kind === 'numeric') yield { kind: 'numeric', key: node.key, parent, domain: node.domain };
  if (node.kind === 'choice' || node.kind === 'grid') {
    const { kind, key, options } = node;
    yield { kind, key, parent, optionCount: options.length };
    for (const [option, child] of options.entries()) yield* parametersOf(child, { key, option });
  }
  if ('fields' in node) for (const [, child] of node.fields) yield* parametersOf(child, parent);
}

function walkGrid(node: SpaceNode, index: number, point: Point): void {
  if (node.kind === 'grid') {
    const { options } = node;
    // When no option holds a grid of its own, there is nothing to skip over.
    let option = node.gridSize === options.length ? index : 0;
    for (index -= option; index >= options[option].gridSize; option++) index -= options[option].gridSize;
    point[node.key] = option;
    walkGrid(options[option], index, point);
  } else if ('fields' in node) {
    for (const [, child] of node.fields) {
      walkGrid(child, index % child.gridSize, point);
      index = Math.floor(index / child.gridSize);
    }
  }
}

function describe(node: SpaceNode): unknown {
  switch (node.kind) {
    case 'constant':
      return describeConstant(node.value);
    case 'numeric':
      return { numeric: Object.values(node.domain).map(String) };
    case 'derived':
      return 'sampleFrom';
    case 'choice':
    case 'grid':
      return { [node.kind]: node.options.map(describe) };
    default:
      return { [node.kind]: node.fields.map(([name, child]) => [name, describe(child)]) };
  }
}

/** Refs and other instances are made anew by each run, so all of them count as the same. */
function describeConstant(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(describeConstant);
  if (isPlainObject(value)) return Object.entries(value).map(([k, field]) => [k, describeConstant(field)]);
  return Object(value) === value ? 'instance' : `${typeof value} ${String(value)}`;
}
