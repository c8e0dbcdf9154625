// Keeps the page up to date with its server.
import { useEffect, useRef, useState } from 'preact/hooks';

export interface Polled<T> {
  value?: T;
  error?: string;
}

const INTERVAL_MS = 1000;

/** The latest answer at this path. An answer that has not changed redraws nothing, and a hidden tab asks nothing. */
export function usePolled<T>(path: string): Polled<T> {
  const [polled, setPolled] = useState<Polled<T>>({});
  // A new path waits for the request under way. Ending that would starve a slow server's page of all answers.
  const latest = useRef({ path, wake: () => {} });
  useEffect(() => {
    latest.current.path = path;
    latest.current.wake();
  }, [path]);
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let etag = '';
    async function poll(): Promise<void> {
      const headers = { authorization: `Bearer ${location.hash.slice(1)}`, 'if-none-match': etag };
      const response = await fetch(latest.current.path, { headers, signal }).catch(() => {
        throw new Error('The dashboard has stopped. This is the last that it showed.');
      });
      if (response.status === 304) return;
      if (response.status === 401)
        throw new Error('Open the whole address that mobula dashboard printed: it ends in a token.');
      if (!response.ok) throw new Error(await response.text());
      setPolled({ value: await response.json() });
      etag = response.headers.get('etag')!;
    }
    function fail({ message }: Error): void {
      etag = '';
      if (!signal.aborted) setPolled(({ value }) => ({ value, error: message }));
    }
    void (async () => {
      while (!signal.aborted) {
        const woken = new Promise<void>((resolve) => (latest.current.wake = resolve));
        if (!document.hidden) await poll().catch(fail);
        await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, INTERVAL_MS))]);
      }
    })();
    return () => controller.abort();
  }, []);
  return polled;
}
