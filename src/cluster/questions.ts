// What one node may ask another, and which of the other's parts answers.
import { cancelCall } from '../node/cancel.js';
import type { RequestHandlers } from '../node/control.js';
import type { Handlers, Requests } from '../protocol/messages.js';
import type { Handle } from '../store/handles.js';
import type { Id } from '../store/native.js';
import type { ObjectRef } from '../store/ref.js';
import type { ActorState } from './actor-stub.js';
import type { Cluster } from './cluster.js';
import type { Location } from './copies.js';
import type { GroupState } from './group-stub.js';
import type { ActorSeat, ClusterJob } from './messages.js';
import { collectOn, stillnessOf, type Stillness } from './standstill.js';
import { answerSurvey } from './surveys.js';

export type How = Parameters<Requests['cancel']>[1];

export interface Questions {
  ping(): void;
  /** A request that concerns only the node that is asked. */
  local(name: string, args: unknown[]): unknown;
  stillness(): Stillness | undefined;
  /** A light collection in each of its processes. */
  collect(): void;
  locate(id: Id, lost: string): Location;
  evacuate(): void;
  /** A call that the asker sent. */
  cancelGuest(call: Id, how: How, error: Error): void;
  /** An entry of the node that is asked. */
  cancelOwn(id: Id, how: How, error: Error): void;

  // To the node that hosts an actor or a part of a group. The first two answer whether it got its resources.
  hostActor(
    text: string,
    job: ClusterJob,
    actor: Handle | undefined,
    args: ObjectRef,
    awaited: number[],
    restarts: number,
  ): boolean;
  hostPart(text: string): boolean;
  /** True if it was still waiting for resources, and is gone now. */
  withdrawActor(seat: ActorSeat): boolean;
  awaitActor(seat: ActorSeat): void;
  killActor(seat: ActorSeat): void;
  removePart(part: string): void;
  /** It ends once nothing uses it. */
  unhost(key: string): void;

  // To the home of an actor or a group.
  hostedActorChanged(key: string, restarts: number, death: Error | undefined): void;
  killAtHome(key: string): void;
  removeAtHome(key: string): void;
  /** With a key, whether that actor has or is taking the name; otherwise a handle to the one that has it. */
  findActor(name: string, key: string | undefined): Handle | boolean;

  // From that home to the nodes that hold it.
  actorChanged(key: string, state: ActorState): void;
  groupChanged(key: string, state: GroupState): void;
}

export type Answerers = Handlers<Questions, [from: string]>;

export function answerers(cluster: Cluster, local: RequestHandlers): Answerers {
  const { actors, copies, groups, guests, hosting, names, node, roster } = cluster;
  return {
    ping: () => {},
    local: (_, name, args) => answerSurvey(local, name, args),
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
