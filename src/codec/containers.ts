// Writes plain objects, arrays, maps and sets. The catch blocks here build the path in a refusal.
// These methods recurse, so each local variable in them lowers the depth that fits on the stack.

import * as F from './format.js';
import { inspect } from './kinds.js';
import { within, withinKey, withinMap } from './refusal.js';
import { EMPTY_SHAPE, type Fields, type Shape } from './shapes.js';
import { Writer } from './writer.js';

/** In a value with more shapes, keys are likely to be data, so a new shape must first recur. */
const EAGER_SHAPES = 64;
const UNTAGGED_MIN_ITEMS = 16;
/** Below this length, listing an array's keys costs less than `inspect` does. */
const INSPECTED_MIN_ITEMS = 128;
/** Spelled out, because a program may change `inspect`'s defaults. */
const NO_ITEMS = {
  maxArrayLength: 0,
  depth: 0,
  customInspect: false,
  showHidden: false,
  colors: false,
  compact: 3,
};

let lastStreamId = 0;

export abstract class ContainerWriter extends Writer {
  /** An array known to have no named properties, which are costly to look for. */
  protected bareArray: unknown;
  /** 0 until the stream defines a shape. */
  private streamId = 0;
  private shapeCount = 0;
  private lastShape = EMPTY_SHAPE;

  protected abstract write(value: unknown): void;

  protected forgetShapes(): void {
    this.streamId = this.shapeCount = 0;
  }

  protected writeObject(object: Fields): void {
    const keys = Object.keys(object);
    const shape = this.lastShape.followedBy(keys, this.shapeCount < EAGER_SHAPES ? 0 : this.streamId);
    if (!shape) return this.writeProperties(F.DICTIONARY, object, keys);
    const values = Object.values(object);
    // A getter has deleted a property.
    if (values.length !== keys.length) return this.writeProperties(F.DICTIONARY, object, Object.keys(object));
    this.writeShape(shape);
    let i = 0;
    try {
      for (; i < values.length; i++) this.write(values[i]);
    } catch (thrown) {
      throw withinKey(thrown, keys[i]);
    }
  }

  private writeShape(shape: Shape): void {
    this.lastShape = shape;
    if (this.streamId === 0) this.streamId = ++lastStreamId;
    if (shape.streamId !== this.streamId) this.defineShape(shape);
    else if (shape.number < F.INLINE_LIMIT) this.writeByte(F.EARLY_SHAPE + shape.number);
    else this.writeHeader(F.LATE_SHAPE, shape.number);
  }

  private defineShape(shape: Shape): void {
    shape.streamId = this.streamId;
    shape.number = this.shapeCount++;
    this.writeHeader(F.NEW_SHAPE, shape.slot);
    this.writeWords(shape.definition);
  }

  private writeProperties(firstTag: number, object: object, keys: string[]): void {
    this.writeByte(firstTag);
    let i = 0;
    try {
      for (; i < keys.length; i++) {
        this.writeString(keys[i]);
        this.write((object as Fields)[keys[i]]);
      }
    } catch (thrown) {
      throw withinKey(thrown, keys[i]);
    }
    this.writeByte(F.END);
  }

  protected writeArray(array: unknown[]): void {
    const count = array.length;
    const isRegular = array === this.bareArray || !mayHaveNamedKeys(array);
    if (isRegular && looksNumeric(array) && this.writeNumberArray(array)) return;
    const start = this.length;
    this.writeHeader(F.ARRAY, count);
    let i = 0;
    try {
      for (; i < count; i++) {
        const item = array[i];
        if (item === undefined && !(i in array)) break;
        this.write(item);
      }
    } catch (thrown) {
      throw withinKey(thrown, i);
    }
    if (i < count || !isRegular) this.writeRestOfArray(array, i, start);
  }

  private writeRestOfArray(array: unknown[], itemCount: number, tagAt: number): void {
    this.bytes[tagAt] = F.IRREGULAR_ARRAY;
    this.writeProperties(F.END, array, keysAfter(array, itemCount));
  }

  // Maps and sets are listed first, so that a getter that adds to one cannot make the walk endless.
  protected writeMap(map: Map<unknown, unknown>): void {
    const items = keysAndValues(map);
    this.writeByte(F.MAP);
    let i = 0;
    try {
      for (; i < items.length; i++) this.write(items[i]);
    } catch (thrown) {
      throw withinMap(thrown, items, i);
    }
    this.writeByte(F.END);
  }

  protected writeSet(set: Set<unknown>): void {
    const items = [...set];
    this.writeByte(F.SET);
    let i = 0;
    try {
      for (; i < items.length; i++) this.write(items[i]);
    } catch (thrown) {
      throw within(thrown, `.values()[${i}]`);
    }
    this.writeByte(F.END);
  }
}

function keysAndValues(map: Map<unknown, unknown>): unknown[] {
  const items = new Array(2 * map.size);
  let i = 0;
  map.forEach((value, key) => {
    items[i++] = key;
    items[i++] = value;
  });
  return items;
}

/** Right for an array with no holes. A false alarm costs only time. */
function mayHaveNamedKeys(array: unknown[]): boolean {
  if (array.length < INSPECTED_MIN_ITEMS) return Object.keys(array).length !== array.length;
  // `inspect` is the one public way to V8's list of keys that skips indexes.
  return inspect(array, NO_ITEMS) !== `[ ... ${array.length} more items ]`;
}

/** Uses `at`, because V8 boxes a whole array of floats to index it where it also indexes other arrays. */
function looksNumeric(array: unknown[]): boolean {
  return (
    array.length >= UNTAGGED_MIN_ITEMS &&
    typeof Array.prototype.at.call(array, 0) === 'number' &&
    typeof Array.prototype.at.call(array, -1) === 'number' &&
    typeof Array.prototype.at.call(array, array.length >>> 1) === 'number'
  );
}

/** The keys of an array other than its first `itemCount` indexes. */
function keysAfter(array: unknown[], itemCount: number): string[] {
  return Object.keys(array).filter((key) => !(Number(key) < itemCount && String(Number(key) >>> 0) === key));
}
