// The plain records by which users see inside a runtime.
import type { Resources } from './specs.js';

export type ResourceTotals = Resources & {
  cpus: number;
  gpus: number;
  memory: number;
  objectStoreMemory: number;
};

export interface StoreStats {
  capacityBytes: number;
  usedBytes: number;
  objectCount: number;
  spilledBytes: number;
}

export interface NodeRecord {
  id: string;
  alive: boolean;
  /** Whether the caller runs on it. */
  local: boolean;
  hostname: string;
  /** Of the node's own process. */
  pid: number;
  resources: ResourceTotals;
  available: ResourceTotals;
  /** In a cluster, for each node that answered. */
  store?: StoreStats;
}

/**
 * `handle`: a ref. `view`: an array that `get` returned. `read`: a read or write under way. `wait`: a pending `get`.
 * `object`: an enclosing object. `call`: the arguments of a pending call.
 */
export type HolderKind = 'handle' | 'view' | 'read' | 'wait' | 'object' | 'call';

export interface Holder {
  kind: HolderKind;
  /** Such as "driver (pid 12)", "actor Model (pid 34)" or "call of resize". */
  by: string;
  pid?: number;
  count: number;
}

export interface ObjectRecord {
  id: string;
  sizeBytes: number;
  /** Such as "put by driver (pid 12)" or "result of resize". */
  creator: string;
  /** The line that made it. Where small objects are made in a rush, only a sample has one. */
  site?: string;
  spilled: boolean;
  failed: boolean;
  holders: Holder[];
}

export interface TaskRecord {
  id: string;
  name: string;
  site?: string;
  state: 'running' | 'waiting';
  /** Set while it waits. */
  waitingFor?: string;
  resources: Resources;
  attempt: number;
  actorId?: string;
  nodeId: string;
  pid?: number;
  runningMs?: number;
}

export interface ActorRecord {
  id: string;
  className: string;
  name?: string;
  site: string;
  state: 'waiting' | 'starting' | 'alive' | 'dead';
  waitingFor?: string;
  resources: Resources;
  restarts: number;
  pendingCalls: number;
  nodeId: string;
  pid?: number;
  deathCause?: string;
}

export interface WorkerRecord {
  pid: number;
  /** Such as "actor Model", "task resize" or "idle worker". */
  label: string;
  nodeId: string;
  requestedBytes: number;
  /** Private memory, Node's own included. */
  usedBytes: number;
  quotaBytes: number;
  quotaUsedBytes: number;
  finishedCalls: number;
}
