// What a process may ask of its node, and what the node may tell a process. Both travel as calls on the control queue.
import type { NatsOptions } from '../common/nats-options.js';
import type { Launch } from '../definitions/index.js';
import type { Id } from '../store/native.js';
import type { ObjectRef } from '../store/ref.js';
import type { Need } from '../store/writer.js';
import type * as records from './records.js';
import type { MemoryTotals, Overview, WorkerTimeline } from './reports.js';

export interface NodeConfig {
  resources: records.ResourceTotals;
  gpuIds: string[];
  memoryUsageThreshold: number;
  spill?: { directory: string; maxBytes: number };
  cluster?: { address: string; infeasibleTimeoutMs: number; nodeTimeoutMs: number; nats?: NatsOptions };
  /** The project's folder on this node, if that is not the driver's. */
  root?: string;
}

/** One driver's program. */
export interface Job {
  id: string;
  launch: Launch;
}

/** What a process learns when it joins. */
export interface Welcome {
  nodeId: string;
  clustered: boolean;
  /** The cluster's address, without credentials. */
  endpoint?: string;
  clusterResources: records.ResourceTotals;
  gpuIds: string[];
  /** For a worker: the driver's arguments. */
  argv: string[];
  /** For a worker: the project's folder on this node, if that is not the driver's. */
  root?: string;
}

export interface Requests {
  /** The first request, from the driver that started the node. */
  start(config: NodeConfig, job: Job): Welcome;
  join(): Welcome;
  /** A worker can take calls now. */
  serving(): void;
  /** Answered when there are commands. Each comes with a number to reply to. */
  poll(): [number, keyof Commands, unknown[]][];
  reply(number: number, value: unknown): void;
  /** A worker is about to exit for this reason. */
  lastWords(reason: string): void;

  /** `dependencies` are among the refs that `args` holds. */
  createActor(actor: Id, args: ObjectRef, dependencies: Id[]): void;
  actorReady(actor: Id): void;
  killActor(actor: Id): void;
  /** A handle, if there is such an actor. */
  findActor(name: string): unknown;
  createGroup(group: Id): void;
  groupReady(group: Id): void;
  removeGroup(group: Id): void;
  /** `queued` ends the call only if it has not started. */
  cancel(call: Id, how: 'queued' | 'signal' | 'force', error: Error): void;

  makeRoom(need: Need): void;
  /** If there is no room for the object, answers with a stand-in to copy from and release. */
  restore(id: Id): ObjectRef | 'lost' | undefined;
  /** Follows the answer `lost`, by which the object must first be found or made again. */
  awaitRebuild(id: Id): void;
  /** Returns the processes that were too busy to answer. */
  collectGarbage(): string[];
  /** Answered once no call is running or can start. */
  quiesce(): void;

  storeStats(): records.StoreStats;
  nodes(): records.NodeRecord[];
  listObjects(limit: number): records.ObjectRecord[];
  listTasks(limit: number): records.TaskRecord[];
  listActors(): records.ActorRecord[];
  /** Puts a read-only request to another node of the cluster. */
  askNode(node: string, name: string, args: unknown[]): unknown;
  listWorkers(): records.WorkerRecord[];
  overview(): Overview;
  memoryTotals(): MemoryTotals;
  timeline(): WorkerTimeline[];
}

/** What a process that nothing but the runtime can wake is waiting for. */
export interface Stall {
  awaited: Id[];
  /** Differs from the last answer's if any wait has ended since. */
  progress: number;
}

export interface Commands {
  /** Returns the size of the heap that it traced. */
  collect(urgency: 'paced' | 'urgent' | 'heap'): number;
  probe(): Stall | undefined;
  /** A node has joined the cluster or left it. */
  resize(clusterResources: records.ResourceTotals): void;
  /** If the constructor threw, returns an error with that as its cause. */
  startActor(actor: Id, args: ObjectRef, attempt: number): Error | undefined;
  /** Whether the call was running here. */
  abort(call: Id, error: Error): boolean;
  stop(): void;
}

type Signatures<T> = { [Name in keyof T]: (...args: never[]) => unknown };

/** The same calls, where each may answer later. */
export type Handlers<T extends Signatures<T>, Leading extends unknown[] = []> = {
  [Name in keyof T]: (
    ...args: [...Leading, ...Parameters<T[Name]>]
  ) => ReturnType<T[Name]> | Promise<ReturnType<T[Name]>>;
};
