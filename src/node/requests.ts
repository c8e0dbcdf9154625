// What the node does for each request.
import { ObjectLostError, RuntimeStateError } from '../common/errors.js';
import { Handle, HandleKind } from '../store/handles.js';
import type { Id } from '../store/native.js';
import { quiesce } from './activity.js';
import { Actor } from './actor.js';
import { cancelCall } from './cancel.js';
import type { RequestHandlers } from './control.js';
import type { Group } from './group.js';
import { listActors, listObjects, listTasks, listWorkers, localNodeRecord, storeStats } from './listings.js';
import { memoryTotals } from './memory-totals.js';
import type { Node } from './node.js';
import { overview } from './overview.js';

export function requestHandlers(node: Node): RequestHandlers {
  // These are gone only if the asker has died since.
  const actor = (id: Id): Actor | undefined => node.tenant(id) as Actor | undefined;
  const group = (id: Id): Group | undefined => node.tenant(id) as Group | undefined;
  const readiness = (request: Id, of: Actor | Group | undefined): Promise<void> | undefined =>
    of && node.stalls.watch(request, of, of.ready());
  return {
    async start({ slot }, config, job) {
      node.driver = slot;
      await node.start(config, job);
      return node.welcome(slot);
    },
    join: ({ slot }) => node.welcome(slot),
    serving: ({ slot }) => node.workers.serving(slot),
    poll: ({ slot }) => node.peers.of(slot).poll(),
    reply: ({ slot }, number, value) => node.peers.of(slot).hearReply(number, value),
    lastWords({ slot }, reason) {
      const worker = node.workers.bySlot.get(slot);
      if (worker) worker.lastWords = reason;
    },

    createActor: (_, id, args, dependencies) =>
      actor(id) ? actor(id)!.create(args, dependencies) : args.release(),
    actorReady: ({ request }, id) => readiness(request, actor(id)),
    killActor: (_, id) => actor(id)?.kill(),
    findActor(_, name) {
      const named = Actor.named(node, name);
      return named && new Handle(node.store.hold(named.id, HandleKind.Actor));
    },
    createGroup: (_, id) => void group(id),
    groupReady: ({ request }, id) => readiness(request, group(id)),
    removeGroup: (_, id) => group(id)?.remove(),
    cancel: (_, call, how, error) => cancelCall(node, call, how, error),

    makeRoom: ({ slot }, need) => node.room.make(need, slot),
    restore(_, id) {
      if (!node.spill)
        throw new ObjectLostError('The object is not in the store, and there is nowhere to fetch it from.');
      return node.spill.restore(id);
    },
    awaitRebuild: () => {},
    collectGarbage: () => node.garbage.collectAll(),
    quiesce: () => quiesce(node),

    storeStats: () => storeStats(node),
    nodes: () => [localNodeRecord(node)],
    listObjects: (_, limit) => listObjects(node, limit),
    listTasks: (_, limit) => listTasks(node, limit),
    listActors: () => listActors(node),
    askNode() {
      throw new RuntimeStateError('This node is in no cluster.');
    },
    listWorkers: () => listWorkers(node),
    overview: () => overview(node),
    memoryTotals: () => memoryTotals(node),
    timeline: () => node.timeline.read(),
  };
}
