// Makes a worker's writes to standard output and error finish before they return. Node would queue what a full pipe
// does not take, and that is lost when the worker is ended. The descriptor's blocking mode is no help: all processes
// share it, and each Node that opens its stream clears it.
import { sleepBlocking } from '../common/timers.js';

const { writeSync } = process.getBuiltinModule('node:fs');

const RETRY_MS = 1;

export function unbufferOutput(): void {
  for (const name of ['stdout', 'stderr'] as const) {
    const descriptor = Object.getOwnPropertyDescriptor(process, name)!;
    // Only on first use: a stream costs a worker time and memory.
    const get = (): unknown => {
      Object.defineProperty(process, name, descriptor);
      return unbuffered(process[name]);
    };
    Object.defineProperty(process, name, { ...descriptor, get });
  }
}

function unbuffered(stream: NodeJS.WriteStream & { fd: number }): NodeJS.WriteStream {
  stream._writev = undefined;
  stream._write = (chunk: string | Uint8Array, encoding, done) => {
    try {
      writeAll(stream.fd, typeof chunk === 'string' ? Buffer.from(chunk, encoding) : chunk);
    } catch (error) {
      return done(error as Error);
    }
    done();
  };
  return stream;
}

function writeAll(fd: number, bytes: Uint8Array): void {
  for (let written = 0; written < bytes.length;) {
    try {
      written += writeSync(fd, bytes, written);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') throw error;
      sleepBlocking(RETRY_MS);
    }
  }
}
