// Runs in a thread: copies bytes between files, the segment being one, and checksums them on the way.
import { readSync, writeSync } from 'node:fs';
import { crc32 } from 'node:zlib';

export interface Transfer {
  from: { fd: number; offset: number };
  to: { fd: number; offset: number };
  sizeBytes: number;
}

/** Small enough to stay in the processor's cache between the read, the checksum and the write. */
const chunk = Buffer.allocUnsafeSlow(256 * 1024);

/** An error that is thrown across threads loses its `code`, so that is returned beside it. */
export default function run(transfers: Transfer[]): number[] | { error: Error; code: string | undefined } {
  try {
    return transferAll(transfers);
  } catch (error) {
    return { error: error as Error, code: (error as NodeJS.ErrnoException).code };
  }
}

/** The CRC-32 of each transfer; -1 if its source ended early. */
function transferAll(transfers: Transfer[]): number[] {
  return transfers.map(({ from, to, sizeBytes }) => {
    let checksum = 0;
    for (let done = 0; done < sizeBytes;) {
      const length = readSync(
        from.fd,
        chunk,
        0,
        Math.min(chunk.length, sizeBytes - done),
        from.offset + done,
      );
      if (length === 0) return -1;
      checksum = crc32(chunk.subarray(0, length), checksum);
      for (let written = 0; written < length;) {
        written += writeSync(to.fd, chunk, written, length - written, to.offset + done + written);
      }
      done += length;
    }
    return checksum;
  });
}
