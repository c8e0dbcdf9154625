// Sums up what a node is doing, and why the rest waits.
import type { ActorRecord } from '../protocol/records.js';
import type { CallSummary, Overview } from '../protocol/reports.js';
import { Group } from './group.js';
import { slotLabel, waitingFor } from './labels.js';
import { listActors, listWorkers, localNodeRecord, storeStats, taskDescriber } from './listings.js';
import type { Node } from './node.js';

/** In a cluster, `homeless` are the actors that were made here and that no node has yet. */
export function overview(node: Node, homeless: ActorRecord[] = []): Overview {
  const { planner, room, tenants, timeline } = node;
  const calls = summarizeCalls(node);
  const waitingGroups = [...tenants.values()]
    .filter((tenant) => tenant instanceof Group)
    .filter(({ subject }) => planner.scheduler.obstacle(subject))
    .map((group) => ({ bundles: group.spec.bundles, waitingFor: waitingFor(node, group) }));
  return {
    node: localNodeRecord(node),
    store: storeStats(node),
    finishedCalls: timeline.finishedCalls(),
    calls,
    actors: [...listActors(node), ...homeless],
    workers: listWorkers(node),
    waitingGroups,
    waitingForRoom: room.waiting.map((slot) => slotLabel(node, slot)),
  };
}

function summarizeCalls(node: Node): CallSummary[] {
  const { native, workers } = node;
  const describe = taskDescriber(node);
  const awaiting = new Set(
    [...workers.bySlot].filter(([slot]) => native.isLending(slot)).map(([, { process }]) => process?.pid),
  );
  const summaries = native.callTotals().flatMap(({ example, count }): CallSummary | [] => {
    const info = native.describe(example);
    const task = info && describe(info);
    if (!task) return [];
    const { name, site, state, waitingFor, resources, actorId, nodeId, pid, runningMs } = task;
    const isAwaiting = pid !== undefined && awaiting.has(pid);
    return { name, site, state, count, waitingFor, isAwaiting, resources, actorId, nodeId, pid, runningMs };
  });
  return mergeUnsampled(summaries).sort((a, b) => b.count - a.count);
}

/** Calls made in a rush have no line. They join their like, if all of those come from one. */
function mergeUnsampled(summaries: CallSummary[]): CallSummary[] {
  const alike = new Map<string, CallSummary[]>();
  for (const summary of summaries) {
    const { name, pid, actorId, resources, waitingFor } = summary;
    // The reason may name the example's own argument.
    const key = JSON.stringify([name, pid, actorId, resources, waitingFor?.startsWith('its argument')]);
    alike.set(key, [...(alike.get(key) ?? []), summary]);
  }
  return [...alike.values()].flatMap((group) => {
    const sampled = group.filter(({ site }) => site !== undefined);
    if (sampled.length !== 1) return group;
    return { ...sampled[0], count: group.reduce((sum, { count }) => sum + count, 0) };
  });
}
