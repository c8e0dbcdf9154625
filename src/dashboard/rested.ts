// Keeps the cost of watching to a small share of the time, however large what is watched grows.

const MIN_REST_MS = 1000;
const MAX_REST_MS = 15_000;
const REST_FACTOR = 10;

export const restAfterMs = (workedMs: number): number =>
  Math.min(MAX_REST_MS, Math.max(MIN_REST_MS, REST_FACTOR * workedMs));

/** The same function, except that its last answer stands while it works and while it rests. */
export function rested<T>(read: () => Promise<T>): () => Promise<T> {
  let latest: Promise<T>;
  let staleAtMs = 0;
  return () => {
    const startMs = performance.now();
    if (startMs < staleAtMs) return latest;
    staleAtMs = Infinity;
    return (latest = read().finally(() => (staleAtMs = startMs + restAfterMs(performance.now() - startMs))));
  };
}
