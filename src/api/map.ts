// `map`: a window of calls over inputs that are pulled lazily, with results in order.
import { InvalidArgumentError } from '../common/errors.js';
import { count, options, validate } from '../common/validate.js';
import type { ObjectRef } from '../store/ref.js';
import { abandon } from './cancel.js';
import { get } from './objects.js';

export interface MapOptions {
  /** How many calls may be unfinished or unread at once. Default: 8 for each that can run. */
  concurrency?: number;
}

const mapSchema = options({ concurrency: count(1) });
const CALLS_PER_SLOT = 8;

type Inputs = Iterable<unknown> | AsyncIterable<unknown>;

export function mapInOrder(
  inputs: Inputs,
  given: MapOptions = {},
  slots: () => number,
  start: (input: unknown) => ObjectRef,
): AsyncIterableIterator<unknown> {
  // Throws now if the function cannot be called at all.
  slots();
  const { concurrency } = validate('map()', mapSchema, given);
  const limit = (): number => concurrency ?? CALLS_PER_SLOT * Math.min(Math.max(1, slots()), 1024);
  if (!(Symbol.iterator in Object(inputs) || Symbol.asyncIterator in Object(inputs))) {
    throw new InvalidArgumentError(
      'map() takes an iterable or an async iterable of inputs, such as an array.',
    );
  }
  return results(new Window(inputs, limit, start));
}

async function* results(window: Window): AsyncGenerator<unknown, void, undefined> {
  try {
    for (let ref; (ref = window.first() ?? (await window.arrival()));) {
      const value = await get(ref);
      window.shift();
      yield value;
    }
  } finally {
    window.close();
  }
}

/** Fills itself in the background, so that a slow source of inputs never holds back a result. */
class Window {
  readonly #inputs: Inputs;
  readonly #concurrency: () => number;
  readonly #start: (input: unknown) => ObjectRef;
  readonly #refs = new Map<number, ObjectRef>();
  #firstPosition = 0;
  #filling: Promise<void> | undefined;
  #isFilled = false;
  #isClosed = false;
  #onChange: (() => void) | undefined;
  #onRoom: (() => void) | undefined;

  constructor(inputs: Inputs, concurrency: () => number, start: (input: unknown) => ObjectRef) {
    this.#inputs = inputs;
    this.#concurrency = concurrency;
    this.#start = start;
  }

  first(): ObjectRef | undefined {
    return this.#refs.get(this.#firstPosition);
  }

  /** The next call, or undefined at the end. An error of the inputs comes after the results before it. */
  async arrival(): Promise<ObjectRef | undefined> {
    if (!this.#filling) {
      this.#filling = this.#fill();
      void this.#filling
        .catch(() => {})
        .then(() => {
          this.#isFilled = true;
          this.#onChange?.();
        });
    }
    if (!this.first() && !this.#isFilled) await new Promise<void>((resolve) => (this.#onChange = resolve));
    if (!this.first()) await this.#filling;
    return this.first();
  }

  shift(): void {
    this.first()!.release();
    this.#refs.delete(this.#firstPosition++);
    this.#onRoom?.();
  }

  close(): void {
    this.#isClosed = true;
    this.#onRoom?.();
    // The last first, so that no worker is handed a call that is about to be cancelled.
    [...this.#refs.values()].reverse().forEach(abandon);
  }

  async #fill(): Promise<void> {
    for await (const input of this.#inputs) {
      if (this.#isClosed) return;
      this.#refs.set(this.#firstPosition + this.#refs.size, this.#start(input));
      this.#onChange?.();
      while (!this.#isClosed && this.#refs.size >= this.#concurrency())
        await new Promise<void>((resolve) => (this.#onRoom = resolve));
      if (this.#isClosed) return;
    }
  }
}
