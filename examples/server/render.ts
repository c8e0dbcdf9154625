// The heavy work: draws the Mandelbrot set. The request decides how much memory and time that takes.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { crc32, deflateSync } from 'node:zlib';
import { runtimeContext, task } from 'mobula';

export const render = task(
  async (size: number, iterations: number) => {
    const { signal } = runtimeContext();
    // As in a PNG file, each row starts with a zero.
    const rows = new Uint8Array((size + 1) * size).fill(0);
    for (let y = 0; y < size; y++) {
      for (let x = 0; x < size; x++) {
        rows[y * (size + 1) + x + 1] = shade((3 * x) / size - 2.2, (3 * y) / size - 1.5, iterations);
      }
      // A signal is heard only between turns of the event loop.
      await nextTurn(undefined, { signal });
    }
    return png(size, rows);
  },
  { memory: '100MB', timeoutMs: 30_000 },
);

function shade(re: number, im: number, iterations: number): number {
  for (let step = 0, a = 0, b = 0; step < iterations; step++) {
    const square = a * a - b * b;
    b = 2 * a * b + im;
    a = square + re;
    if (a * a + b * b > 4) return Math.min(255, 8 * step);
  }
  return 0;
}

function png(size: number, rows: Uint8Array): Buffer {
  const uint32 = (n: number) => Buffer.from([n >>> 24, n >>> 16, n >>> 8, n]);
  const chunk = (type: string, ...parts: Buffer[]) => {
    const body = Buffer.concat([Buffer.from(type), ...parts]);
    return Buffer.concat([uint32(body.length - type.length), body, uint32(crc32(body))]);
  };
  const eightBitGrey = Buffer.from([8, 0, 0, 0, 0]);
  return Buffer.concat([
    Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'),
    chunk('IHDR', uint32(size), uint32(size), eightBitGrey),
    chunk('IDAT', deflateSync(rows)),
    chunk('IEND'),
  ]);
}
