// Calls an experiment's callbacks, and keeps track of what they return and throw.
import type { Callback, Logger, Result, Trial } from '../types.js';

type Hook = keyof Callback;

export class Hooks {
  readonly #callbacks: readonly Callback[];
  readonly #loggers: readonly Logger[];
  readonly #onError: (error: unknown) => void;
  readonly #pending: Promise<unknown>[] = [];
  #endWait: ((value: unknown) => void) | undefined;
  #isExcused = false;

  constructor(callbacks: readonly Callback[], onError: (error: unknown) => void) {
    this.#callbacks = callbacks;
    this.#loggers = callbacks.filter(
      (callback): callback is Logger => 'rewind' in callback && 'flush' in callback,
    );
    this.#onError = onError;
  }

  /** One callback's error does not keep the others from their turn. */
  call<Name extends Hook>(name: Name, ...args: Parameters<Required<Callback>[Name]>): void {
    for (const callback of this.#callbacks) {
      try {
        const returned = (callback[name] as ((...given: unknown[]) => unknown) | undefined)?.apply(
          callback,
          args,
        );
        if (typeof (returned as Promise<unknown> | undefined)?.then !== 'function') continue;
        this.#pending.push(Promise.resolve(returned).catch(this.#onError));
      } catch (error) {
        this.#onError(error);
      }
    }
  }

  /** Resolves once all that the callbacks have returned so far has settled. Undefined if there is nothing. */
  settle(): Promise<unknown> | undefined {
    const isExcused = this.#isExcused;
    this.#isExcused = false;
    if (this.#pending.length === 0) return undefined;
    const settled = Promise.all(this.#pending.splice(0));
    return isExcused ? undefined : new Promise((resolve) => void settled.then((this.#endWait = resolve)));
  }

  /** Ends the `settle` that is under way, and the next. */
  stopWaiting(): void {
    this.#isExcused = true;
    this.#endWait?.(undefined);
  }

  rewind(trial: Trial, history: readonly Result[]): void {
    for (const logger of this.#loggers) logger.rewind(trial, history);
  }

  flush(): Promise<unknown> {
    return Promise.all(this.#loggers.map(async (logger) => logger.flush()));
  }
}
