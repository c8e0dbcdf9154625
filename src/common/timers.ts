// The real clock and timers, taken at load, so that a test's fake timers cannot stall the runtime.
export const { setImmediate, setInterval, setTimeout, clearTimeout } =
  process.getBuiltinModule('node:timers');
export const { nextTick } = process;
const { hrtime } = process;

/** Above this, Node's timers fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** On the clock that all processes and the native side share. */
export function nowNs(): number {
  const time = hrtime();
  return time[0] * 1e9 + time[1];
}

export const nowMs = (): number => nowNs() / 1e6;

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
export const sleepBlocking = (ms: number): void =>
  void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
export const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** The promise's value, or undefined if that takes longer. */
export function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout;
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), ms)));
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}
