// The runtime and its experiments in Prometheus's text format.
import { Counter, Gauge, Registry } from 'prom-client';
import { countByStatus, type ExperimentTable } from '../inspect/experiment-table.js';
import { countCalls } from '../inspect/words.js';
import type { Overview } from '../protocol/reports.js';

type Point = [labels: Record<string, string | number>, value: number];

const one = (value: number): Point[] => [[{}, value]];
const byResource = (amounts: Record<string, number>): Point[] =>
  Object.entries(amounts).map(([resource, amount]) => [{ resource }, amount]);

const NODE_METRICS: [name: string, help: string, pointsOf: (node: Overview) => Point[]][] = [
  ['store_capacity_bytes', "The object store's capacity.", ({ store }) => one(store.capacityBytes)],
  ['store_used_bytes', 'The size of the objects in memory.', ({ store }) => one(store.usedBytes)],
  ['store_spilled_bytes', 'The size of the objects on disk.', ({ store }) => one(store.spilledBytes)],
  ['store_objects', 'The number of objects.', ({ store }) => one(store.objectCount)],
  ['resource_capacity', 'What the node offers.', ({ node }) => byResource(node.resources)],
  ['resource_available', 'What nothing has reserved.', ({ node }) => byResource(node.available)],
  [
    'calls',
    'Unfinished calls.',
    ({ calls }) => (['running', 'waiting'] as const).map((state) => [{ state }, countCalls(calls, state)]),
  ],
  ['calls_finished_total', 'Calls that workers have finished.', ({ finishedCalls }) => one(finishedCalls)],
  ['actors', 'Actors.', ({ actors }) => actors.map(({ state }) => [{ state }, 1])],
  ['workers', 'Worker processes.', ({ workers }) => one(workers.length)],
  [
    'worker_used_bytes',
    "The workers' private memory.",
    ({ workers }) => workers.map((each) => [{}, each.usedBytes]),
  ],
  [
    'worker_requested_bytes',
    'The memory that running calls and actors have asked for.',
    ({ workers }) => workers.map((each) => [{}, each.requestedBytes]),
  ],
];

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

export function metricsText(nodes: Overview[], experiments: ExperimentTable[]): Promise<string> {
  const registry = new Registry();
  // Points with equal labels add up.
  function add(name: string, help: string, points: Point[]): void {
    const labelNames = Object.keys(points[0]?.[0] ?? {});
    const options = { name: `mobula_${name}`, help, labelNames, registers: [registry] };
    if (points.length === 0) return;
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    for (const [labels, value] of points) metric.inc(labels, value);
  }
  add('nodes', 'The nodes that answer; 0 while no runtime runs.', one(nodes.length));
  for (const [name, help, pointsOf] of NODE_METRICS) {
    const labelled = (each: Overview): Point[] =>
      pointsOf(each).map(([labels, value]) => [{ node: each.node.id, ...labels }, value]);
    add(name, help, nodes.flatMap(labelled));
  }
  const trialPoints = ({ name, trials }: ExperimentTable): Point[] =>
    Object.entries(countByStatus(trials)).map(([status, count]) => [{ experiment: name, status }, count]);
  add('trials', "An experiment's trials.", experiments.flatMap(trialPoints));
  return registry.metrics();
}
