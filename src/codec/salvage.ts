// Picks out the data in an error. An error must always travel, so what cannot is dropped, not refused.

import { ERROR_CLASSES, HANDLE, isHandle, typeOf, types, visibleBytes } from './kinds.js';
import { registeredByPrototype } from './serializers.js';
import { defineField, type Fields } from './shapes.js';

/** Whether an object may go where it was found: the encoder knows about depth and cycles. */
export type Fits = (object: object) => boolean;

export interface ErrorField {
  key: string;
  value: unknown;
  enumerable: boolean;
}

const DROPPED = Symbol('dropped');

export function isData(value: unknown, fits: Fits): boolean {
  if (Object(value) !== value) return typeof value !== 'symbol';
  const object = value as object;
  try {
    if (isHandle(object)) return typeof object[HANDLE]().id === 'number' && fits(object);
    if (!registeredByPrototype.has(Object.getPrototypeOf(object))) {
      const { kind } = typeOf(object);
      if (kind === 'opaque') return false;
      if (types.isProxy(object)) Object.keys(object);
      if (kind === 'binary') visibleBytes(object as ArrayBufferView);
    }
    return fits(object);
  } catch {
    return false;
  }
}

function dataAt(object: object, key: string, fits: Fits): unknown {
  try {
    const value = (object as Fields)[key];
    return isData(value, fits) ? value : DROPPED;
  } catch {
    return DROPPED;
  }
}

/** A shallow copy of a container without its members that are not data. An array gets holes for them. */
export function salvage(object: object, fits: Fits): { copy: object; isWhole: boolean } {
  const { kind } = typeOf(object);
  let isWhole = kind !== 'instance';
  const keeps = (value: unknown): boolean => isData(value, fits) || (isWhole = false);
  let copy;
  if (types.isMap(object))
    copy = new Map([...Map.prototype.entries.call(object)].filter((e) => e.every(keeps)));
  else if (types.isSet(object)) copy = new Set([...Set.prototype.values.call(object)].filter(keeps));
  else {
    copy = Array.isArray(object) ? new Array(object.length) : {};
    for (const key of Object.keys(object)) {
      const value = dataAt(object, key, fits);
      if (value === DROPPED) isWhole = false;
      else defineField(copy, key, value);
    }
  }
  return { copy, isWhole };
}

/** An error's own fields, and the usual ones that it inherits from a class that the receiver lacks. */
export function errorFields(error: object, className: string, fits: Fits): ErrorField[] {
  const inherited = ERROR_CLASSES.get(className)?.prototype as Fields | undefined;
  const fields = [];
  for (const key of new Set([...Object.getOwnPropertyNames(error), 'name', 'message', 'stack', 'code'])) {
    const value = dataAt(error, key, fits);
    if (value === DROPPED || (!Object.hasOwn(error, key) && value === inherited?.[key])) continue;
    fields.push({ key, value, enumerable: Object.prototype.propertyIsEnumerable.call(error, key) });
  }
  return fields;
}
