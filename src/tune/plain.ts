// Reduces whatever a trial reports, or a config holds, to data that a text file can take.

/** Beyond these, a value is described rather than written, because a config is repeated in every result. */
const MAX_DEPTH = 32;
const MAX_BINARY_LENGTH = 10_000;

export type Scalar = string | number | boolean | null;
export type Plain = Scalar | Plain[] | { [key: string]: Plain };

/** A copy made of JSON's types, except that NaN and the infinities stay as they are. */
export function toPlain(value: unknown, ancestors: object[] = []): Plain {
  if (value === null || value === undefined) return null;
  if (typeof value === 'number' || typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value !== 'object') return String(value);
  if (ancestors.includes(value)) return '[Circular]';
  if (ancestors.length >= MAX_DEPTH) return '[Too deep]';
  ancestors.push(value);
  const plain = objectToPlain(value, ancestors);
  ancestors.pop();
  return plain;
}

function objectToPlain(value: object, ancestors: object[]): Plain {
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) {
    const isShort = 'length' in value && (value.length as number) <= MAX_BINARY_LENGTH;
    if (!isShort) return `[${value.constructor.name} of ${value.byteLength} bytes]`;
  }
  if (Array.isArray(value) || ArrayBuffer.isView(value) || value instanceof Set || value instanceof Map) {
    return Array.from(value as Iterable<unknown>, (item) => toPlain(item, ancestors));
  }
  if ('toJSON' in value && typeof value.toJSON === 'function') return toPlain(value.toJSON(), ancestors);
  if (value instanceof Error || value instanceof RegExp) return String(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, toPlain(item, ancestors)]));
}

/** The leaves of an object under keys such as `a/b`. An array is one leaf, as JSON. */
export function flatten(value: Plain, prefix = '', leaves = new Map<string, Scalar>()): Map<string, Scalar> {
  for (const [key, item] of Object.entries(value as Record<string, Plain>)) {
    if (Array.isArray(item)) leaves.set(prefix + key, JSON.stringify(item));
    else if (typeof item === 'object' && item !== null) flatten(item, `${prefix}${key}/`, leaves);
    else leaves.set(prefix + key, item);
  }
  return leaves;
}

/** The leaves of a config that tell a person something, which a ref's id does not. */
export function tellingLeaves(config: object): Map<string, Scalar> {
  const isRef = (leaf: Scalar): boolean => /^ObjectRef\([\da-f]+/.test(String(leaf));
  return new Map([...flatten(toPlain(config))].filter(([, leaf]) => !isRef(leaf)));
}

/** The fields that Tune fills in, apart from `config`. */
const FILLED_FIELDS = new Set([
  'training_iteration',
  'trial_id',
  'done',
  'timestamp',
  'time_this_iter_s',
  'time_total_s',
  'iterations_since_restore',
  'checkpoint_dir_name',
  'pid',
  'hostname',
]);

/** The leaves of a result that the trial itself reported. */
export function reportedLeaves(result: object): Map<string, Scalar> {
  const own = Object.entries(result).filter(([key]) => key !== 'config' && !FILLED_FIELDS.has(key));
  return flatten(toPlain(Object.fromEntries(own)));
}
