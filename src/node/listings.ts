// Describes what is in the node, as plain records.
import { hostname } from 'node:os';
import { memoized } from '../common/memoized.js';
import { privateBytesOf } from '../common/processes.js';
import { nowNs } from '../common/timers.js';
import type * as records from '../protocol/records.js';
import { formatId } from '../store/handles.js';
import { HoldKind, Phase, Role, Survey, type EntryInfo, type Id } from '../store/native.js';
import { Actor } from './actor.js';
import { Labels, waitingFor, workerLabel } from './labels.js';
import type { Node } from './node.js';
import { Work } from './work.js';

export const HOLDER_KINDS: Record<HoldKind, records.HolderKind> = {
  [HoldKind.Handle]: 'handle',
  [HoldKind.Pin]: 'read',
  [HoldKind.View]: 'view',
  [HoldKind.Watch]: 'wait',
  [HoldKind.Content]: 'object',
  [HoldKind.Argument]: 'call',
  [HoldKind.Dependency]: 'call',
};

const describeAll = ({ native }: Node, ids: Id[]): EntryInfo[] =>
  ids.flatMap((id) => native.describe(id) ?? []);
const siteOf = ({ native }: Node, { site }: EntryInfo): string | undefined =>
  site ? native.text(site) : undefined;

export function localNodeRecord(node: Node): records.NodeRecord {
  const { id, config, planner } = node;
  return {
    id,
    alive: true,
    local: true,
    hostname: hostname(),
    pid: process.pid,
    resources: config.resources,
    available: planner.available(),
  };
}

export function storeStats({ native, spill }: Node): records.StoreStats {
  const { capacityBytes, usedBytes } = native.usage();
  return { capacityBytes, usedBytes, objectCount: native.countObjects(), spilledBytes: spill?.bytes ?? 0 };
}

export function listObjects(node: Node, limit: number): records.ObjectRecord[] {
  const infos = describeAll(node, node.native.survey(Survey.Objects, 0, limit));
  const labels = new Labels(node);
  const entryLabel = (id: Id): string => {
    const info = node.native.describe(id);
    return info?.role === Role.Call && info.phase === Phase.Pending
      ? `call of ${labels.callee(info.name)}`
      : `object ${formatId(id)}`;
  };
  const holdersOf = memoized<Id, Map<string, records.Holder>>(() => new Map());
  for (const { target, kind, holder } of node.native.holdsOn(infos.map(({ id }) => id))) {
    const who =
      kind >= HoldKind.Content ? { by: entryLabel(holder) } : { by: labels.process(holder), pid: holder };
    const holders = holdersOf(target);
    const key = `${HOLDER_KINDS[kind]} ${who.by}`;
    holders.set(key, { kind: HOLDER_KINDS[kind], ...who, count: (holders.get(key)?.count ?? 0) + 1 });
  }
  return infos.map((info) => ({
    id: formatId(info.id),
    sizeBytes: info.sizeBytes,
    creator: labels.creator(info),
    site: siteOf(node, info),
    spilled: info.isAbsent,
    failed: info.phase === Phase.Error,
    holders: [...holdersOf(info.id).values()],
  }));
}

export function listTasks(node: Node, limit: number): records.TaskRecord[] {
  const describe = taskDescriber(node);
  return describeAll(node, node.native.survey(Survey.Calls, 0, limit)).flatMap(
    (info) => describe(info) ?? [],
  );
}

/** The function gives undefined for a call that has ended, or is the runtime's own. */
export function taskDescriber(node: Node): (info: EntryInfo) => records.TaskRecord | undefined {
  const { native, workers } = node;
  node.planner.plan();
  const obstacleOf = memoized((work: Work) => waitingFor(node, work));
  const labels = new Labels(node);
  const dependencyOf = ({ id }: EntryInfo): string => {
    const pending = describeAll(node, native.mentions(id, true)).find(({ phase }) => phase === Phase.Pending);
    if (!pending) return "an earlier call of its caller's, which waits for an argument";
    return pending.role === Role.Call
      ? `its argument ${formatId(pending.id)}, the result of ${labels.callee(pending.name)}`
      : 'room in the object store for its arguments';
  };
  return (info) => {
    const work = info.phase === Phase.Pending && node.tenant(info.queue);
    // A call that has been passed on is listed by the node that has it.
    const passer = work && !info.runner && work.passesOn;
    const spec = work instanceof Work ? work.spec : passer && passer.spec;
    if (!spec) return undefined;
    const obstacle = (): string => (passer ? passer.obstacle : obstacleOf(work as Work));
    const process = workers.bySlot.has(info.runner) ? native.process(info.runner) : undefined;
    return {
      id: formatId(info.id),
      name: labels.callee(info.name),
      site: siteOf(node, info),
      state: info.runner ? 'running' : 'waiting',
      waitingFor: info.runner ? undefined : info.isBlocked ? dependencyOf(info) : obstacle(),
      resources: spec.resources,
      attempt: info.attempt,
      actorId: spec.kind === 'actor' ? formatId(info.queue) : undefined,
      nodeId: node.id,
      pid: process?.pid,
      runningMs: process?.call === info.id ? Math.round((nowNs() - process.callStartNs) / 1e6) : undefined,
    };
  };
}

export function listActors(node: Node): records.ActorRecord[] {
  node.planner.plan();
  return [...node.tenants.values()]
    .filter((tenant) => tenant instanceof Actor)
    .map((actor) => ({
      id: formatId(actor.id),
      className: actor.spec.definition.name,
      name: actor.spec.name,
      site: actor.spec.site,
      state: actor.state,
      waitingFor: actor.state === 'waiting' ? waitingFor(node, actor) : undefined,
      resources: actor.spec.resources,
      restarts: actor.restarts,
      pendingCalls: Math.max(0, node.native.load(actor.id)),
      nodeId: node.id,
      pid: actor.worker?.process?.pid,
      deathCause: actor.death?.message,
    }));
}

export function listWorkers(node: Node): records.WorkerRecord[] {
  return [...node.workers.bySlot].map(([slot, worker]) => {
    const { pid, running, quotaBytes, quotaUsedBytes, finishedCalls } = node.native.process(slot);
    const holdsRequest = running > 0 || worker.work instanceof Actor;
    return {
      pid,
      label: workerLabel(node, worker),
      nodeId: node.id,
      requestedBytes: (holdsRequest && worker.work?.spec.resources.memory) || 0,
      usedBytes: privateBytesOf(pid),
      quotaBytes,
      quotaUsedBytes,
      finishedCalls,
    };
  });
}
