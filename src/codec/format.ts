// The stream's layout and limits: one flag byte, then one value, which is a tag and what follows it below.
// Counts are LEB128 and other numbers little-endian. Objects are numbered in the order in which they begin.
//
// Copying short strings one by one is slow, so they are joined into pools, and each leaves only its length.
// A pool is an inline string that is written once it is full: after the next NEXT_POOL tag, or after the value.

/** Raise it with any change to this file: checkpoints store streams. */
export const FORMAT_VERSION = 1;

/** A buffer or view of this size or more travels beside the stream, not in it. */
export const BLOB_MIN_BYTES = 64 * 1024;
export const MAX_STREAM_BYTES = 2 ** 31 - 1;
/** Below 2 ** 24, the most that a `Set` holds. */
export const MAX_OBJECTS = 16_000_000;
/** Leaves a third of the default stack free, since the size of a frame depends on how V8 compiled it. */
export const MAX_DEPTH = 2500;

export const POOL_MAX_CHARS = 4096;

// The flag byte. Only a graph has back references, so only its decoder keeps a table of objects.
export const TREE = 0;
export const GRAPH = 1;

// Three ranges of tags carry a number below INLINE_LIMIT. The first, from 0, is that integer itself.
export const INLINE_LIMIT = 0x40;
export const SHORT_STRING = 0x40; // + length, in the pool
export const EARLY_SHAPE = 0x80; // + shape number; a value for each key
export const FIRST_PLAIN_TAG = 0xc0;

export const UNDEFINED = 0xc0;
export const NULL = 0xc1;
export const FALSE = 0xc2;
export const TRUE = 0xc3;
export const INT32 = 0xc4;
export const FLOAT64 = 0xc5;
export const LATIN1_STRING = 0xc6; // length, bytes
export const UTF16_STRING = 0xc7; // length, code units
export const POOLED_STRING = 0xc8; // length, in the pool
export const NEXT_POOL = 0xc9; // the last pool if any, the int32 distance on to the next, a pooled string
export const BIGINT = 0xca; // a string of hexadecimal digits, after a minus sign if negative

export const NEW_SHAPE = 0xd0; // cache slot, Shape.definition, a value for each; takes the next shape number
export const LATE_SHAPE = 0xd1; // shape number, a value for each key
export const DICTIONARY = 0xd2; // properties: key and value in turn, then END
export const ARRAY = 0xd3; // length, items
export const IRREGULAR_ARRAY = 0xd4; // length, the items before the first hole, END, properties
export const INT32_ARRAY = 0xd5; // length, untagged items
export const FLOAT64_ARRAY = 0xd6; // length, untagged items
export const BACK_REFERENCE = 0xd7; // object number
export const END = 0xd8;

export const MAP = 0xe0; // key and value in turn, END
export const SET = 0xe1; // items, END
export const DATE = 0xe2; // a number
export const REGEXP = 0xe3; // source, flags
export const BOXED = 0xe4; // a primitive
export const BINARY = 0xe5; // index in BINARY_TYPES, byte length as a number, the bytes unless they are a blob
export const RESIZABLE_BUFFER = 0xe6; // greatest byte length as a number, then as BINARY after its index
export const ERROR = 0xe7; // class name, fields: key, whether enumerable and value in turn, then END
export const REGISTERED = 0xe8; // serializer name, state
export const REGISTERED_ERROR = 0xe9; // serializer name, state, fields
export const HANDLE_INDEX = 0xea; // kind byte, index among the handles, data

export const BINARY_TYPES: readonly string[] = [
  'ArrayBuffer',
  'Buffer',
  'DataView',
  'Int8Array',
  'Uint8Array',
  'Uint8ClampedArray',
  'Int16Array',
  'Uint16Array',
  'Int32Array',
  'Uint32Array',
  'Float16Array',
  'Float32Array',
  'Float64Array',
  'BigInt64Array',
  'BigUint64Array',
];
