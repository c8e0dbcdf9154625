// Questions from node to node. Arguments, answers and errors pass through the store, so handles travel in them too.
import { RuntimeStateError } from '../common/errors.js';
import type { Handlers, Requests } from '../protocol/messages.js';
import { Handle, HOLDING } from '../store/handles.js';
import { Charge, Outcome, Role, type Id } from '../store/native.js';
import type { ObjectRef } from '../store/ref.js';
import type { ActorState } from './actor-stub.js';
import type { Cluster } from './cluster.js';
import type { Location } from './copies.js';
import type { GroupState } from './group-stub.js';
import type { ActorSeat, Body, ClusterJob, Packed } from './messages.js';
import type { Stillness } from './standstill.js';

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

interface Asked {
  node: string;
  resolve(value: never): void;
  reject(error: unknown): void;
}

export class NodeGoneError extends RuntimeStateError {}

export class Rpc {
  answerers!: Answerers;
  readonly #cluster: Cluster;
  readonly #asked = new Map<number, Asked>();
  #count = 0;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** In order with all other messages. Rejects with `NodeGoneError` if the node dies first. */
  ask<Name extends keyof Questions>(
    node: string,
    name: Name,
    ...args: Parameters<Questions[Name]>
  ): Promise<ReturnType<Questions[Name]>> {
    return new Promise((resolve, reject) => {
      if (this.#cluster.isDead(node)) return reject(gone(node));
      const packed = this.#pack(node, [name, args], false);
      this.#asked.set(++this.#count, { node, resolve, reject });
      this.#cluster.send(node, { type: 'ask', number: this.#count, ...packed });
    });
  }

  tell<Name extends keyof Questions>(node: string, name: Name, ...args: Parameters<Questions[Name]>): void {
    this.#cluster.send(node, { type: 'ask', number: 0, ...this.#pack(node, [name, args], false) });
  }

  async answer(from: string, { number, ...packed }: Body<'ask'>): Promise<void> {
    let value: unknown;
    let isError = false;
    try {
      const [name, args] = this.#unpack(from, packed) as [keyof Questions, unknown[]];
      value = await (this.answerers[name] as (...args: unknown[]) => unknown)(from, ...args);
    } catch (error) {
      [value, isError] = [error, true];
    }
    if (number > 0) this.#cluster.send(from, { type: 'answer', number, ...this.#pack(from, value, isError) });
    if (value instanceof Handle) value[HOLDING].release();
  }

  answered(from: string, { number, ...packed }: Body<'answer'>): void {
    const asked = this.#asked.get(number);
    if (asked?.node !== from) return;
    this.#asked.delete(number);
    try {
      asked.resolve(this.#unpack(from, packed) as never);
    } catch (error) {
      asked.reject(error);
    }
  }

  nodeDied(dead: string): void {
    for (const [number, asked] of this.#asked) {
      if (asked.node === dead && this.#asked.delete(number)) asked.reject(gone(dead));
    }
  }

  #pack(to: string, value: unknown, isError: boolean): Packed {
    const { native, parcels, store } = this.#cluster;
    const id = native.create(Role.Control, 0);
    if (isError) store.writer.fail([id], value, Outcome.QuietError);
    else void store.writer.fill(id, store.writer.encode(value, 'message'), Charge.Pool);
    const packed = parcels.pack(id, to, Infinity);
    native.disown(id);
    return packed;
  }

  #unpack(from: string, packed: Packed): unknown {
    const { native, parcels, store } = this.#cluster;
    const id = native.create(Role.Control, 0);
    try {
      parcels.unpack(id, from, packed);
      return store.reader.read(id, undefined);
    } finally {
      native.disown(id);
    }
  }
}

const gone = (node: string): Error => new NodeGoneError(`Node ${node} has left the cluster.`);
