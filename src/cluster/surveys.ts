// The requests whose answers cover the whole cluster: each node is asked for its own part.
import { InvalidArgumentError } from '../common/errors.js';
import { within } from '../common/timers.js';
import type { RequestHandlers } from '../node/control.js';
import type { Requests } from '../protocol/messages.js';
import type * as records from '../protocol/records.js';
import { formatId } from '../store/handles.js';
import { NODE_SLOT } from '../store/native.js';
import type { Cluster } from './cluster.js';

/** The requests that one node may put to another: they change nothing that a program can see. */
const SHARED_REQUESTS = /^(list[A-Z]\w+|nodes|storeStats|collectGarbage|overview|memoryTotals|timeline)$/;
/** A listing leaves out a node that takes longer. */
const LISTING_DEADLINE_MS = 3000;
const COLLECT_DEADLINE_MS = 15_000;
const MAX_COLLECT_ROUNDS = 16;

export function surveyRequests(cluster: Cluster): Partial<RequestHandlers> {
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
  };
}

/** This node's own part. */
export function answerSurvey(local: RequestHandlers, name: string, args: unknown[]): unknown {
  if (!SHARED_REQUESTS.test(name))
    throw new InvalidArgumentError(`A node does not answer "${name}" for another.`);
  const handler = local[name as keyof Requests] as (...args: unknown[]) => unknown;
  return handler({ slot: NODE_SLOT, request: 0 }, ...args);
}

/** The actors made here that no node has. */
export function homelessActors({ actors, native, node }: Cluster): records.ActorRecord[] {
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
