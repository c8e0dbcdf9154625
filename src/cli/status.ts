// `mobula status`: resources, what runs, and why the rest waits.
import type { Runtime } from '../inspect/runtime.js';
import * as words from '../inspect/words.js';
import type { Overview } from '../protocol/reports.js';
import { line, moreHint, print, section, shortTable, table } from './output.js';
import { ACTOR_COLUMNS, linesByNode, siteHere, type ReportOptions } from './report.js';

export async function status(runtime: Runtime, options: ReportOptions): Promise<void> {
  const nodes = (await runtime.ask('overview')).map(({ answer }) => answer);
  print(options, { runtime: runtime.title, nodes }, () =>
    linesByNode(runtime, nodes, (overview) => describeNode(overview, options.limit)),
  );
}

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
  return [...lines, ...moreHint(waits.length, limit)];
}
