// What the dashboard serves.
import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import type { State } from './api.js';
import type { ExperimentSource } from './experiment-source.js';
import { METRICS_TYPE, metricsText } from './metrics.js';
import type { Monitor } from './monitor.js';
import type { Route } from './server.js';

/** It lies beside this code's bundle. */
const file = (name: string, type: string): Route => ({
  isPublic: true,
  reply: async () => ({
    type: `${type}; charset=utf-8`,
    body: await readFile(new URL(name, import.meta.url)),
  }),
});

const json = (read: (query: URLSearchParams) => Promise<unknown>): Route => ({
  async reply(query) {
    const value = await read(query);
    return value === undefined ? undefined : { type: 'application/json', body: JSON.stringify(value) };
  },
});

export function routesOf(
  monitor: Monitor | undefined,
  experiments: Map<string, ExperimentSource>,
): Map<string, Route> {
  const sourceIn = (query: URLSearchParams): ExperimentSource | undefined =>
    [...experiments.values()][Number(query.get('experiment'))];
  const state = async (): Promise<State> => ({
    runtime: monitor?.view(),
    problem: monitor?.problem,
    experiments: [...experiments.keys()].map((directory) => basename(directory)),
  });
  async function metrics() {
    // An experiment that cannot be read just now must not take the runtime's metrics with it.
    const reads = await Promise.allSettled([...experiments.values()].map((source) => source.read()));
    const tables = reads.flatMap((read) => (read.status === 'fulfilled' ? read.value.table : []));
    return { type: METRICS_TYPE, body: await metricsText(monitor?.liveNodes ?? [], tables) };
  }
  return new Map([
    ['/', file('page-index.html', 'text/html')],
    ['/page.js', file('page.js', 'text/javascript')],
    ['/page.css', file('page.css', 'text/css')],
    ['/icon.svg', file('page-icon.svg', 'image/svg+xml')],
    ['/api/state', json(state)],
    ['/api/trials', json(async (query) => (await sourceIn(query)?.read())?.table)],
    [
      '/api/curves',
      json(async (query) => sourceIn(query)?.curves(query.getAll('trial'), query.get('metric') ?? '')),
    ],
    ['/metrics', { reply: metrics }],
  ]);
}
