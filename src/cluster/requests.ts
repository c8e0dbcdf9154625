// What a node in a cluster does for the requests of its own processes.
import { sleep } from '../common/timers.js';
import type { RequestHandlers } from '../node/control.js';
import { overview } from '../node/overview.js';
import type { Id } from '../store/native.js';
import { ActorHome } from './actor-home.js';
import type { ActorStub } from './actor-stub.js';
import type { Cluster } from './cluster.js';
import type { GroupStub } from './group-stub.js';
import { answerers } from './questions.js';
import { homelessActors, surveyRequests } from './surveys.js';

const QUIESCE_POLL_MS = 10;

export function takeOverRequests(cluster: Cluster): void {
  const { handlers } = cluster.node.control;
  const { listActors } = handlers;
  const local = { ...handlers };
  local.listActors = async (asker) => [...(await listActors(asker)), ...homelessActors(cluster)];
  local.overview = handlers.overview = () => overview(cluster.node, homelessActors(cluster));
  cluster.rpc.answerers = answerers(cluster, local);
  Object.assign(handlers, stubRequests(cluster, local), surveyRequests(cluster));
}

function stubRequests(cluster: Cluster, local: RequestHandlers): Partial<RequestHandlers> {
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
    async quiesce(asker) {
      while (cluster.hasOpenWork) await sleep(QUIESCE_POLL_MS);
      // A detached actor may still need its arguments from this node.
      const detached = [...cluster.actors.values()].filter(({ keeper, spec }) => keeper && spec.detached);
      await Promise.allSettled(detached.map((stub) => stub.ready()));
      await local.quiesce(asker);
    },
  };
}
