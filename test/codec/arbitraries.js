// Random values of every kind that structuredClone takes.
import fc from 'fast-check';
import { partsOf } from './helpers.js';

export const VIEW_TYPES = [
  ...[Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array],
  ...[globalThis.Float16Array, Float32Array, Float64Array, BigInt64Array, BigUint64Array, DataView],
].filter(Boolean);

const unit = (max) => fc.integer({ min: 0, max }).map((code) => String.fromCharCode(code));
const text = fc.oneof(
  fc.string({ unit: unit(0xff) }),
  fc.string({ unit: unit(0xffff) }),
  fc.tuple(unit(0x17f), fc.nat(400)).map(([char, count]) => char.repeat(count)),
);
const key = fc.oneof(
  fc.constantFrom('a', 'b', '', '0', '7', '-1', '1.5', '__proto__', 'toString', 'x"y\n'),
  text,
);
const number = fc.oneof(fc.integer({ min: -2, max: 70 }), fc.integer(), fc.double());
const primitive = fc.oneof(number, text, fc.bigInt(), fc.constantFrom(true, false, null, undefined));

const buffer = fc.uint8Array({ maxLength: 9 }).map((bytes) => {
  return Uint8Array.from({ length: bytes.length * 8 }, (_, i) => bytes[i % bytes.length] + i).buffer;
});
const view = fc
  .tuple(fc.constantFrom(...VIEW_TYPES), buffer, fc.nat(2))
  .map(([View, bytes, skipped]) => new View(bytes, Math.min(skipped * 8, bytes.byteLength)));
const regExp = fc
  .tuple(
    fc.string({ unit: fc.constantFrom(...'a/.^$|\n€', '\\d+', '[\ud800]') }),
    fc.subarray([...'dgimsuy']),
  )
  .map(([source, flags]) => new RegExp(source, flags.join('')));
const errorType = fc.constantFrom(
  Error,
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
);

/** Each puts a value one level deeper. */
export const WRAPPERS = {
  objects: (next) => ({ next }),
  arrays: (next) => [next],
  maps: (next) => new Map([[0, next]]),
  sets: (next) => new Set([next]),
};
const chain = fc
  .array(fc.constantFrom(...Object.values(WRAPPERS)), { maxLength: 100, size: 'max' })
  .map((wrappers) => wrappers.reduce((next, wrap) => wrap(next), null));

function withProperties(target, entries) {
  for (const [name, value] of entries) {
    Object.defineProperty(target, name, { value, enumerable: true, writable: true, configurable: true });
  }
  return target;
}

const { value: tree } = fc.letrec((tie) => {
  const entries = (keys) => fc.array(fc.tuple(keys, tie('value')), { maxLength: 5 });
  const list = fc.oneof(
    fc.array(tie('value'), { maxLength: 5 }),
    fc.sparseArray(tie('value'), { maxLength: 3000, maxNumElements: 4 }),
    fc.array(fc.integer(), { minLength: 14, maxLength: 150 }),
    fc.array(fc.oneof({ arbitrary: number, weight: 30 }, primitive), { minLength: 14, maxLength: 40 }),
  );
  return {
    value: fc.oneof(
      { maxDepth: 4 },
      primitive,
      fc.oneof(fc.date(), buffer, view, regExp, primitive.map(Object), chain),
      fc
        .tuple(errorType, text, fc.option(primitive))
        .map(([Type, message, cause]) => new Type(message, cause === null ? {} : { cause })),
      list,
      fc.tuple(list, entries(key)).map(([array, named]) => withProperties(array, named)),
      entries(key).map((named) => withProperties({}, named)),
      entries(key).map((named) => withProperties(Object.create(null), named)),
      entries(tie('value')).map((pairs) => new Map(pairs)),
      fc.array(tie('value'), { maxLength: 5 }).map((items) => new Set(items)),
    ),
  };
});

/** Trees, with links added between their objects to make cycles and sharing. */
export const anyValue = fc
  .tuple(fc.array(tree, { maxLength: 8 }), fc.array(fc.tuple(fc.nat(), fc.nat()), { maxLength: 4 }))
  .map(([trees, links]) => {
    const objects = new Set([trees]);
    for (const object of objects) {
      for (const part of partsOf(object)) if (Object(part) === part) objects.add(part);
    }
    const all = [...objects];
    for (const [from, to] of links.map((link) => link.map((index) => all[index % all.length]))) {
      if (from instanceof Map) from.set('link', to);
      else if (from instanceof Set) from.add(to);
      else if (Array.isArray(from) || Object.getPrototypeOf(from) === Object.prototype) from.link = to;
    }
    return trees;
  });
