// `mobula status`: resources, what runs, and why the rest waits.
import { formatSize } from '../common/sizes.js';
import type { Runtime } from '../inspect/runtime.js';
import * as words from '../inspect/words.js';
import type { ActorRecord, StoreStats } from '../protocol/records.js';
import type { Overview } from '../protocol/reports.js';
import { heading, line, print, section, shortTable, table, type Columns, type Format } from './output.js';

export interface ReportOptions extends Format {
  limit: number;
}

export const NO_NODES = 'The cluster has no nodes. Start one with: mobula node --address URL';

export const ACTOR_COLUMNS: Columns<ActorRecord> = [
  ['class', ({ className }) => className],
  ['name', ({ name }) => name],
  ['made at', ({ site }) => siteHere(site)],
  ['>pid', ({ pid }) => pid],
  ['state', ({ state }) => state],
  ['>calls', ({ pendingCalls }) => words.formatCount(pendingCalls)],
  ['request', ({ resources: request }) => words.formatResources(request)],
  ['cause of death', ({ deathCause }) => deathCause],
];

export async function status(runtime: Runtime, options: ReportOptions): Promise<void> {
  const nodes = (await runtime.ask('overview')).map(({ answer }) => answer);
  print(options, { runtime: runtime.title, nodes }, () =>
    nodes.length === 0
      ? [NO_NODES]
      : nodes.flatMap((overview) => [
          ...titleLines(runtime, overview, nodes.length),
          ...describeNode(overview, options.limit),
        ]),
  );
}

export function titleLines(runtime: Runtime, { node, store }: Overview, nodeCount: number): string[] {
  const title = nodeCount > 1 ? `Node ${node.id} on ${node.hostname}` : runtime.title;
  return ['', heading(title), storeLine(store)];
}

function storeLine({ usedBytes, capacityBytes, objectCount, spilledBytes }: StoreStats): string {
  const spilled = spilledBytes > 0 ? `, ${formatSize(spilledBytes)} on disk` : '';
  return `Store: ${formatSize(usedBytes)} of ${formatSize(capacityBytes)} used, ${words.counted(objectCount, 'object')}${spilled}`;
}

/** As the terminal can open it. */
export const siteHere = (site: string | undefined): string => words.formatSite(site, process.cwd());

function describeNode(overview: Overview, limit: number): string[] {
  const { node, calls, actors, finishedCalls } = overview;
  const counts = [words.countCalls(calls, 'running'), words.countCalls(calls, 'waiting'), finishedCalls];
  const [runningCount, waitingCount, finishedCount] = counts.map(words.formatCount);
  const resources = Object.entries(node.resources).filter(([, total]) => total > 0);
  const running = calls.filter(({ state }) => state === 'running');
  running.sort((a, b) => (b.runningMs ?? 0) - (a.runningMs ?? 0));
  return [
    `Calls: ${runningCount} running, ${waitingCount} waiting, ${finishedCount} finished`,
    ...section(
      'Resources',
      table(resources, [
        ['name', ([name]) => name],
        ['>reserved', ([name, total]) => words.formatResource(name, total - node.available[name])],
        ['>total', ([name, total]) => words.formatResource(name, total)],
      ]),
    ),
    ...section('Waiting', waitingLines(overview, limit)),
    ...section(
      'Running',
      shortTable(running, limit, [
        ['call', ({ name, count }) => (count > 1 ? `${name} (${words.formatCount(count)} calls)` : name)],
        ['called at', ({ site }) => siteHere(site)],
        ['>pid', ({ pid }) => pid],
        ['>for', ({ runningMs }) => words.formatDuration(runningMs)],
        ['request', ({ resources: request }) => words.formatResources(request)],
        ['', ({ isAwaiting }) => (isAwaiting ? 'awaits other calls' : '')],
      ]),
    ),
    ...section('Actors', shortTable(actors, limit, ACTOR_COLUMNS)),
  ];
}

function waitingLines(overview: Overview, limit: number): string[] {
  const waits = words.waitsOf(overview);
  const lines = waits
    .slice(0, limit)
    .flatMap(({ what, site, waitingFor }) => [
      line(site ? `${what} at ${siteHere(site)}` : what),
      `  ${line(`for ${waitingFor}`)}`,
    ]);
  return waits.length > limit ? [...lines, `and ${waits.length - limit} more: raise --limit`] : lines;
}
