// The two ends of an actor's life in its worker: making the instance, and disposing of it.
import { encodableError } from '../codec/index.js';
import { setTimeout } from '../common/timers.js';
import type { Client } from '../protocol/client.js';

export type Instance = Record<PropertyKey, unknown>;

const FAILED_START_EXIT_MS = 1000;

export async function construct(Class: unknown, args: unknown[]): Promise<{ instance: Instance }> {
  const instance = new (Class as new (...args: unknown[]) => Instance)(...args);
  if (typeof instance.setup === 'function') await instance.setup();
  // Boxed, as it may have a `then`.
  return { instance };
}

/** The node ends this process on the answer, unless that is of a class that only this process can decode. */
export function failedStart(client: Client, thrown: unknown): { thrown: unknown } {
  client.tell('lastWords', String((thrown as Error | undefined)?.stack));
  setTimeout(() => process.exit(1), FAILED_START_EXIT_MS);
  return { thrown: encodableError(thrown) };
}

export async function disposeAndExit(instance: Instance | undefined): Promise<never> {
  const dispose = instance?.[Symbol.asyncDispose] ?? instance?.[Symbol.dispose];
  try {
    if (typeof dispose === 'function') await dispose.call(instance);
  } catch (error) {
    console.error('mobula: an actor threw while it was being disposed of:', error);
  }
  process.exit(0);
}
