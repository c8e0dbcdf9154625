// Reads primitives and raw bytes from a stream that may be damaged.

import { SerializationError } from '../common/errors.js';
import * as F from './format.js';

/**
 * Short strings are cut from one decoded stretch of the stream, which saves a call into Node for each.
 * A cut string may keep its stretch alive, so the stretch is small.
 */
const WINDOW_BYTES = 1024;
const WINDOWED_MAX_BYTES = 256;
const NO_BYTES: Buffer = Buffer.alloc(0);

const float = new Float64Array(1);
const floatBytes = new Uint8Array(float.buffer);
/** Keys seen lately, by a hash of their bytes. V8 has interned them, so they compare and index quickly. */
const recentKeys = new Array<string>(4096).fill('');

export function damaged(cause?: unknown): SerializationError {
  return new SerializationError(
    'Cannot deserialize a value: its bytes are damaged, or were written by another version of mobula.',
    cause === undefined ? undefined : { cause },
  );
}

export class Reader {
  protected bytes = NO_BYTES;
  protected at = 0;
  protected end = 0;
  private start = 0;
  private latin1Window = '';
  private latin1WindowStart = 0;
  private utf16Window = '';
  private utf16WindowStart = 0;

  protected open(bytes: Buffer, start: number, end: number): void {
    this.bytes = bytes;
    this.at = this.start = this.latin1WindowStart = this.utf16WindowStart = start;
    this.end = Math.min(end, bytes.length);
  }

  protected close(): void {
    this.bytes = NO_BYTES;
    this.latin1Window = this.utf16Window = '';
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
    const bytes = this.bytes;
    const at = this.take(4);
    return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
  }

  protected readFloat64(): number {
    const bytes = this.bytes;
    const at = this.take(8);
    for (let i = 0; i < 8; i++) floatBytes[i] = bytes[at + i];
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
    const items = new Array<number>(count);
    for (let i = 0; i < count; i++) items[i] = view.getInt32(i * 4, true);
    return items;
  }

  protected readFloat64Array(): number[] {
    const count = this.readCount();
    const view = this.takeView(count * 8);
    const items = new Array<number>(count);
    for (let i = 0; i < count; i++) items[i] = view.getFloat64(i * 8, true);
    return items;
  }

  private takeView(byteCount: number): DataView {
    return new DataView(this.bytes.buffer, this.bytes.byteOffset + this.take(byteCount), byteCount);
  }

  protected readString(): string {
    const tag = this.readByte();
    if (isShortString(tag)) return this.readLatin1(tag - F.SHORT_STRING);
    if (tag === F.LATIN1_STRING) return this.readLatin1(this.readCount());
    if (tag === F.UTF16_STRING) return this.readUtf16();
    throw damaged();
  }

  protected readLatin1(count: number): string {
    const at = this.take(count);
    let offset = at - this.latin1WindowStart;
    if (offset + count > this.latin1Window.length) {
      if (count > WINDOWED_MAX_BYTES) return this.bytes.toString('latin1', at, at + count);
      this.latin1Window = this.bytes.toString('latin1', at, Math.min(at + WINDOW_BYTES, this.end));
      this.latin1WindowStart = at;
      offset = 0;
    }
    return this.latin1Window.substring(offset, offset + count);
  }

  protected readUtf16(): string {
    const count = this.readCount();
    this.take((this.at - this.start) & 1);
    const at = this.take(count * 2);
    let offset = (at - this.utf16WindowStart) >>> 1;
    if (offset + count > this.utf16Window.length) {
      if (count * 2 > WINDOWED_MAX_BYTES) return this.bytes.toString('utf16le', at, at + count * 2);
      this.utf16Window = this.bytes.toString('utf16le', at, Math.min(at + WINDOW_BYTES, this.end));
      this.utf16WindowStart = at;
      offset = 0;
    }
    return this.utf16Window.substring(offset, offset + count);
  }

  /** Reads a string that is likely to have come before, in this stream or an earlier one. */
  protected readKey(): string {
    const bytes = this.bytes;
    if (!isShortString(bytes[this.at])) return this.readString();
    const count = this.readByte() - F.SHORT_STRING;
    const at = this.take(count);
    let hash = count;
    for (let i = 0; i < count; i++) hash = (Math.imul(hash, 31) + bytes[at + i]) | 0;
    const slot = hash & (recentKeys.length - 1);
    const key = recentKeys[slot];
    if (key.length === count) {
      let i = 0;
      while (i < count && key.charCodeAt(i) === bytes[at + i]) i++;
      if (i === count) return key;
    }
    return (recentKeys[slot] = bytes.toString('latin1', at, at + count));
  }

  protected readBigInt(): bigint {
    const digits = this.readString();
    return digits[0] === '-' ? -BigInt(`0x${digits.slice(1)}`) : BigInt(`0x${digits}`);
  }
}

function isShortString(tag: number): boolean {
  return tag >= F.SHORT_STRING && tag < F.EARLY_SHAPE;
}
