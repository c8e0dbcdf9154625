// `mobula memory`: what fills the store, who holds it, and what each worker uses of what it asked for.
import { formatSize } from '../common/sizes.js';
import type { Runtime } from '../inspect/runtime.js';
import { formatCount, formatHolder, formatHolders } from '../inspect/words.js';
import type { WorkerRecord } from '../protocol/records.js';
import type { MemoryTotals } from '../protocol/reports.js';
import { hint, line, print, section, shortTable, type Columns } from './output.js';
import { NO_NODES, siteHere, titleLines, type ReportOptions } from './status.js';

const sizeIfAny = (bytes: number): string => (bytes > 0 ? formatSize(bytes) : '');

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

export async function memory(
  runtime: Runtime,
  options: ReportOptions & { collect?: boolean },
): Promise<void> {
  const busy = options.collect ? await runtime.collectGarbage() : [];
  if (busy.length > 0) console.error(line(`mobula: too busy to collect: ${busy.join(', ')}`));
  const [overviews, allTotals] = await Promise.all([runtime.ask('overview'), runtime.ask('memoryTotals')]);
  const nodes = overviews.flatMap(({ nodeId, answer: overview }) => {
    const totals = allTotals.find((each) => each.nodeId === nodeId)?.answer;
    const workers = overview.workers.toSorted((a, b) => b.usedBytes - a.usedBytes);
    return totals ? { overview, report: { nodeId, store: overview.store, ...totals, workers } } : [];
  });
  print(options, { runtime: runtime.title, nodes: nodes.map(({ report }) => report) }, () =>
    nodes.length === 0
      ? [NO_NODES]
      : nodes.flatMap(({ overview, report }) => [
          ...titleLines(runtime, overview, nodes.length),
          ...describeTotals(report, options.limit),
          ...section('Workers', shortTable(report.workers, options.limit, WORKER_COLUMNS)),
        ]),
  );
}

function describeTotals({ lines, holders }: MemoryTotals, limit: number): string[] {
  const byLine = shortTable(lines, limit, [
    ['>size', ({ bytes }) => formatSize(bytes)],
    ['>objects', ({ objectCount }) => formatCount(objectCount)],
    ['>on disk', ({ spilledBytes }) => sizeIfAny(spilledBytes)],
    ['line', ({ site, inferredCount }) => siteHere(site) + (inferredCount > 0 ? ' *' : '')],
    ['made as', ({ creator }) => creator],
    ['held by', (row) => formatHolders(row.holders)],
  ]);
  if (lines.slice(0, limit).some(({ inferredCount }) => inferredCount > 0))
    byLine.push(hint('* Made in a rush, so the line is that of a sample of them.'));
  const byHolder = shortTable(holders, limit, [
    ['>size', ({ bytes }) => formatSize(bytes)],
    ['>objects', ({ objectCount }) => formatCount(objectCount)],
    ['held by', formatHolder],
  ]);
  return [...section('Objects by line', byLine), ...section('Objects by holder', byHolder)];
}
