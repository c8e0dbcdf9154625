// Finds where in a space a config lies that the user wrote out, whole or in part.
import { inspect, isDeepStrictEqual } from 'node:util';
import type { Sample } from './draw.js';
import { fieldKey, isPlainObject, type SpaceNode } from './tree.js';

/** Either the sample that gives the value, or the reason why the space cannot give it. */
export function locate(node: SpaceNode, value: unknown, path = ''): Sample | string {
  const outside = (reason: string): string =>
    `${path ? `"${path}"` : 'it'} is ${inspect(value, { depth: 1, maxStringLength: 80 })}, ${reason}`;
  switch (node.kind) {
    case 'constant':
      return agrees(node.value, value) ? { point: {} } : outside('but the space fixes another value');
    case 'derived':
      return { point: {}, derived: { [node.key]: value } };
    case 'numeric': {
      const { low, high, step } = node.domain;
      const nearest = typeof value === 'number' ? node.domain.nearest(value) : NaN;
      if (Math.abs(nearest - Number(value)) <= (step ?? 0) * 1e-9) return { point: { [node.key]: nearest } };
      return outside(`not a number from ${low} to ${high}${step ? ` in steps of ${step}` : ''}`);
    }
    case 'choice':
    case 'grid': {
      const exact = node.options.findIndex((o) => o.kind === 'constant' && isSame(o.value, value));
      if (exact >= 0) return { point: { [node.key]: exact } };
      for (const [index, option] of node.options.entries()) {
        const found = locate(option, value, path);
        if (typeof found !== 'string') return { ...found, point: { [node.key]: index, ...found.point } };
      }
      return outside('which matches none of the options');
    }
    case 'array':
      if (Array.isArray(value) && value.length === node.fields.length) return locateFields(node, value, path);
      return outside(`not an array of ${node.fields.length}`);
    case 'object':
      return isPlainObject(value) ? locateFields(node, value, path) : outside('not an object');
  }
}

function locateFields(node: SpaceNode & { kind: 'object' | 'array' }, value: object, path: string) {
  const fields = new Map(node.fields);
  const sample = { point: {}, derived: {} };
  for (const [name, field] of Object.entries(value)) {
    const fieldPath = fieldKey(path, name, node.kind === 'array');
    const child = fields.get(name);
    if (!child) return `"${fieldPath}" is not in the space`;
    // An undefined field is left open, unless the space has undefined as an option there.
    const found = locate(child, field, fieldPath);
    if (field === undefined && typeof found === 'string') continue;
    if (typeof found === 'string') return found;
    Object.assign(sample.point, found.point);
    Object.assign(sample.derived, found.derived);
  }
  return sample;
}

/** Whether `given` is `fixed`, or names only some of its fields. */
function agrees(fixed: unknown, given: unknown): boolean {
  if (!isPlainObject(fixed) || !isPlainObject(given)) return isSame(fixed, given);
  return Object.entries(given).every(([name, field]) => agrees(fixed[name], field));
}

/** Data compares by content. Other objects compare by identity: two refs can look alike and differ. */
function isSame(a: unknown, b: unknown): boolean {
  if ((Array.isArray(a) && Array.isArray(b)) || (isPlainObject(a) && isPlainObject(b))) {
    const names = Object.keys(a);
    return (
      names.length === Object.keys(b).length &&
      names.every((name) => isSame(Reflect.get(a, name), Reflect.get(b, name)))
    );
  }
  return a === b || ((ArrayBuffer.isView(a) || Number.isNaN(a)) && isDeepStrictEqual(a, b));
}
