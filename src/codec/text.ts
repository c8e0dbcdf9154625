// The quickest ways between strings and bytes.

/** What `write` and `toString` call, after checks that cost as much as copying a short string. */
export interface RawBuffer extends Buffer {
  latin1Write(text: string, offset: number, byteCount: number): number;
  ucs2Write(text: string, offset: number, byteCount: number): number;
  latin1Slice(start: number, end: number): string;
  ucs2Slice(start: number, end: number): string;
}

/** `text.charCodeAt` is looked up anew for each character once V8 has seen a few kinds of string. */
export function unitAt(text: string, index: number): number {
  return String.prototype.charCodeAt.call(text, index);
}

/** For up to 8 characters, making too many and cutting them is quicker than a call into Node. */
export function latin1At(bytes: Buffer, at: number, count: number): string {
  if (count > 8 || at + 8 > bytes.length) return (bytes as RawBuffer).latin1Slice(at, at + count);
  // prettier-ignore
  const text = String.fromCharCode(
    bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3],
    bytes[at + 4], bytes[at + 5], bytes[at + 6], bytes[at + 7],
  );
  return text.substring(0, count);
}
