// Turns whatever user code has thrown into a value that is sure to encode.

import { SerializationError } from '../common/errors.js';
import { decode } from './decoder.js';
import { Encoder } from './encoder.js';
import { inspect } from './kinds.js';

const DESCRIPTION_MAX_CHARS = 4096;

/**
 * A snapshot of the data in a thrown value, so that no getter or proxy can fail later.
 * A value that has no data, such as a function, becomes an error that describes it.
 */
export function encodableError(thrown: unknown): unknown {
  try {
    // Inside an error, what is not data is dropped.
    const carrier = snapshot(new Error('', { cause: thrown })) as Error;
    if ('cause' in carrier) return carrier.cause;
  } catch {
    // It is over a limit, or it resists being read.
  }
  return new SerializationError(`A value was thrown that cannot be serialized: ${describe(thrown)}`);
}

function snapshot(value: unknown): unknown {
  const encoder = new Encoder(Buffer.allocUnsafe(2048));
  encoder.encode(value, 'error');
  return decode(encoder.bytes, 0, encoder.length, {
    blob: (index) => encoder.blobs[index].slice().buffer,
    handle: (index) => encoder.handleObjects[index],
  });
}

function describe(thrown: unknown): string {
  try {
    return inspect(thrown, { depth: 0 }).slice(0, DESCRIPTION_MAX_CHARS);
  } catch {
    return `an unreadable ${typeof thrown}`;
  }
}
