// The calls of the scale benchmark.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { actor, task } from 'mobula';

export const echo = task((value) => value);

/** Holds a CPU until the file exists. */
export const block = task(async (path) => {
  while (!existsSync(path)) await sleep(2);
});

/** The processor time that its worker has used. */
export const stamp = task(() => {
  const { user, system } = process.cpuUsage();
  return { processorUs: user + system };
});

export const Idler = actor(
  class {
    ping() {}
  },
);
