// Starts a process that cannot outlive this one, and waits for the line by which it says that it is ready.
import { spawn, type SpawnOptions } from 'node:child_process';
import { createInterface } from 'node:readline';
import { RuntimeStateError } from '../common/errors.js';

const START_TIMEOUT_MS = 30_000;
const KEPT_LINES = 50;

export interface Child {
  pid: number;
  /** Its exit code, or null after a signal. */
  exited: Promise<number | null>;
  /** The last lines of its standard error. */
  log(): string;
  /** Does nothing once it has exited. */
  signal(signal: NodeJS.Signals): void;
}

/** With `echoes`, what it says afterwards goes to this process's standard error. */
export async function startChild(
  command: string[],
  readyLine: RegExp,
  { echoes, ...options }: Pick<SpawnOptions, 'cwd' | 'env'> & { echoes?: boolean } = {},
): Promise<Child> {
  const child = spawn('setpriv', ['--pdeathsig', 'KILL', ...command], {
    ...options,
    stdio: ['ignore', 'inherit', 'pipe'],
  });
  const lines: string[] = [];
  const log = (): string => lines.join('\n');
  const exited = new Promise<number | null>((resolve) => child.once('exit', resolve));
  let isReady = false;
  let timer: NodeJS.Timeout | undefined;
  await new Promise<void>((resolve, reject) => {
    const fail = (why: string): void => {
      child.kill('SIGKILL');
      reject(new RuntimeStateError(`${command[0]} ${why}:\n${log()}`));
    };
    createInterface({ input: child.stderr }).on('line', (line) => {
      if (lines.push(line) > KEPT_LINES) lines.shift();
      if (isReady && echoes) console.error(line);
      if ((isReady ||= readyLine.test(line))) resolve();
    });
    child.once('error', (error) => fail(`needs setpriv, from util-linux, to start (${error.message})`));
    child.once('close', () => fail('ended before it was ready'));
    timer = setTimeout(() => fail(`was not ready after ${START_TIMEOUT_MS} ms`), START_TIMEOUT_MS);
  }).finally(() => clearTimeout(timer));
  return { pid: child.pid!, exited, log, signal: (signal) => void child.kill(signal) };
}
