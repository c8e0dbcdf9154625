// What queues and callees are. Each is JSON text in the segment, so that any process can read it by its id.
import type { DefinitionId } from '../definitions/index.js';
import type { Resources } from '../scheduler/types.js';
import { HandleKind, type Holding } from '../store/handles.js';
import type { Id } from '../store/native.js';
import type { Store } from '../store/store.js';

export type { Resources };

export type Strategy = 'pack' | 'spread' | 'strict-pack' | 'strict-spread';

export interface GroupPlacement {
  /** The `key` of the group's spec. */
  group: string;
  bundle?: number;
  /** The call's own tasks and actors go to the group too, unless they are placed otherwise. */
  inherit?: boolean;
  /** In a cluster, the `key` of the part of the group that lies on the hosting node. */
  part?: string;
}

export type PlacementSpec = GroupPlacement | { nodeId: string } | 'spread';

/** All that decides where a call may run, and under which limits. */
export interface WorkSpec {
  job: string;
  depth: number;
  priority: number;
  resources: Resources;
  enforceMemory: boolean;
  env?: Record<string, string>;
  placement?: PlacementSpec;
  /** In a cluster, marks the queue that a node serves itself. Calls are made to an unmarked one, and passed on. */
  hosted?: string;
}

/** Options that belong to one call. */
export interface CallPolicy {
  timeoutMs?: number;
  queueTimeoutMs?: number;
  maxQueued?: number;
  maxRetries?: number;
  retryErrors?: boolean;
}

/** Tasks with equal specs share a queue, whatever their functions. */
export interface TaskSpec extends WorkSpec {
  kind: 'tasks';
  maxMemory?: number;
  /** Sets apart a task whose waiting calls are counted. */
  only?: string;
}

/** Its queue's entry is the actor's identity: the actor ends when nothing holds that. */
export interface ActorSpec extends WorkSpec {
  kind: 'actor';
  key: string;
  definition: DefinitionId;
  site: string;
  maxRestarts: number;
  maxConcurrency: number;
  name?: string;
  detached: boolean;
  calls: CallPolicy;
}

export interface GroupSpec {
  kind: 'group';
  key: string;
  job: string;
  bundles: Resources[];
  strategy: Strategy;
  /** In a cluster, marks one node's part of a group: the whole group's key and bundles, and where each lies. */
  hosted?: { group: string; bundles: Resources[]; seats: { node: string; part: string }[] };
}

/** A generator sends each item as a call to its consumer, who settles that call to ask for more. */
export interface StreamSpec {
  kind: 'stream';
  key: string;
}

export type QueueSpec = TaskSpec | ActorSpec | GroupSpec | StreamSpec | { kind: 'control' };

/** What a call runs: a task's definition, or an actor's method. */
export interface Callee {
  name: string;
  definition?: DefinitionId;
  method?: string;
  /** Its first argument is the stream's queue. */
  streams?: boolean;
}

const HANDLE_KINDS: Partial<Record<QueueSpec['kind'], number>> = {
  actor: HandleKind.Actor,
  group: HandleKind.Group,
};

export function openQueue(store: Store, spec: QueueSpec, listener?: number): Holding {
  const kind = HANDLE_KINDS[spec.kind] ?? HandleKind.Queue;
  return store.queue(JSON.stringify(spec), kind, spec.kind !== 'tasks', listener);
}

export function specOf<Spec extends QueueSpec = QueueSpec>(store: Store, queue: Id): Spec {
  return JSON.parse(store.native.text(queue)) as Spec;
}

export function calleeOf(store: Store, name: number): Callee {
  return JSON.parse(store.native.text(name)) as Callee;
}

export function groupPlacementOf({ placement }: WorkSpec): GroupPlacement | undefined {
  return typeof placement === 'object' && 'group' in placement ? placement : undefined;
}

let keyPrefix: string | undefined;
let keyCount = 0;

/** Unique among all processes and machines. It needs no secrecy, which spares every worker loading node:crypto. */
export function uniqueKey(): string {
  const randomPart = (): string => Math.random().toString(36).slice(2, 10);
  return `${(keyPrefix ??= randomPart() + randomPart())}${(keyCount++).toString(36)}`;
}
