// Listens to an AbortSignal. One signal may serve thousands of calls, where Node would warn at the eleventh listener.
const callbacksOf = new WeakMap<AbortSignal, Set<() => void>>();

/** Returns the function that stops listening. The signal must not be aborted yet. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  let callbacks = callbacksOf.get(signal);
  if (!callbacks) {
    const all = (callbacks = new Set());
    callbacksOf.set(signal, all);
    signal.addEventListener('abort', () => all.forEach((call) => call()), { once: true });
  }
  callbacks.add(callback);
  return () => void callbacks.delete(callback);
}
