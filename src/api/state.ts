// Questions about the running runtime.
import { count, options, validate } from '../common/validate.js';
import type * as records from '../protocol/records.js';
import { formatId } from '../store/handles.js';
import { finite } from './call-options.js';
import { currentSession } from './session.js';

export interface RuntimeContext {
  nodeId: string;
  /** Whether the node belongs to a cluster. */
  clustered: boolean;
  /** The running call, as in `listTasks()`. */
  taskId: string | undefined;
  actorId: string | undefined;
  /** 0 at first; 1 in a call's first retry, or in the constructor of an actor's first restart. */
  attempt: number;
  gpuIds: string[];
  /** Aborted when the running call is cancelled or, in an actor, times out. */
  signal: AbortSignal;
}

export interface ListOptions {
  /** Default: 100,000. */
  limit?: number;
}

const listSchema = options({ limit: count(0) });
const limitIn = (where: string, given: ListOptions): number =>
  finite(validate(where, listSchema, given).limit ?? 100_000);

export function runtimeContext(): RuntimeContext {
  const session = currentSession();
  const { nodeId, clustered, gpuIds } = session.welcome;
  const call = session.currentCall();
  return {
    nodeId,
    clustered,
    taskId: call?.id ? formatId(call.id) : undefined,
    actorId: session.actorId,
    attempt: call?.attempt ?? 0,
    gpuIds: [...gpuIds],
    signal: call?.signal ?? new AbortController().signal,
  };
}

export async function nodes(): Promise<records.NodeRecord[]> {
  return currentSession().client.request('nodes');
}

async function sumOverNodes(field: 'resources' | 'available'): Promise<records.ResourceTotals> {
  const totals: Record<string, number> = { cpus: 0, gpus: 0, memory: 0, objectStoreMemory: 0 };
  for (const node of (await nodes()).filter(({ alive }) => alive)) {
    for (const [name, amount] of Object.entries(node[field])) {
      totals[name] = Number(((totals[name] ?? 0) + amount).toFixed(4));
    }
  }
  return totals as records.ResourceTotals;
}

export const clusterResources = (): Promise<records.ResourceTotals> => sumOverNodes('resources');

/** What no running call, actor or placement group has reserved. */
export const availableResources = (): Promise<records.ResourceTotals> => sumOverNodes('available');

/** Of this node's store. */
export async function storeStats(): Promise<records.StoreStats> {
  return currentSession().client.request('storeStats');
}

/** Collects in every process, and resolves once all that is unreachable is freed, or with those too busy to answer. */
export async function collectGarbage(): Promise<{ busy: string[] }> {
  return { busy: await currentSession().client.request('collectGarbage') };
}

/** This node's objects, largest first, with who made and who holds each. */
export async function listObjects(given: ListOptions = {}): Promise<records.ObjectRecord[]> {
  return currentSession().client.request('listObjects', limitIn('listObjects()', given));
}

/** Unfinished calls, running ones first. Each that waits says for what. */
export async function listTasks(given: ListOptions = {}): Promise<records.TaskRecord[]> {
  return currentSession().client.request('listTasks', limitIn('listTasks()', given));
}

export async function listActors(): Promise<records.ActorRecord[]> {
  return currentSession().client.request('listActors');
}

/** Worker processes, with the memory that each asked for and uses. */
export async function listWorkers(): Promise<records.WorkerRecord[]> {
  return currentSession().client.request('listWorkers');
}
