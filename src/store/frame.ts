// How an encoded value lies in an object: its stream, then each large buffer at the next multiple of 64 bytes.
import type { Id } from './native.js';

export interface Payload {
  /** The stream is `bytes[0..length)`. */
  bytes: Uint8Array;
  length: number;
  blobs: readonly Uint8Array[];
  handles: readonly Id[];
}

/** Written out, since the store's pages may still hold an earlier object's bytes, which a saved file would get. */
const PADDING = new Uint8Array(64);

export const blobOffsetAfter = (endOffset: number): number => Math.ceil(endOffset / 64) * 64;

export function frameBytes({ length, blobs }: Payload): number {
  return blobs.reduce((endOffset, blob) => blobOffsetAfter(endOffset) + blob.length, length);
}

export function forEachPart(payload: Payload, visit: (offset: number, bytes: Uint8Array) => void): void {
  visit(0, payload.bytes.subarray(0, payload.length));
  let endOffset = payload.length;
  for (const blob of payload.blobs) {
    const offset = blobOffsetAfter(endOffset);
    if (offset > endOffset) visit(endOffset, PADDING.subarray(0, offset - endOffset));
    visit(offset, blob);
    endOffset = offset + blob.length;
  }
}
