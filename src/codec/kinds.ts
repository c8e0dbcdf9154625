// Tells what kind of thing an object is, whichever realm made it.

import { errorClasses } from '../common/errors.js';
import { BINARY_TYPES } from './format.js';
import { Refusal } from './refusal.js';

// An import of node:util would load all of its lazy parts, in every worker.
export const { types, inspect } = process.getBuiltinModule('node:util');

/** The method by which refs, actor handles and placement groups say how they travel. */
export const HANDLE: unique symbol = Symbol.for('mobula.handle');

export interface HandleRecord {
  /** From 0 to 255. */
  kind: number;
  /** Travels beside the stream, in `Encoder.handles`. */
  id: number;
  /** Travels in the stream. */
  data?: unknown;
}

export interface Handle {
  [HANDLE](): HandleRecord;
}

export function isHandle(value: object): value is Handle {
  return typeof (value as Partial<Handle>)[HANDLE] === 'function';
}

/** `instance` is of a user's class or an unsupported one; `opaque` has no data to speak of. */
export type Kind =
  | 'object'
  | 'array'
  | 'map'
  | 'set'
  | 'date'
  | 'regexp'
  | 'boxed'
  | 'binary'
  | 'error'
  | 'instance'
  | 'opaque';

export interface ValueType {
  kind: Kind;
  /** The built-in class; for an error, the nearest class that every process knows. */
  name: string;
  /** Whether an object with this prototype really is one, unlike `Object.create(Map.prototype)`. */
  isGenuine(value: object): boolean;
}

export const ERROR_CLASSES = new Map<string, { prototype: object }>(
  Object.entries({
    ...{ Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError, AggregateError },
    ...errorClasses,
  }),
);

const always = (): boolean => true;
const PLAIN: ValueType = { kind: 'object', name: 'Object', isGenuine: always };
const INSTANCE: ValueType = { kind: 'instance', name: '', isGenuine: always };
const OPAQUE: ValueType = { kind: 'opaque', name: '', isGenuine: always };

const BUILT_INS: [Kind, readonly string[], ValueType['isGenuine']][] = [
  ['object', ['Object'], always],
  ['array', ['Array'], Array.isArray],
  ['map', ['Map'], types.isMap],
  ['set', ['Set'], types.isSet],
  ['date', ['Date'], types.isDate],
  ['regexp', ['RegExp'], types.isRegExp],
  ['boxed', ['Boolean', 'Number', 'String', 'BigInt'], types.isBoxedPrimitive],
  ['binary', ['ArrayBuffer'], types.isArrayBuffer],
  ['binary', BINARY_TYPES, ArrayBuffer.isView],
  ['opaque', ['Promise', 'WeakMap', 'WeakSet', 'WeakRef', 'SharedArrayBuffer', 'Symbol'], always],
];

const typeByPrototype = new WeakMap<object, ValueType>([
  [Buffer.prototype, { kind: 'binary', name: 'Buffer', isGenuine: ArrayBuffer.isView }],
]);

export function typeOf(value: object): ValueType {
  if (typeof value === 'function') return OPAQUE;
  const prototype: object | null = Object.getPrototypeOf(value);
  if (prototype === null) return Array.isArray(value) ? typeOf([]) : PLAIN;
  let type = typeByPrototype.get(prototype);
  if (type === undefined) typeByPrototype.set(prototype, (type = typeOfPrototype(prototype)));
  return type.isGenuine(value) ? type : INSTANCE;
}

function typeOfPrototype(prototype: object): ValueType {
  const name = builtInName(prototype);
  const builtIn = BUILT_INS.find(([, names]) => names.includes(name));
  if (builtIn) return { kind: builtIn[0], name, isGenuine: builtIn[2] };
  const chain = prototypeChain(prototype);
  const errorName = chain.map(errorClassName).find(Boolean);
  if (errorName) return { kind: 'error', name: errorName, isGenuine: always };
  // Such as node:querystring's results: in effect, objects with no prototype.
  return chain.every((link) => Reflect.ownKeys(link).length === 0) ? PLAIN : INSTANCE;
}

export function prototypeChain(prototype: object | null): object[] {
  const chain = [];
  for (; prototype !== null; prototype = Object.getPrototypeOf(prototype)) chain.push(prototype);
  return chain;
}

function classOf(prototype: object): { name: string; code?: unknown } | undefined {
  const type = Object.getOwnPropertyDescriptor(prototype, 'constructor')?.value;
  return typeof type === 'function' && type.prototype === prototype ? type : undefined;
}

const NATIVE_BODY = '() { [native code] }';

/** No source text can read `[native code]`, so a user's class named `Map` is not taken for the real one. */
function builtInName(prototype: object): string {
  const type = classOf(prototype);
  const source = type ? Function.prototype.toString.call(type) : '';
  return source.endsWith(NATIVE_BODY) ? source.slice('function '.length, -NATIVE_BODY.length) : '';
}

/** mobula's classes are matched by name and code, so that another copy of the package's count too. */
function errorClassName(prototype: object): string | undefined {
  const type = classOf(prototype);
  if (type?.name === 'DOMException') return type.name;
  const builtIn = builtInName(prototype);
  if (ERROR_CLASSES.has(builtIn)) return builtIn;
  const name: keyof typeof errorClasses = Object.getOwnPropertyDescriptor(prototype, 'name')?.value;
  return Object.hasOwn(errorClasses, name) && errorClasses[name].code === type?.code ? name : undefined;
}

/** The bytes that a buffer or view shows, not copied. */
export function visibleBytes(value: ArrayBuffer | ArrayBufferView): Uint8Array {
  try {
    if (!ArrayBuffer.isView(value)) return new Uint8Array(value, 0, value.byteLength);
    return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  } catch (error) {
    if ((error as Error).name !== 'RangeError') throw detached();
    throw new Refusal('it is larger than a Uint8Array can be in this version of Node. Split it.', error);
  }
}

export function detached(): Refusal {
  return new Refusal('a buffer in it has been detached or has shrunk. Pass a copy made before that.');
}

export function unsupported(value: unknown): Refusal {
  if (typeof value === 'function') {
    return new Refusal('it is a function. Pass the data that it needs, and import it where it is called.');
  }
  if (typeof value === 'symbol') return new Refusal('it is a symbol. Use a string instead.');
  if (types.isPromise(value)) return new Refusal('it is a Promise. Await it first.');
  if (types.isSharedArrayBuffer(value)) {
    return new Refusal(
      'it is a SharedArrayBuffer, which processes cannot share. Pass a typed array over it to send a copy.',
    );
  }
  const name = classOf(Object.getPrototypeOf(value))?.name;
  if (typeOf(value as object).kind === 'opaque') {
    return new Refusal(`it is a ${name}, whose contents cannot be copied. Pass plain data instead.`);
  }
  return new Refusal(
    `it is an instance of ${name || 'an unnamed class'}, and would arrive without its methods. Pass plain ` +
      `data, or call registerSerializer(${name || 'Class'}, { encode, decode }) in sender and receiver.`,
  );
}
