// The threads that do the runtime's disk work, started on first use.
import type { Piscina } from 'piscina';
import type { default as run, Transfer } from './disk-thread.js';
import { packageRoot } from './native.js';

export type { Transfer };

export const DISK_THREADS = 2;

let pool: Promise<Piscina> | undefined;

async function startPool(): Promise<Piscina> {
  const { Piscina } = await import('piscina');
  const filename = `${packageRoot()}/dist/disk-thread.js`;
  // No loader of the user's is needed there.
  return new Piscina({
    filename,
    minThreads: 0,
    maxThreads: DISK_THREADS,
    idleTimeout: 5000,
    execArgv: [],
    env: {},
  });
}

/** Resolves to the checksum of each transfer. */
export async function transfer(transfers: Transfer[]): Promise<number[]> {
  const outcome: ReturnType<typeof run> = await (await (pool ??= startPool())).run(transfers);
  if (Array.isArray(outcome)) return outcome;
  throw Object.assign(outcome.error, { code: outcome.code });
}
