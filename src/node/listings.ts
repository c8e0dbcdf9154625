// Describes what is in the node, as plain records and as lines for error messages.
import { hostname } from 'node:os';
import { formatSize } from '../common/sizes.js';
import { nowNs } from '../common/timers.js';
import type * as records from '../protocol/records.js';
import { calleeOf } from '../protocol/specs.js';
import { formatId } from '../store/handles.js';
import { HoldKind, Phase, Role, Survey, type EntryInfo, type Id } from '../store/native.js';
import { Actor } from './actor.js';
import type { Group } from './group.js';
import { privateBytesOf } from './memory-monitor.js';
import type { Node } from './node.js';
import { Work } from './work.js';
import type { Worker } from './workers.js';

export const HOLDER_KINDS: Record<HoldKind, records.HolderKind> = {
  [HoldKind.Handle]: 'handle',
  [HoldKind.Pin]: 'read',
  [HoldKind.View]: 'view',
  [HoldKind.Watch]: 'wait',
  [HoldKind.Content]: 'object',
  [HoldKind.Argument]: 'call',
  [HoldKind.Dependency]: 'call',
};

/** For one hold, and for several. */
const HOLD_WORDS: Record<records.HolderKind, [string, string]> = {
  handle: ['ref in', 'refs in'],
  read: ['read under way in', 'reads under way in'],
  view: ['view (an array from get) in', 'views (arrays from get) in'],
  wait: ['wait in', 'waits in'],
  object: ['ref inside another object', 'refs inside other objects'],
  call: ['argument of a pending call', 'arguments of pending calls'],
};

const LINES_PER_LIST = 5;

const describeAll = ({ native }: Node, ids: Id[]): EntryInfo[] =>
  ids.flatMap((id) => native.describe(id) ?? []);
const calleeName = ({ store }: Node, { name }: EntryInfo): string => calleeOf(store, name).name;
const siteOf = ({ native }: Node, { site }: EntryInfo): string | undefined =>
  site ? native.text(site) : undefined;

function workerLabel(node: Node, { work, slot }: Worker): string {
  if (work instanceof Actor) return work.label;
  const { running, call } = slot === undefined ? { running: 0, call: 0 } : node.native.process(slot);
  const info = running > 0 ? node.native.describe(call) : undefined;
  return info?.role === Role.Call ? `task ${calleeName(node, info)}` : 'idle worker';
}

export function processLabel(node: Node, pid: number): string {
  const worker = [...node.workers.all.values()].find(({ process }) => process?.pid === pid);
  const isDriver = node.driver !== undefined && node.native.process(node.driver).pid === pid;
  return `${worker ? workerLabel(node, worker) : isDriver ? 'driver' : pid === process.pid ? 'node' : 'process'} (pid ${pid})`;
}

export function memoized<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const values = new Map<Key, Value>();
  return (key) => values.get(key) ?? values.set(key, compute(key)).get(key)!;
}

/** What keeps this from starting its next call. */
export function waitingFor(node: Node, on: Work | Group): string {
  if (on instanceof Actor && on.state === 'alive') return `the earlier calls of the ${on.label}`;
  if (on instanceof Actor && on.state === 'starting') return `the constructor of the ${on.label}`;
  const obstacle = node.planner.scheduler.obstacle(on.subject);
  if (!obstacle)
    return on instanceof Actor ? "the arguments of its actor's constructor" : 'a worker to take it';
  const labels = obstacle.holders.map((id) =>
    processLabel(node, node.workers.all.get(id)?.process?.pid ?? 0),
  );
  const more = labels.length > LINES_PER_LIST ? ` and ${labels.length - LINES_PER_LIST} more` : '';
  return (
    obstacle.waitingFor +
    (labels.length > 0 ? `, held by ${labels.slice(0, LINES_PER_LIST).join(', ')}${more}` : '')
  );
}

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

export function creatorOf(
  { store }: Node,
  { role, name, creatorPid }: Pick<EntryInfo, 'role' | 'name' | 'creatorPid'>,
  labelOf: (pid: number) => string,
  nameOf = (callee: number): string => calleeOf(store, callee).name,
): string {
  if (role === Role.Call) return `result of ${nameOf(name)}`;
  return `${role === Role.Arguments ? 'arguments from' : 'put by'} ${labelOf(creatorPid)}`;
}

export function listObjects(node: Node, limit: number): records.ObjectRecord[] {
  const infos = describeAll(node, node.native.survey(Survey.Objects, 0, limit));
  const labelOf = memoized((pid: number) => processLabel(node, pid));
  const nameOf = memoized((name: number) => calleeOf(node.store, name).name);
  const entryLabel = (id: Id): string => {
    const info = node.native.describe(id);
    return info?.role === Role.Call && info.phase === Phase.Pending
      ? `call of ${nameOf(info.name)}`
      : `object ${formatId(id)}`;
  };
  const holdersOf = memoized<Id, Map<string, records.Holder>>(() => new Map());
  for (const { target, kind, holder } of node.native.holdsOn(infos.map(({ id }) => id))) {
    const who = kind >= HoldKind.Content ? { by: entryLabel(holder) } : { by: labelOf(holder), pid: holder };
    const holders = holdersOf(target);
    const key = `${HOLDER_KINDS[kind]} ${who.by}`;
    holders.set(key, { kind: HOLDER_KINDS[kind], ...who, count: (holders.get(key)?.count ?? 0) + 1 });
  }
  return infos.map((info) => ({
    id: formatId(info.id),
    sizeBytes: info.sizeBytes,
    creator: creatorOf(node, info, labelOf, nameOf),
    site: siteOf(node, info),
    spilled: info.isAbsent,
    failed: info.phase === Phase.Error,
    holders: [...holdersOf(info.id).values()],
  }));
}

/** For an `ObjectStoreFullError`. */
export function describeHolders(node: Node): string[] {
  const totals = node.native.holdTotals().sort((a, b) => b.bytes - a.bytes);
  if (totals.length === 0) return [];
  const holders = totals.slice(0, LINES_PER_LIST).map(({ pid, kind, count, bytes }) => {
    const where = pid === 0 ? '' : ` ${processLabel(node, pid)}`;
    return `  ${formatSize(bytes)} by ${count} ${HOLD_WORDS[HOLDER_KINDS[kind]][Number(count > 1)]}${where}`;
  });
  const objects = listObjects(node, LINES_PER_LIST).map(({ sizeBytes, creator, site, holders: own }) => {
    const kinds = [...new Set(own.map(({ kind }) => kind))].join(', ');
    return `  ${formatSize(sizeBytes)}, ${creator}${site ? ` at ${site}` : ''}, held by: ${kinds}`;
  });
  return ['Largest holders:', ...holders, 'Largest objects:', ...objects];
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
  const nameOf = memoized((name: number) => calleeOf(node.store, name).name);
  const dependencyOf = ({ id }: EntryInfo): string => {
    const pending = describeAll(node, native.mentions(id, true)).find(({ phase }) => phase === Phase.Pending);
    if (!pending) return "an earlier call of its caller's, which waits for an argument";
    return pending.role === Role.Call
      ? `its argument ${formatId(pending.id)}, the result of ${nameOf(pending.name)}`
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
      name: nameOf(info.name),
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
