// What a node in a cluster does for the requests of its own processes, and for the questions of other nodes.
import { InvalidArgumentError } from '../common/errors.js';
import { sleep, within } from '../common/timers.js';
import { cancelCall } from '../node/cancel.js';
import type { RequestHandlers } from '../node/control.js';
import { overview } from '../node/overview.js';
import type { Requests } from '../protocol/messages.js';
import type * as records from '../protocol/records.js';
import { formatId } from '../store/handles.js';
import { NODE_SLOT, type Id } from '../store/native.js';
import { ActorHome } from './actor-home.js';
import type { ActorStub } from './actor-stub.js';
import type { Cluster } from './cluster.js';
import type { GroupStub } from './group-stub.js';
import type { Answerers } from './rpc.js';
import { collectOn, stillnessOf } from './standstill.js';

/** The requests that one node may put to another: they change nothing that a program can see. */
const SHARED_REQUESTS = /^(list[A-Z]\w+|nodes|storeStats|collectGarbage|overview|memoryTotals|timeline)$/;
/** A listing leaves out a node that takes longer. */
const LISTING_DEADLINE_MS = 3000;
const COLLECT_DEADLINE_MS = 15_000;
const MAX_COLLECT_ROUNDS = 16;
const QUIESCE_POLL_MS = 10;

export function takeOverRequests(cluster: Cluster): void {
  const { handlers } = cluster.node.control;
  const { listActors } = handlers;
  const local = { ...handlers };
  local.listActors = async (asker) => [...(await listActors(asker)), ...homelessActors(cluster)];
  local.overview = handlers.overview = () => overview(cluster.node, homelessActors(cluster));
  cluster.rpc.answerers = answerers(cluster, local);
  Object.assign(handlers, stubRequests(cluster), surveyRequests(cluster, local));
}

function stubRequests(cluster: Cluster): Partial<RequestHandlers> {
  const { copies, names, node } = cluster;
  // These are gone only if the asker has died since.
  const actor = (id: Id): ActorStub | undefined => node.tenant(id) as ActorStub | undefined;
  const group = (id: Id): GroupStub | undefined => node.tenant(id) as GroupStub | undefined;
  return {
    createActor(_, id, args, dependencies) {
      const stub = actor(id);
      if (stub) stub.keeper = new ActorHome(cluster, stub, args, dependencies);
      else args.release();
    },
    actorReady: (_, id) => actor(id)?.ready(),
    killActor: (_, id) => actor(id)?.kill(),
    findActor: (_, name) => names.find(name),
    groupReady: (_, id) => group(id)?.ready(),
    removeGroup: (_, id) => group(id)?.remove(),
    restore(_, id) {
      if (node.spill?.has(id)) return node.spill.restore(id);
      const { done, detour } = copies.fetch(id);
      return Promise.race([done.then(() => undefined), detour]);
    },
    awaitRebuild: (_, id) => copies.fetch(id).done,
  };
}

function surveyRequests(cluster: Cluster, local: RequestHandlers): Partial<RequestHandlers> {
  const { roster, rpc } = cluster;
  // This node answers at once, so that a call which it is about to pass on is listed on one side or the other.
  const answerOf = async (node: string, name: string, args: unknown[]): Promise<unknown> =>
    node === cluster.node.id ? rpc.answerers.local(node, name, args) : rpc.ask(node, 'local', name, args);
  const ask = <Name extends keyof Requests>(
    node: string,
    name: Name,
    args: unknown[],
    deadlineMs = LISTING_DEADLINE_MS,
  ) =>
    within(deadlineMs, answerOf(node, name, args) as Promise<ReturnType<Requests[Name]>>).catch(
      () => undefined,
    );
  const gather = async <Name extends 'listTasks' | 'listActors' | 'listWorkers'>(
    name: Name,
    ...args: unknown[]
  ) =>
    (await Promise.all(roster.living().map((node) => ask(node, name, args)))).flatMap(
      (list): unknown[] => list ?? [],
    ) as ReturnType<Requests[Name]>;
  const describe = async (record: records.NodeRecord): Promise<records.NodeRecord> => {
    if (!record.alive) return record;
    const [own, store] = await Promise.all([ask(record.id, 'nodes', []), ask(record.id, 'storeStats', [])]);
    return { ...record, available: own?.[0].available ?? record.available, store };
  };
  const nodes = (): Promise<records.NodeRecord[]> => Promise.all([...roster.records.values()].map(describe));
  return {
    nodes,
    listTasks: async (_, limit) =>
      (await gather('listTasks', limit)).sort((a, b) => a.state.localeCompare(b.state)).slice(0, limit),
    listActors: () => gather('listActors'),
    listWorkers: () => gather('listWorkers'),
    askNode: (_, node, name, args) => {
      if (roster.records.get(node)?.alive) return answerOf(node, name, args);
      throw new InvalidArgumentError(`There is no living node ${JSON.stringify(node)}. nodes() lists them.`);
    },
    /** What one node lets go of may free more on another. */
    async collectGarbage() {
      let busy: string[] = [];
      for (let rounds = 0, before = ''; rounds < MAX_COLLECT_ROUNDS; rounds++) {
        const collect = async (node: string): Promise<string[]> =>
          (await ask(node, 'collectGarbage', [], COLLECT_DEADLINE_MS)) ?? [`node ${node}`];
        busy = (await Promise.all(roster.living().map(collect))).flat();
        const census = JSON.stringify((await nodes()).map(({ store }) => store));
        if (census === before || busy.length > 0) break;
        before = census;
      }
      return busy;
    },
    async quiesce(asker) {
      while (cluster.hasOpenWork) await sleep(QUIESCE_POLL_MS);
      // A detached actor may still need its arguments from this node.
      const detached = [...cluster.actors.values()].filter(({ keeper, spec }) => keeper && spec.detached);
      await Promise.allSettled(detached.map((stub) => stub.ready()));
      await local.quiesce(asker);
    },
  };
}

function answerers(cluster: Cluster, local: RequestHandlers): Answerers {
  const { actors, copies, groups, guests, hosting, names, node, roster } = cluster;
  return {
    ping: () => {},
    local(_, name, args) {
      if (!SHARED_REQUESTS.test(name))
        throw new InvalidArgumentError(`A node does not answer "${name}" for another.`);
      const handler = local[name as keyof Requests] as (...args: unknown[]) => unknown;
      return handler({ slot: NODE_SLOT, request: 0 }, ...args);
    },
    stillness: () => stillnessOf(node),
    collect: () => collectOn(node),
    locate: (_, id, lost) => copies.locate(id, lost),
    evacuate: (from) => copies.evacuate(from),
    cancelGuest: (from, ...args) => guests.cancel(from, ...args),
    cancelOwn: (_, ...args) => cancelCall(node, ...args),

    hostActor(from, ...args) {
      roster.noteWork();
      return hosting.hostActor(from, ...args).finally(() => roster.noteWork());
    },
    hostPart(from, text) {
      roster.noteWork();
      return hosting.hostPart(from, text);
    },
    withdrawActor: (_, seat) => hosting.withdrawActor(seat),
    awaitActor: (_, seat) => hosting.awaitActor(seat),
    killActor: (_, seat) => hosting.killActor(seat).finally(() => roster.noteWork()),
    removePart: (_, part) => hosting.removePart(part).finally(() => roster.noteWork()),
    unhost: (_, key) => hosting.unhost(key),

    hostedActorChanged: (from, key, restarts, death) => actors.get(key)?.keeper?.hear(from, restarts, death),
    killAtHome: (_, key) => actors.get(key)?.kill(),
    removeAtHome: (_, key) => groups.get(key)?.remove(),
    findActor: (_, name, key) => names.answer(name, key),
    actorChanged: (_, key, state) => actors.get(key)?.change(state),
    groupChanged: (_, key, state) => groups.get(key)?.change(state),
  };
}

/** The actors made here that no node has. */
function homelessActors({ actors, native, node }: Cluster): records.ActorRecord[] {
  return [...actors.values()]
    .filter(({ keeper }) => keeper && !keeper.hasHost)
    .map(({ id, spec, state, site, keeper }) => ({
      id: formatId(id),
      className: spec.definition.name,
      name: spec.name,
      site: spec.site,
      state: state.death ? 'dead' : 'waiting',
      waitingFor: state.death ? undefined : site.obstacle,
      resources: spec.resources,
      restarts: keeper!.restarts,
      pendingCalls: Math.max(0, native.load(id)),
      nodeId: node.id,
      deathCause: state.death?.message,
    }));
}
