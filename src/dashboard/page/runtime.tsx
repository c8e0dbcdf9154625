// What the runtime is doing now: its headline figures, and tables of its calls, actors, workers and objects.
import { show } from '../../common/printable.js';
import { formatSize } from '../../common/sizes.js';
import * as words from '../../inspect/words.js';
import type { Overview } from '../../protocol/reports.js';
import type { RuntimeView } from '../api.js';
import { Card, Figure, Status, Table } from './parts.js';

const MAX_TEXT_LENGTH = 300;
const text = (value: string | undefined): string => show(value, MAX_TEXT_LENGTH);

export function RuntimeFigures({ nodes, samples }: RuntimeView) {
  const sum = (amount: (node: Overview) => number): number =>
    nodes.reduce((total, node) => total + amount(node), 0);
  const [now, before] = [samples.at(-1)!, samples.at(-5) ?? samples[0]];
  const rate = Math.max(
    0,
    (1000 * (now.finishedCalls - before.finishedCalls)) / (now.timeMs - before.timeMs || 1),
  );
  const cpus = sum(({ node }) => node.resources.cpus);
  const { formatCount, counted } = words;
  return (
    <dl class="figures">
      <Figure
        label="Object store"
        value={formatSize(now.storeBytes)}
        note={`of ${formatSize(sum(({ store }) => store.capacityBytes))}`}
      />
      <Figure
        label="Worker memory"
        value={formatSize(now.workerBytes)}
        note={`in ${counted(
          sum(({ workers }) => workers.length),
          'worker',
        )}`}
      />
      <Figure
        label="CPUs reserved"
        value={formatCount(cpus - sum(({ node }) => node.available.cpus))}
        note={`of ${formatCount(cpus)}${nodes.length > 1 ? ` on ${nodes.length} nodes` : ''}`}
      />
      <Figure
        label="Calls running"
        value={formatCount(now.runningCalls)}
        note={`${formatCount(now.waitingCalls)} waiting`}
      />
      <Figure
        label="Calls finished"
        value={formatCount(now.finishedCalls)}
        note={`${formatCount(Math.round(rate))} a second`}
      />
    </dl>
  );
}

const siteIn = (directory: string) => (row: { site?: string }) => (
  <code>{text(words.formatSite(row.site, directory))}</code>
);

function Tasks({ nodes, directory }: RuntimeView) {
  return (
    <Card title="Tasks">
      <Table
        rows={nodes.flatMap(({ calls }) => calls)}
        empty="No call is running or waiting."
        columns={[
          ['call', ({ name }) => text(name)],
          ['count', ({ count }) => words.formatCount(count), 'number'],
          ['state', ({ state }) => <Status word={state} />],
          ['called at', siteIn(directory)],
          [
            'for',
            ({ waitingFor, runningMs }) => text(waitingFor ?? words.formatDuration(runningMs)),
            'prose',
          ],
        ]}
      />
    </Card>
  );
}

function Actors({ nodes, directory }: RuntimeView) {
  return (
    <Card title="Actors">
      <Table
        rows={nodes.flatMap(({ actors }) => actors)}
        empty="There are no actors."
        columns={[
          ['class', ({ className, name }) => text(name === undefined ? className : `${className} “${name}”`)],
          ['calls', ({ pendingCalls }) => words.formatCount(pendingCalls), 'number'],
          ['state', ({ state }) => <Status word={state} />],
          ['made at', siteIn(directory)],
          [
            '',
            (actor) => text(actor.waitingFor ?? actor.deathCause ?? words.formatResources(actor.resources)),
            'prose',
          ],
        ]}
      />
    </Card>
  );
}

function Objects({ lines, directory }: RuntimeView) {
  return (
    <Card title="Objects by line">
      <Table
        rows={lines}
        empty="The store is empty."
        columns={[
          ['size', ({ bytes }) => formatSize(bytes), 'number'],
          ['objects', ({ objectCount }) => words.formatCount(objectCount), 'number'],
          ['line', siteIn(directory)],
          [
            '',
            ({ creator, holders }) => text(`${creator}; held by ${words.formatHolders(holders)}`),
            'prose',
          ],
        ]}
      />
    </Card>
  );
}

function Workers({ nodes }: RuntimeView) {
  return (
    <Card title="Workers">
      <Table
        rows={nodes.flatMap(({ workers }) => workers).sort((a, b) => b.usedBytes - a.usedBytes)}
        empty="There are no workers."
        columns={[
          ['pid', ({ pid }) => pid, 'number'],
          ['worker', ({ label }) => text(label), 'prose'],
          ['used', ({ usedBytes }) => formatSize(usedBytes), 'number'],
          [
            '',
            (row) => row.requestedBytes > 0 && <progress value={row.usedBytes} max={row.requestedBytes} />,
          ],
          [
            'requested',
            ({ requestedBytes }) => (requestedBytes > 0 ? formatSize(requestedBytes) : '–'),
            'number',
          ],
        ]}
      />
    </Card>
  );
}

export const RuntimeTables = (view: RuntimeView) => (
  <div class="row halves">
    <Tasks {...view} />
    <Actors {...view} />
    <Objects {...view} />
    <Workers {...view} />
  </div>
);
