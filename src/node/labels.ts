// What listings and errors call a node's processes, the makers of its objects, and the reasons for its waits.
import { memoized } from '../common/memoized.js';
import { calleeOf } from '../protocol/specs.js';
import { Role, type EntryInfo, type Slot } from '../store/native.js';
import { Actor } from './actor.js';
import type { Group } from './group.js';
import type { Node } from './node.js';
import type { Work } from './work.js';
import type { Worker } from './workers.js';

const MAX_HOLDERS = 5;

export function workerLabel(node: Node, { work, slot }: Worker): string {
  if (work instanceof Actor) return work.label;
  const { running, call } = slot === undefined ? { running: 0, call: 0 } : node.native.process(slot);
  const info = running > 0 ? node.native.describe(call) : undefined;
  return info?.role === Role.Call ? `task ${calleeOf(node.store, info.name).name}` : 'idle worker';
}

export function processLabel(node: Node, pid: number): string {
  const worker = [...node.workers.all.values()].find(({ process }) => process?.pid === pid);
  const isDriver = node.driver !== undefined && node.native.process(node.driver).pid === pid;
  return `${worker ? workerLabel(node, worker) : isDriver ? 'driver' : pid === process.pid ? 'node' : 'process'} (pid ${pid})`;
}

export const slotLabel = (node: Node, slot: Slot): string =>
  processLabel(node, node.native.process(slot).pid);

/** Serves one listing, in which the same few processes and callees come up again and again. */
export class Labels {
  readonly process: (pid: number) => string;
  readonly callee: (name: number) => string;

  constructor(node: Node) {
    this.process = memoized((pid) => processLabel(node, pid));
    this.callee = memoized((name) => calleeOf(node.store, name).name);
  }

  creator({ role, name, creatorPid }: Pick<EntryInfo, 'role' | 'name' | 'creatorPid'>): string {
    if (role === Role.Call) return `result of ${this.callee(name)}`;
    return `${role === Role.Arguments ? 'arguments from' : 'put by'} ${this.process(creatorPid)}`;
  }
}

/** What keeps this from starting its next call. */
export function waitingFor(node: Node, on: Work | Group): string {
  if (on instanceof Actor && on.state === 'alive') return `the earlier calls of the ${on.label}`;
  if (on instanceof Actor && on.state === 'starting') return `the constructor of the ${on.label}`;
  const obstacle = node.planner.scheduler.obstacle(on.subject);
  if (!obstacle)
    return on instanceof Actor ? "the arguments of its actor's constructor" : 'a worker to take it';
  const labels = obstacle.holders.map((id) =>
    processLabel(node, node.workers.all.get(id)?.process?.pid ?? 0),
  );
  const more = labels.length > MAX_HOLDERS ? ` and ${labels.length - MAX_HOLDERS} more` : '';
  return (
    obstacle.waitingFor +
    (labels.length > 0 ? `, held by ${labels.slice(0, MAX_HOLDERS).join(', ')}${more}` : '')
  );
}
