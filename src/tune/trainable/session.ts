// One attempt at a trial, inside its runner. The trainable stands still at each result until the driver answers.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { get, put, serialize } from 'mobula';
import { InvalidArgumentError, TuneError } from '../../common/errors.js';
import type { Report } from '../core/messages.js';
import type { Config, Metrics, ReadableCheckpoint } from '../types.js';
import { Checkpoint, release, wrongKind, type Content } from './checkpoint.js';
import type { Context } from './context.js';

export interface SessionSpec {
  trialId: string;
  directory: string;
  config: Config;
  checkpoint?: Content;
  /** False for the ranks whose results do not count. */
  isHeard: boolean;
}

/** A result as it travels. Its metrics are bytes, so that what cannot be stored is refused inside `report`. */
export type SentResult = [
  metrics: Uint8Array,
  /** `'returned'`: it is what the trainable has returned, so there is nothing left to halt. */
  offer: Report['checkpoint'] | 'returned',
  timestampS: number,
  durationS: number,
  iterationsSinceRestore: number,
];

export type Message = 'started' | 'returned' | SentResult;

export const isLast = (message: Message): boolean => message === 'returned' || message[1] === 'returned';

/** Runs the trainable in one of its forms, and gives what that returns. */
export type Body = (session: Session) => Promise<unknown>;

/** A place at which the trainable waits. */
interface Stop {
  message: Message;
  state?: () => unknown;
  resolve(): void;
  reject(reason: unknown): void;
}

const ignore = (): void => {};

export class Session {
  readonly spec: SessionSpec;
  readonly context: Context;
  /** Settles with the trainable. */
  readonly #outcome: Promise<Message>;
  readonly #aborter = new AbortController();
  readonly #unsent: Stop[] = [];
  #sent: Stop | undefined;
  #receiver: ((message: Message | Promise<Message>) => void) | undefined;
  #captured: Content | undefined;
  #awaitedState: Stop | undefined;
  #iterationStartMs = 0;
  #resultCount = 0;
  #isOver = false;

  constructor(spec: SessionSpec, body: Body) {
    this.spec = spec;
    this.context = this.#createContext();
    this.#outcome = this.#run(body);
    this.#outcome.catch(ignore);
  }

  /** Lets the trainable run to its next stop. Rejects with its error. */
  next(): Message | Promise<Message> {
    release(this.#captured);
    if (this.#awaitedState === this.#sent) this.#awaitedState = undefined;
    if (this.#unsent.length === 0) this.#iterationStartMs = performance.now();
    this.#sent?.resolve();
    this.#sent = this.#unsent.shift();
    if (this.#sent) return this.#sent.message;
    return this.#isOver ? this.#outcome : new Promise((resolve) => (this.#receiver = resolve));
  }

  /** The checkpoint of the result at which the trainable stands. */
  async capture(): Promise<Content> {
    const state = await this.#sent!.state!();
    if (state instanceof Checkpoint)
      return { kind: 'directory', path: checkedPath(state, this.spec.directory) };
    release(this.#captured);
    return (this.#captured = { kind: 'value', ref: await put(state, { quota: false }) });
  }

  /** Resolves once the trainable has unwound. */
  async halt(): Promise<void> {
    const reason = new TuneError(`Trial ${this.spec.trialId} is to pause or stop. Let this error pass.`);
    this.#aborter.abort(Object.assign(reason, { name: 'AbortError' }));
    for (const stop of [this.#sent, ...this.#unsent.splice(0)]) stop?.reject(reason);
    this.#sent = this.#awaitedState = undefined;
    release(this.#captured);
    await this.#outcome.catch((error) => {
      const isEcho = error?.name === 'AbortError' || error?.cause === reason;
      if (!isEcho) console.error(`Trial ${this.spec.trialId} threw as it was being stopped:`, error);
    });
  }

  /** The trainable is set up, and waits to be told to run. */
  started(): Promise<void> {
    return this.#waitAt('started');
  }

  report(given: unknown, checkpoint: Report['checkpoint'], state?: () => unknown): Promise<void> {
    return this.#waitAt(this.#resultOf(metricsOf(given), checkpoint), state);
  }

  #resultOf(metrics: Metrics, offer: SentResult[1]): SentResult {
    const [bytes, nowMs] = [serialize(metrics), performance.now()];
    const durationS = (nowMs - this.#iterationStartMs) / 1000;
    this.#iterationStartMs = nowMs;
    return [bytes, offer, Date.now() / 1000, durationS, ++this.#resultCount];
  }

  async #run(body: Body): Promise<Message> {
    try {
      const last = await body(this);
      return last === undefined ? 'returned' : this.#resultOf({ ...metricsOf(last), done: true }, 'returned');
    } finally {
      this.#isOver = true;
      release(this.spec.checkpoint);
      // By the next microtask the outcome exists, even if the body has thrown at once.
      queueMicrotask(() => this.#receiver?.(this.#outcome));
    }
  }

  #waitAt(message: Message, state?: () => unknown): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#aborter.signal.throwIfAborted();
      if (message !== 'started' && !this.spec.isHeard) return void setImmediate(resolve);
      const stop = { message, state, resolve, reject };
      if (state) this.#awaitedState = stop;
      if (!this.#receiver) return void this.#unsent.push(stop);
      this.#sent = stop;
      this.#receiver(message);
      this.#receiver = undefined;
    });
  }

  #reportForUser(metrics: unknown, options: { checkpoint?: unknown } = {}): Promise<void> {
    // A timer that has outlived its trial. Throwing could crash the runner under the trial that now has it.
    if (this.#isOver) return new Promise(ignore);
    const { checkpoint, ...unknown } = options;
    for (const key in unknown) {
      throw new InvalidArgumentError(`ctx.report(): unknown option "${key}". The only option is checkpoint.`);
    }
    // A checkpoint is read after its result has been judged, so the trainable must leave it alone until then.
    if (this.#awaitedState) {
      throw new TuneError('ctx.report() with a checkpoint must be awaited before the next report.');
    }
    const reported =
      checkpoint === undefined
        ? this.report(metrics, 'none')
        : this.report(metrics, 'offered', () => checkpoint);
    // A report that nobody awaits must not crash the runner when the trial is stopped.
    reported.catch(ignore);
    return reported;
  }

  #createContext(): Context {
    const { trialId, directory, checkpoint } = this.spec;
    return {
      trialId,
      signal: this.#aborter.signal,
      checkpoint: checkpoint && readable(checkpoint),
      report: (metrics, options) => this.#reportForUser(metrics, options),
      get directory() {
        mkdirSync(directory, { recursive: true });
        return directory;
      },
    };
  }
}

function checkedPath({ path }: Checkpoint, trialDirectory: string): string {
  if (!join(trialDirectory, '/').startsWith(join(path, '/'))) return path;
  throw new InvalidArgumentError(
    `${path} cannot be a checkpoint, because checkpoints are kept inside it. Use a directory of its own.`,
  );
}

function readable(content: Content): ReadableCheckpoint {
  return {
    load: () => (content.kind === 'value' ? get(content.ref) : Promise.reject(wrongKind(content.kind))),
    asDirectory: () =>
      content.kind === 'directory' ? Promise.resolve(content.path) : Promise.reject(wrongKind(content.kind)),
  };
}

function metricsOf(given: unknown): Metrics {
  if (typeof given === 'number') return { _metric: given };
  if (Object.prototype.toString.call(given) === '[object Object]') return given as Metrics;
  throw new InvalidArgumentError(
    `A trial's result must be an object of metrics or a number, but is ${inspect(given, { depth: 0 })}.`,
  );
}
