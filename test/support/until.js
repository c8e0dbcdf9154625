// Waits for a state, never for a length of time.
import { setTimeout as delay } from 'node:timers/promises';

export async function until(condition, timeoutMs = 30_000) {
  for (const deadlineMs = performance.now() + timeoutMs; ; await delay(5)) {
    const result = await condition();
    if (result) return result;
    if (performance.now() > deadlineMs) throw new Error(`Still not true after ${timeoutMs} ms: ${condition}`);
  }
}
