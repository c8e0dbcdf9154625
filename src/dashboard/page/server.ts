// Keeps the page up to date with its server.
import { useEffect, useState } from 'preact/hooks';

export interface Polled<T> {
  value?: T;
  error?: string;
}

const INTERVAL_MS = 1000;

/** The latest answer at this path. An answer that has not changed redraws nothing, and a hidden tab asks nothing. */
export function usePolled<T>(path: string): Polled<T> {
  const [polled, setPolled] = useState<Polled<T>>({});
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let etag = '';
    async function poll(): Promise<void> {
      const headers = { authorization: `Bearer ${location.hash.slice(1)}`, 'if-none-match': etag };
      const response = await fetch(path, { headers, signal }).catch(() => {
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
        if (!document.hidden) await poll().catch(fail);
        await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
      }
    })();
    return () => controller.abort();
  }, [path]);
  return polled;
}
