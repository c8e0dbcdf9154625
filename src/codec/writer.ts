// Writes primitives and raw bytes to a buffer that grows.

import * as F from './format.js';
import { tooLarge } from './refusal.js';
import { unitAt } from './shapes.js';

/** Up to this length, a loop copies a string faster than a call into Node does. */
const LOOP_MAX_CHARS = 24;
const POOLED_MAX_CHARS = 256;
/** A pool costs about as much as this many inline strings. */
const INLINE_STRINGS = 2;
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
  /** Fresh pages cost more than filling them, so a grown buffer is reused until it is collected. */
  private grown: WeakRef<Buffer> | undefined;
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
    let buffer = this.grown?.deref();
    if (buffer === undefined || buffer.length < neededBytes) {
      // Pages that are never written cost nothing, while each move copies all that came before.
      buffer = Buffer.allocUnsafeSlow(
        Math.min(Math.max(neededBytes * 2, GROWN_MIN_BYTES), F.MAX_STREAM_BYTES),
      );
      this.grown = new WeakRef(buffer);
    }
    this.moveTo(buffer);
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
    const start = this.length;
    const count = items.length;
    this.writeHeader(F.INT32_ARRAY, count);
    const first = this.length;
    this.reserve(count * 4);
    let end = fillInt32(this.view, first, items, count);
    if (end === 0) {
      this.reserve(count * 8);
      this.bytes[start] = F.FLOAT64_ARRAY;
      end = fillFloat64(this.view, first, items, count);
    }
    this.length = end || start;
    return end > 0;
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
    this.bytes.writeInt32LE(this.length - this.poolLinkAt - 4, this.poolLinkAt);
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
    this.length += this.bytes.write(text, this.length, byteCount, isWide ? 'utf16le' : 'latin1');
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

/** Returns where the items end, or 0 if one is of another type. So does `fillFloat64`. */
function fillInt32(view: DataView, at: number, items: unknown[], count: number): number {
  for (let i = 0; i < count; i++, at += 4) {
    const item = items[i];
    if (typeof item !== 'number' || !isInt32(item)) return 0;
    view.setInt32(at, item, true);
  }
  return at;
}

function fillFloat64(view: DataView, at: number, items: unknown[], count: number): number {
  for (let i = 0; i < count; i++, at += 8) {
    const item = items[i];
    if (typeof item !== 'number') return 0;
    view.setFloat64(at, item, true);
  }
  return at;
}
