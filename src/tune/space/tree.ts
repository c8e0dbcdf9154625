// Reads a space as the user wrote it into a tree in which every varying part has a key.
import { types } from 'node:util';
import { InvalidArgumentError } from '../../common/errors.js';
import { type DerivedDomain, isDomain, type OptionsDomain } from './domain.js';
import type { NumericDomain } from './numeric.js';

const MAX_DEPTH = 100;

/** Numbers by parameter key: the value of a numeric parameter, or the index of the chosen option. */
export type Point = Record<string, number>;

export type SpaceNode = { readonly gridSize: number } & (
  | { kind: 'constant'; value: unknown }
  | { kind: 'numeric'; key: string; domain: NumericDomain }
  | { kind: 'derived'; key: string; domain: DerivedDomain }
  | { kind: 'choice' | 'grid'; key: string; options: SpaceNode[] }
  | { kind: 'object' | 'array'; fields: [name: string, node: SpaceNode][] }
);

/** False for instances and for proxies, such as actor handles. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null || types.isProxy(value)) return false;
  const prototype = Object.getPrototypeOf(value);
  // Test runners that use vm contexts have an Object.prototype of their own.
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Keys read like `model.layers[0]`, and `optimizer<1>.momentum` for a field of a choice's second option. */
export function fieldKey(parent: string, name: string, inArray: boolean): string {
  if (inArray) return `${parent}[${name}]`;
  // Quoting names such as "constructor" lets a point be an ordinary object.
  if (!/^[\p{L}_$][\p{L}\d_$]*$/u.test(name) || name in {}) return `${parent}[${JSON.stringify(name)}]`;
  return parent ? `${parent}.${name}` : name;
}

export function parse(value: unknown, key = '', depth = 0): SpaceNode {
  if (depth > MAX_DEPTH) {
    throw new InvalidArgumentError(
      `The space contains itself or is nested more than ${MAX_DEPTH} deep, at "${key.slice(0, 60)}…". ` +
        'Store such a value with put(), and place its ref in the space.',
    );
  }
  if (isDomain(value)) {
    if (value.kind === 'numeric')
      return { kind: 'numeric', key, domain: value as NumericDomain, gridSize: 1 };
    if (value.kind === 'derived')
      return { kind: 'derived', key, domain: value as DerivedDomain, gridSize: 1 };
    return parseOptions(value as OptionsDomain, key, depth);
  }
  return Array.isArray(value) || isPlainObject(value) ? parseFields(value, key, depth) : constant(value);
}

function constant(value: unknown): SpaceNode {
  return { kind: 'constant', value, gridSize: 1 };
}

function parseOptions(domain: OptionsDomain, key: string, depth: number): SpaceNode {
  const options = domain.options.map((option, index) => parse(option, `${key}<${index}>`, depth + 1));
  // A choice that holds a grid is walked like one: drawing it would leave some of that grid untried.
  if (domain.kind === 'choice' && options.every((option) => option.gridSize === 1)) {
    return { kind: 'choice', key, options, gridSize: 1 };
  }
  return { kind: 'grid', key, options, gridSize: options.reduce((sum, { gridSize }) => sum + gridSize, 0) };
}

function parseFields(value: object, key: string, depth: number): SpaceNode {
  if (Object.values(value).every((field) => typeof field !== 'object')) return constant(value);
  const inArray = Array.isArray(value);
  const fields = Object.entries(value).map(([name, field]): [string, SpaceNode] => [
    name,
    parse(field, fieldKey(key, name, inArray), depth + 1),
  ]);
  if (fields.every(([, node]) => node.kind === 'constant')) return constant(value);
  const gridSize = fields.reduce((product, [, node]) => product * node.gridSize, 1);
  return { kind: inArray ? 'array' : 'object', fields, gridSize };
}
