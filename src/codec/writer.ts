// Writes primitives and raw bytes to a buffer that grows.

import { Scratch } from '../common/scratch.js';
import * as F from './format.js';
import { tooLarge } from './refusal.js';
import { unitAt, type RawBuffer } from './text.js';

/** Up to this length, a loop copies a string faster than a call into Node does. */
const LOOP_MAX_CHARS = 24;
const POOLED_MAX_CHARS = 256;
/** A pool costs about as much as this many inline strings. */
const INLINE_STRINGS = 2;
const CHUNK_ITEMS = 4096;
const NUMBER_MAX_BYTES = 9;
const GROWN_MIN_BYTES = 64 * 1024;
/** V8 answers at once for a string that it stores as one byte a character. */
const BEYOND_LATIN1 = /[\u0100-\uffff]/;

export class Writer {
  /** The stream is `bytes[0..length)`. This is the scratch buffer whenever the stream fits there. */
  bytes: Buffer;
  length = 0;
  private view: DataView;
  private capacityBytes: number;
  private readonly scratch: Buffer;
  private readonly grown = new Scratch();
  private inlineStrings = 0;
  private pool = '';
  /** -1 until a pool is begun. */
  private poolRoomChars = -1;
  private poolLinkAt = 0;

  constructor(scratch: Buffer) {
    this.bytes = this.scratch = scratch;
    this.view = viewOf(scratch);
    this.capacityBytes = Math.min(scratch.length, F.MAX_STREAM_BYTES);
  }

  protected rewind(): void {
    this.length = this.inlineStrings = this.poolLinkAt = 0;
    this.pool = '';
    this.poolRoomChars = -1;
    if (this.bytes !== this.scratch) this.moveTo(this.scratch);
    this.grown.release();
  }

  protected finish(): void {
    this.flushPool();
    // Room is reserved for the worst case, so a stream may have left a scratch buffer that it fits.
    if (this.bytes !== this.scratch && this.length <= this.scratch.length) this.moveTo(this.scratch);
  }

  private moveTo(buffer: Buffer): void {
    this.bytes.copy(buffer, 0, 0, this.length);
    this.bytes = buffer;
    this.view = viewOf(buffer);
    this.capacityBytes = Math.min(buffer.length, F.MAX_STREAM_BYTES);
  }

  private reserve(byteCount: number): void {
    if (this.length + byteCount > this.capacityBytes) this.grow(this.length + byteCount);
  }

  private grow(neededBytes: number): void {
    if (neededBytes > F.MAX_STREAM_BYTES) throw tooLarge('2 GB, not counting large typed arrays');
    // Pages that are never written cost nothing, while each move copies all that came before.
    const newBytes = Math.min(Math.max(neededBytes * 2, GROWN_MIN_BYTES), F.MAX_STREAM_BYTES);
    this.moveTo(this.grown.take(neededBytes, newBytes));
  }

  protected writeByte(byte: number): void {
    if (this.length === this.capacityBytes) this.grow(this.length + 1);
    this.bytes[this.length++] = byte;
  }

  protected writeHeader(tag: number, count: number): void {
    this.writeByte(tag);
    this.writeCount(count);
  }

  protected writeCount(count: number): void {
    for (; count > 0x7f; count >>>= 7) this.writeByte((count & 0x7f) | 0x80);
    this.writeByte(count);
  }

  protected writeBytes(source: Uint8Array): void {
    this.reserve(source.length);
    this.bytes.set(source, this.length);
    this.length += source.length;
  }

  protected writeWords(words: readonly number[]): void {
    this.reserve(words.length * 4);
    for (let i = 0; i < words.length; i++) this.view.setInt32(this.length + i * 4, words[i], true);
    this.length += words.length * 4;
  }

  protected writeNumber(value: number): void {
    this.reserve(NUMBER_MAX_BYTES);
    const bytes = this.bytes;
    const at = this.length;
    if (!isInt32(value)) {
      bytes[at] = F.FLOAT64;
      this.view.setFloat64(at + 1, value, true);
      this.length = at + 9;
    } else if (value >= 0 && value < F.INLINE_LIMIT) {
      bytes[at] = value;
      this.length = at + 1;
    } else {
      bytes[at] = F.INT32;
      this.view.setInt32(at + 1, value, true);
      this.length = at + 5;
    }
  }

  /** Writes the items untagged if all are numbers. Otherwise writes nothing and returns false. */
  protected writeNumberArray(items: unknown[]): boolean {
    const mayBeIntegers = Number.isInteger(Array.prototype.at.call(items, -1));
    return (
      (mayBeIntegers && this.writeUntagged(F.INT32_ARRAY, items, 4, fillInt32)) ||
      this.writeUntagged(F.FLOAT64_ARRAY, items, 8, fillFloat64)
    );
  }

  private writeUntagged(tag: number, items: unknown[], itemBytes: number, fill: typeof fillInt32): boolean {
    const start = this.length;
    const count = items.length;
    this.writeHeader(tag, count);
    for (let i = 0; i < count; i += CHUNK_ITEMS) {
      // V8 may convert an array that `fill` indexes to a slower kind, so it gets copies, not the caller's.
      const chunk = Array.prototype.slice.call(items, i, i + CHUNK_ITEMS);
      this.reserve(chunk.length * itemBytes);
      if (!fill(this.view, this.length, chunk)) {
        this.length = start;
        return false;
      }
      this.length += chunk.length * itemBytes;
    }
    return true;
  }

  protected writeString(text: string): void {
    const count = text.length;
    if (count > POOLED_MAX_CHARS) return this.writeInlineString(text);
    if (count > this.poolRoomChars) {
      if (this.inlineStrings++ < INLINE_STRINGS) return this.writeInlineString(text);
      this.beginPool();
    }
    this.pool += text;
    this.poolRoomChars -= count;
    if (count < F.INLINE_LIMIT) this.writeByte(F.SHORT_STRING + count);
    else this.writeHeader(F.POOLED_STRING, count);
  }

  private beginPool(): void {
    this.writeByte(F.NEXT_POOL);
    this.flushPool();
    this.reserve(4);
    this.poolLinkAt = this.length;
    this.length += 4;
    this.poolRoomChars = F.POOL_MAX_CHARS;
  }

  private flushPool(): void {
    if (this.poolLinkAt === 0) return;
    this.view.setInt32(this.poolLinkAt, this.length - this.poolLinkAt - 4, true);
    this.writeInlineString(this.pool);
    this.pool = '';
  }

  /** Latin-1 or UTF-16 rather than UTF-8: they are plain copies both ways, and keep lone surrogates. */
  protected writeInlineString(text: string): void {
    const count = text.length;
    if (count <= LOOP_MAX_CHARS && this.writeShortLatin1(text, count)) return;
    const isWide = BEYOND_LATIN1.test(text);
    const byteCount = isWide ? count * 2 : count;
    this.writeHeader(isWide ? F.UTF16_STRING : F.LATIN1_STRING, count);
    this.reserve(byteCount);
    const bytes = this.bytes as RawBuffer;
    if (isWide) bytes.ucs2Write(text, this.length, byteCount);
    else bytes.latin1Write(text, this.length, byteCount);
    this.length += byteCount;
  }

  private writeShortLatin1(text: string, count: number): boolean {
    this.reserve(2 + count);
    const bytes = this.bytes;
    let at = this.length;
    bytes[at++] = F.LATIN1_STRING;
    bytes[at++] = count;
    for (let i = 0; i < count; i++) {
      const unit = unitAt(text, i);
      if (unit > 0xff) return false;
      bytes[at++] = unit;
    }
    this.length = at;
    return true;
  }
}

function isInt32(value: number): boolean {
  return (value | 0) === value && (value !== 0 || 1 / value > 0);
}

function viewOf(buffer: Buffer): DataView {
  return new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
}

/** Returns false if an item is of another type. So does `fillFloat64`. */
function fillInt32(view: DataView, at: number, items: unknown[]): boolean {
  for (let i = 0; i < items.length; i++) {
    const item = items[i];
    if (typeof item !== 'number' || !isInt32(item)) return false;
    view.setInt32(at + i * 4, item, true);
  }
  return true;
}

function fillFloat64(view: DataView, at: number, items: unknown[]): boolean {
  for (let i = 0; i < items.length; i++) {
    const item = items[i];
    if (typeof item !== 'number') return false;
    view.setFloat64(at + i * 8, item, true);
  }
  return true;
}
