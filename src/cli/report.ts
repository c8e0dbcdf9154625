// What the commands that report on a runtime have in common.
import { formatSize } from '../common/sizes.js';
import type { Runtime } from '../inspect/runtime.js';
import { counted, formatCount, formatResources, formatSite } from '../inspect/words.js';
import type { ActorRecord, NodeRecord, StoreStats, WorkerRecord } from '../protocol/records.js';
import { heading, type Columns, type Format } from './output.js';

export interface ReportOptions extends Format {
  limit: number;
}

/** As the terminal can open it. */
export const siteHere = (site: string | undefined): string => formatSite(site, process.cwd());

export const sizeIfAny = (bytes: number): string => (bytes > 0 ? formatSize(bytes) : '');

export const ACTOR_COLUMNS: Columns<ActorRecord> = [
  ['class', ({ className }) => className],
  ['name', ({ name }) => name],
  ['made at', ({ site }) => siteHere(site)],
  ['>pid', ({ pid }) => pid],
  ['state', ({ state }) => state],
  ['>calls', ({ pendingCalls }) => formatCount(pendingCalls)],
  ['request', ({ resources: request }) => formatResources(request)],
  ['cause of death', ({ deathCause }) => deathCause],
];

export const WORKER_COLUMNS: Columns<WorkerRecord> = [
  ['>pid', ({ pid }) => pid],
  ['worker', ({ label }) => label],
  ['>used', ({ usedBytes }) => formatSize(usedBytes)],
  ['>requested', ({ requestedBytes }) => sizeIfAny(requestedBytes) || '-'],
  [
    '>store quota',
    (row) =>
      sizeIfAny(row.quotaBytes) && `${formatSize(row.quotaUsedBytes)} of ${formatSize(row.quotaBytes)}`,
  ],
  ['>calls', ({ finishedCalls }) => formatCount(finishedCalls)],
];

/** Each node's own lines, under its title and the state of its store. */
export function linesByNode<Report extends { node: NodeRecord; store: StoreStats }>(
  runtime: Runtime,
  reports: Report[],
  describe: (report: Report) => string[],
): string[] {
  if (reports.length === 0) return ['The cluster has no nodes. Start one with: mobula node --address URL'];
  return reports.flatMap((report) => {
    const { node, store } = report;
    const title = reports.length > 1 ? `Node ${node.id} on ${node.hostname}` : runtime.title;
    return ['', heading(title), storeLine(store), ...describe(report)];
  });
}

function storeLine({ usedBytes, capacityBytes, objectCount, spilledBytes }: StoreStats): string {
  const spilled = spilledBytes > 0 ? `, ${formatSize(spilledBytes)} on disk` : '';
  return `Store: ${formatSize(usedBytes)} of ${formatSize(capacityBytes)} used, ${counted(objectCount, 'object')}${spilled}`;
}
