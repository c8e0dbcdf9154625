// Whether a node's work is still moving: for a script that wants to exit, and for the search for deadlocks.
import { sleep, within } from '../common/timers.js';
import type { Stall } from '../protocol/messages.js';
import { NODE_SLOT, Survey, type Slot } from '../store/native.js';
import { Actor } from './actor.js';
import type { Node } from './node.js';
import type { Worker } from './workers.js';

export const PROBE_DEADLINE_MS = 250;
const CALM_POLL_MS = 10;
const CALM_POLLS = 3;

/** Those that are in a call, or in an actor's constructor. */
export function workersAtWork({ native, workers }: Node): Worker[] {
  const isAtWork = ({ slot, work }: Worker): boolean =>
    (work instanceof Actor && work.state === 'starting') || native.process(slot!).running > 0;
  return [...workers.bySlot.values()].filter((worker) => worker.work && isAtWork(worker));
}

/** What the process awaits, if it answers in time that nothing else can wake it. */
export function probe({ peers }: Node, slot: Slot): Promise<Stall | undefined> {
  return within(PROBE_DEADLINE_MS, peers.of(slot).askOnce('probe').answer);
}

/** Whether a call is about to start or to finish, though no worker shows it. */
export function isAboutToMove({ native, planner, room, workers }: Node): boolean {
  planner.plan();
  const isMoving = ({ isReady, ending, work }: Worker): boolean => {
    if (!isReady || ending) return true;
    const backlog = work && native.backlog(work.id, false);
    return backlog !== undefined && backlog.waiting > 0 && backlog.running === 0;
  };
  const [first] = native.survey(Survey.Calls, 0, 1);
  const isNodesOwn = first !== undefined && native.describe(first)?.runner === NODE_SLOT;
  return room.waiting.length > 0 || isNodesOwn || [...workers.all.values()].some(isMoving);
}

/** Resolves once no call is running or can start. */
export async function quiesce(node: Node): Promise<void> {
  const { native, workers } = node;
  const finishedCalls = (): number =>
    [...workers.bySlot.keys()].reduce((sum, slot) => sum + native.process(slot).finishedCalls, 0);
  for (let calmPolls = 0; calmPolls < CALM_POLLS;) {
    const finishedBefore = finishedCalls();
    const atWork = workersAtWork(node);
    if (atWork.length === 0 && !hasPendingWork(node)) return;
    const stalls = await Promise.all(atWork.map(({ slot }) => native.isLending(slot!) && probe(node, slot!)));
    const isCalm = stalls.every(Boolean) && !isAboutToMove(node);
    await sleep(CALM_POLL_MS);
    calmPolls = isCalm && finishedCalls() === finishedBefore ? calmPolls + 1 : 0;
  }
}

function hasPendingWork({ native, tenants }: Node): boolean {
  const isChanging = (tenant: unknown): boolean =>
    tenant instanceof Actor && (tenant.state === 'waiting' || tenant.isEnding);
  return [...tenants.values()].some(isChanging) || native.survey(Survey.Calls, 0, 1).length > 0;
}
