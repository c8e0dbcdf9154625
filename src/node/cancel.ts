// Cancels a call wherever it is, and the calls that it has made.
import { TaskCancelledError } from '../common/errors.js';
import { NODE_SLOT, Outcome, Phase, Role, Survey, type Id } from '../store/native.js';
import type { Node } from './node.js';
import type { Worker } from './workers.js';

type How = 'queued' | 'signal' | 'force';

export async function cancelCall(node: Node, id: Id, how: How, error: Error): Promise<void> {
  const { native, store, workers } = node;
  const info = native.describe(id);
  if (node.cluster && info?.phase === Phase.Pending && info.runner === NODE_SLOT)
    return node.cluster.cancel(id, how, error);
  if (info?.phase !== Phase.Pending || info.role !== Role.Call) return;
  if (native.withdraw(id))
    return store.writer.fail([id], error, how === 'queued' ? Outcome.Error : Outcome.QuietError);
  const worker = workers.bySlot.get(native.describe(id)?.runner ?? 0);
  if (!worker || how === 'queued') return;

  if (!worker.cancelled.has(id)) followToItsEnd(node, worker, id, how);
  worker.cancelled.set(id, error);
  if (how === 'force') await kill(node, worker, id, error);
  else void abort(node, worker, id, error);
  await cancelChildren(node, id, how);
}

/** It may make more calls before it ends. */
function followToItsEnd(node: Node, worker: Worker, id: Id, how: How): void {
  const heard = (): void => {
    worker.cancelled.delete(id);
    void cancelChildren(node, id, how);
  };
  if (node.store.waits.listen(id, { heard }) !== Phase.Pending) queueMicrotask(heard);
}

async function kill(node: Node, worker: Worker, id: Id, error: Error): Promise<void> {
  // Once recalled, a task worker claims no other call, which would die with this one.
  node.planner.recall(worker, 'next');
  if (node.native.phase(id) === Phase.Pending) await node.workers.end(worker, { error, isRetriable: true });
}

async function abort(node: Node, worker: Worker, id: Id, error: Error): Promise<void> {
  const wasRunning = await node.peers.of(worker.slot!).ask('abort', id, error);
  // It threw and went back to its queue just before.
  if (wasRunning === false) await cancelCall(node, id, 'signal', error);
}

async function cancelChildren(node: Node, parent: Id, how: How): Promise<void> {
  const children = node.native.survey(Survey.Children, parent, Number.MAX_SAFE_INTEGER);
  if (children.length === 0) return;
  const error = new TaskCancelledError('The call was cancelled, because the call that made it was.');
  await Promise.all(children.map((child) => cancelCall(node, child, how, error)));
}
