// Reads primitives and raw bytes from a stream that may be damaged.

import { SerializationError } from '../common/errors.js';
import * as F from './format.js';
import { latin1At, type RawBuffer } from './text.js';

/** V8 starts a longer array as a hash table, which is slow to fill. */
export const PREALLOCATED_MAX_ITEMS = 2 ** 25;
const NO_BYTES: Buffer = Buffer.alloc(0);

/** A view of the stream itself would cost more to make than a small value costs to read. */
const float = new Float64Array(1);
const floatWords = new Int32Array(float.buffer);

export function damaged(cause?: unknown): SerializationError {
  return new SerializationError(
    'Cannot deserialize a value: its bytes are damaged, or were written by another version of mobula.',
    cause === undefined ? undefined : { cause },
  );
}

function int32At(bytes: Buffer, at: number): number {
  return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
}

export class Reader {
  protected bytes = NO_BYTES;
  protected at = 0;
  protected end = 0;
  /** A string cut from the pool may keep all of it alive, which is why pools are small. */
  private pool = '';
  private poolChars = 0;
  private poolOffset = 0;
  /** Where the pool lies in the stream; 0 until there is one. */
  private poolStart = 0;
  private poolEnd = 0;

  protected open(bytes: Buffer, start: number, end: number): void {
    this.bytes = bytes;
    this.at = start;
    this.end = Math.min(end, bytes.length);
    this.poolChars = this.poolOffset = this.poolStart = 0;
  }

  protected close(): void {
    this.skipPool();
    this.bytes = NO_BYTES;
    this.pool = '';
  }

  /** Steps over so many bytes, and returns where they start. */
  protected take(byteCount: number): number {
    const at = this.at;
    if (byteCount > this.end - at) throw damaged();
    this.at = at + byteCount;
    return at;
  }

  protected readByte(): number {
    if (this.at >= this.end) throw damaged();
    return this.bytes[this.at++];
  }

  /** Steps over an END tag, if that comes next. */
  protected atEnd(): boolean {
    if (this.bytes[this.at] !== F.END) return false;
    this.at++;
    return true;
  }

  protected readCount(): number {
    let count = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.readByte();
      count |= (byte & 0x7f) << shift;
      if (byte < 0x80) return count >>> 0;
    }
    throw damaged();
  }

  protected readInt32(): number {
    return int32At(this.bytes, this.take(4));
  }

  protected readFloat64(): number {
    const at = this.take(8);
    floatWords[0] = int32At(this.bytes, at);
    floatWords[1] = int32At(this.bytes, at + 4);
    return float[0];
  }

  protected readNumber(): number {
    const tag = this.readByte();
    if (tag < F.INLINE_LIMIT) return tag;
    if (tag === F.INT32) return this.readInt32();
    if (tag === F.FLOAT64) return this.readFloat64();
    throw damaged();
  }

  // Two functions, so that V8 learns a separate element type for each one's arrays.
  protected readInt32Array(): number[] {
    const count = this.readCount();
    const view = this.takeView(count * 4);
    const items = new Array<number>(Math.min(count, PREALLOCATED_MAX_ITEMS));
    for (let i = 0; i < count; i++) items[i] = view.getInt32(i * 4, true);
    return items;
  }

  protected readFloat64Array(): number[] {
    const count = this.readCount();
    const view = this.takeView(count * 8);
    const items = new Array<number>(Math.min(count, PREALLOCATED_MAX_ITEMS));
    for (let i = 0; i < count; i++) items[i] = view.getFloat64(i * 8, true);
    return items;
  }

  private takeView(byteCount: number): DataView {
    return new DataView(this.bytes.buffer, this.bytes.byteOffset + this.take(byteCount), byteCount);
  }

  protected readString(tag = this.readByte()): string {
    if (tag === F.NEXT_POOL) {
      this.loadPool();
      tag = this.readByte();
    }
    if (tag >= F.SHORT_STRING && tag < F.EARLY_SHAPE) return this.readPooled(tag - F.SHORT_STRING);
    return tag === F.POOLED_STRING ? this.readPooled(this.readCount()) : this.readInlineString(tag);
  }

  protected readPooled(count: number): string {
    const offset = this.poolOffset;
    if (count > this.poolChars - offset) throw damaged();
    return String.prototype.substring.call(this.pool, offset, (this.poolOffset = offset + count));
  }

  private readInlineString(tag: number): string {
    const count = this.readCount();
    if (tag === F.LATIN1_STRING) return latin1At(this.bytes, this.take(count), count);
    if (tag !== F.UTF16_STRING) throw damaged();
    return (this.bytes as RawBuffer).ucs2Slice(this.take(count * 2), this.at);
  }

  private loadPool(): void {
    this.skipPool();
    const distance = this.readInt32() >>> 0;
    const resumeAt = this.take(distance);
    this.poolStart = this.at;
    this.pool = this.readInlineString(this.readByte());
    this.poolEnd = this.at;
    this.poolChars = this.pool.length;
    this.poolOffset = 0;
    this.at = resumeAt;
  }

  private skipPool(): void {
    if (this.poolStart === 0) return;
    if (this.at !== this.poolStart) throw damaged();
    this.at = this.poolEnd;
  }

  /** Steps over these words, if they come next. */
  protected skipWords(words: readonly number[]): boolean {
    const { bytes, at } = this;
    if (words.length * 4 > this.end - at) return false;
    for (let i = 0; i < words.length; i++) if (int32At(bytes, at + i * 4) !== words[i]) return false;
    this.at += words.length * 4;
    return true;
  }

  protected readKey(): string {
    const count = this.readInt32() >>> 0;
    const at = this.take(Math.ceil(count / 2) * 4);
    return (this.bytes as RawBuffer).ucs2Slice(at, at + count * 2);
  }

  protected readBigInt(): bigint {
    const digits = this.readString();
    return digits[0] === '-' ? -BigInt(`0x${digits.slice(1)}`) : BigInt(`0x${digits}`);
  }
}
