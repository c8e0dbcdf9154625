// The real clock and timers, taken at load, so that a test's fake timers cannot stall the runtime.
export const { setImmediate, setInterval, setTimeout, clearInterval, clearTimeout } =
  process.getBuiltinModule('node:timers');
export const { nextTick } = process;
export const nowMs: () => number = performance.now.bind(performance);

const originNs = -nowMs() * 1e6 + Number(process.hrtime.bigint());
/** The same moment on the clock that all processes and the native side share. */
export const toNativeNs = (ms: number): number => originNs + ms * 1e6;
export const nowNs = (): number => toNativeNs(nowMs());

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
export const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** The promise's value, or undefined if that takes longer. */
export function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout;
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), ms)));
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}
