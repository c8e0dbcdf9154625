// Keeps a block of text below everything else that is printed on a terminal.
import type { WriteStream } from 'node:tty';

const ERASE_BELOW = '\x1b[J';
const WRAP_OFF = '\x1b[?7l';
const WRAP_ON = '\x1b[?7h';

let isTaken = false;

/**
 * The cursor rests at the top of the block rather than below it. So a redraw erases only downwards, and never takes
 * with it a line that another process has printed in between.
 */
export class LiveRegion {
  readonly #write: (text: string) => void;
  readonly #unwatch: (() => void)[];
  #isDrawn = false;
  #isMidLine = false;

  /** Undefined unless the stream is a terminal that can move its cursor and has no live region yet. */
  static open(stream: WriteStream): LiveRegion | undefined {
    return stream.isTTY && process.env.TERM !== 'dumb' && !isTaken ? new LiveRegion(stream) : undefined;
  }

  private constructor(stream: WriteStream) {
    isTaken = true;
    this.#write = stream.write.bind(stream);
    const terminals = new Set([stream, process.stdout, process.stderr].filter((each) => each.isTTY));
    this.#unwatch = [...terminals].map((terminal) => this.#eraseBeforeWrites(terminal));
  }

  draw(lines: string[]): void {
    if (this.#isMidLine) return;
    this.#write(`${ERASE_BELOW}${WRAP_OFF}${lines.join('\n')}\n${WRAP_ON}\x1b[${lines.length}A`);
    this.#isDrawn = true;
  }

  close(): void {
    this.#erase();
    for (const unwatch of this.#unwatch) unwatch();
    isTaken = false;
  }

  #erase(): void {
    if (this.#isDrawn) this.#write(ERASE_BELOW);
    this.#isDrawn = false;
  }

  #eraseBeforeWrites(stream: WriteStream): () => void {
    const { write } = stream;
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
      this.#erase();
      if (chunk.length > 0) this.#isMidLine = chunk.at(-1) !== '\n' && chunk.at(-1) !== 0x0a;
      return Reflect.apply(write, stream, [chunk, ...rest]);
    };
    return () => (stream.write = write);
  }
}
