// `mobula list`: the runtimes, or the records of one.
import { formatSize } from '../common/sizes.js';
import { findRuntimes } from '../inspect/discover.js';
import type { Runtime } from '../inspect/runtime.js';
import * as words from '../inspect/words.js';
import { hint, print, table, type Columns } from './output.js';
import { ACTOR_COLUMNS, siteHere, WORKER_COLUMNS, type ReportOptions } from './report.js';

export type Kind = 'objects' | 'tasks' | 'actors' | 'workers' | 'nodes';

function show<Row>(kind: string, rows: Row[], options: ReportOptions, columns: Columns<Row>): void {
  const shown = rows.slice(0, options.limit);
  print(options, shown, () => (rows.length > 0 ? table(shown, columns) : [`No ${kind}.`]));
  if (rows.length > shown.length) console.error(hint(`There are more than ${shown.length}: raise --limit.`));
}

export function listRuntimes(options: ReportOptions): void {
  const rows = findRuntimes().map(({ pid, nodePid, program, directory }) => ({
    pid,
    nodePid,
    program,
    directory,
  }));
  show('runtimes', rows, options, [
    ['>pid', ({ pid }) => pid],
    ['program', ({ program }) => program],
    ['directory', ({ directory }) => directory],
  ]);
}

const answers = async <Row>(asked: Promise<{ answer: Row[] }[]>): Promise<Row[]> =>
  (await asked).flatMap(({ answer }) => answer);

// Each asks for one more than the limit, to learn whether there are more.
export const LISTS: Record<Kind, (runtime: Runtime, options: ReportOptions) => Promise<void>> = {
  async objects(runtime, options) {
    const objects = await answers(runtime.ask('listObjects', options.limit + 1));
    show(
      'objects',
      objects.sort((a, b) => b.sizeBytes - a.sizeBytes),
      options,
      [
        ['id', ({ id }) => id],
        ['>size', ({ sizeBytes }) => formatSize(sizeBytes)],
        ['', ({ spilled, failed }) => (failed ? 'failed' : spilled ? 'on disk' : '')],
        ['line', ({ site }) => siteHere(site)],
        ['made as', ({ creator }) => creator],
        ['held by', ({ holders }) => words.formatHolders(holders)],
      ],
    );
  },
  async tasks(runtime, options) {
    show('tasks', await answers(runtime.ask('listTasks', options.limit + 1)), options, [
      ['id', ({ id }) => id],
      ['call', ({ name }) => name],
      ['called at', ({ site }) => siteHere(site)],
      ['state', ({ state }) => state],
      ['>pid', ({ pid }) => pid],
      ['>for', ({ runningMs }) => words.formatDuration(runningMs)],
      ['>retry', ({ attempt }) => attempt || ''],
      ['waits for', ({ waitingFor }) => waitingFor],
    ]);
  },
  async actors(runtime, options) {
    show('actors', await answers(runtime.ask('listActors')), options, [
      ['id', ({ id }) => id],
      ...ACTOR_COLUMNS,
      ['waits for', ({ waitingFor }) => waitingFor],
    ]);
  },
  async workers(runtime, options) {
    show('workers', await answers(runtime.ask('listWorkers')), options, WORKER_COLUMNS);
  },
  async nodes(runtime, options) {
    const nodes = (await runtime.ask('overview')).map(({ answer }) => answer.node);
    show('nodes', nodes, options, [
      ['id', ({ id }) => id],
      ['host', ({ hostname }) => hostname],
      ['>pid', ({ pid }) => pid],
      ['resources', ({ resources }) => words.formatResources(resources)],
    ]);
  },
};
