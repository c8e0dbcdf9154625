// `mobula memory`: what fills the store, who holds it, and what each worker uses of what it asked for.
import { formatSize } from '../common/sizes.js';
import type { Runtime } from '../inspect/runtime.js';
import { formatCount, formatHolder, formatHolders } from '../inspect/words.js';
import type { MemoryTotals } from '../protocol/reports.js';
import { hint, line, print, section, shortTable } from './output.js';
import { linesByNode, siteHere, sizeIfAny, WORKER_COLUMNS, type ReportOptions } from './report.js';

export async function memory(
  runtime: Runtime,
  options: ReportOptions & { collect?: boolean },
): Promise<void> {
  const busy = options.collect ? await runtime.collectGarbage() : [];
  if (busy.length > 0) console.error(line(`mobula: too busy to collect: ${busy.join(', ')}`));
  const [overviews, allTotals] = await Promise.all([runtime.ask('overview'), runtime.ask('memoryTotals')]);
  const nodes = overviews.flatMap(({ nodeId, answer: overview }) => {
    const totals = allTotals.find((each) => each.nodeId === nodeId)?.answer;
    const { node, store } = overview;
    const workers = overview.workers.toSorted((a, b) => b.usedBytes - a.usedBytes);
    return totals ? { node, store, report: { nodeId, store, ...totals, workers } } : [];
  });
  print(options, { runtime: runtime.title, nodes: nodes.map(({ report }) => report) }, () =>
    linesByNode(runtime, nodes, ({ report }) => [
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
