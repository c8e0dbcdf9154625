// How long a wait for room may go on without getting closer, by what there is to hope for.
import { nowMs } from '../common/timers.js';
import { HoldKind, Role, type Id, type Native, type Slot } from '../store/native.js';
import { workersAtWork } from './activity.js';
import type { Node } from './node.js';
import type { Worker } from './workers.js';

/** Something else is going on in the store. */
const BRIEF_MS = 2000;
/** Enough is held by processes that are ending, or too busy to collect what may all be garbage. */
const BUSY_MS = 30_000;
/** Enough comes free when calls end. */
const CALL_MS = 60_000;
const COLLECTION_GRACE_MS = 2000;

type HoldTotal = ReturnType<Native['holdTotals']>[number];

export interface Plight {
  /** The entry that lacks room. */
  id: Id;
  shortageBytes: number;
  /** The processes that did not collect in time. */
  busy: Slot[];
  /** Whether others stored or read objects during that collection, and so may have taken what it freed. */
  isContended: boolean;
}

/** Of one wait, since it last got closer. */
export class Patience {
  readonly #startMs = nowMs();
  #graceEndMs = 0;

  isOver(node: Node, plight: Plight): boolean {
    const limitMs = limitMsFor(node, plight);
    if (nowMs() >= this.#startMs + limitMs) return nowMs() >= this.#graceEndMs;
    // A reason to wait ends before its bytes are free: what a call that has ended held is still to be collected.
    if (limitMs > BRIEF_MS) this.#graceEndMs = nowMs() + COLLECTION_GRACE_MS;
    return false;
  }
}

function limitMsFor(node: Node, { id, shortageBytes, busy, isContended }: Plight): number {
  const { native, spill, workers } = node;
  const totals = native.holdTotals();
  const bytesWhere = (test: (total: HoldTotal) => boolean): number =>
    totals.filter(test).reduce((sum, { bytes }) => sum + bytes, 0);
  const ending = [...workers.bySlot.values()].filter((worker) => worker.ending);
  const { atWork, callsCanEnd } = callsOf(node);
  const isPinned = totals.some(({ kind }) => kind === HoldKind.Pin);
  const argumentBytes = bytesWhere(({ kind }) => kind === HoldKind.Argument);
  const briefMs = isContended || isPinned || callsCanEnd || ending.length + argumentBytes > 0 ? BRIEF_MS : 0;
  // A spilled object can be read without room.
  if (spill?.has(id)) return spill.obstacle ? 0 : briefMs;

  // The node holds the arguments of actors that are starting.
  const workingPids = new Set([process.pid, ...atWork.map(({ process }) => process?.pid)]);
  const isPassing = ({ kind, pid }: HoldTotal): boolean =>
    kind === HoldKind.Pin || (callsCanEnd && (kind === HoldKind.Argument || workingPids.has(pid)));
  const tasks = atWork.filter(({ work }) => callsCanEnd && work?.spec.kind === 'tasks');
  const mayFreeBytes = bytesWhere(isPassing) + quotaBytesOf(native, tasks);
  const willFreeBytes = Math.min(
    callsCanEnd ? argumentBytes : 0,
    native.usage().usedBytes - bytesWhere((total) => !isPassing(total)),
  );
  // The caller of a put can handle a refusal, so that waits long only for what is sure to come.
  const isPut = native.describe(id)?.role === Role.Object && !spill;
  const passingBytes = Math.max(0, isPut ? willFreeBytes : mayFreeBytes);
  if (passingBytes >= shortageBytes) return CALL_MS;

  const unsure = [...busy, ...ending.map(({ slot }) => slot!)];
  const unsurePids = new Set(unsure.map((slot) => native.process(slot).pid));
  const heldBytes = bytesWhere(({ pid }) => pid !== 0 && unsurePids.has(pid));
  // A small object that they hold may hold a large one.
  const nestedBytes = heldBytes > 0 ? bytesWhere(({ kind }) => kind === HoldKind.Content) : 0;
  const unsureBytes = heldBytes + nestedBytes + quotaBytesOf(native, ending);
  return passingBytes + unsureBytes >= shortageBytes ? BUSY_MS : briefMs;
}

const quotaBytesOf = (native: Native, workers: Worker[]): number =>
  workers.reduce((sum, { slot }) => sum + native.process(slot!).quotaBytes, 0);

/** The workers in a call or constructor that do not wait for room themselves, and whether any call can end. */
function callsOf(node: Node): { atWork: Worker[]; callsCanEnd: boolean } {
  const { cluster, native, room, workers } = node;
  const atWork = workersAtWork(node).filter(({ slot }) => !room.waiting.includes(slot!));
  const isStarting = [...workers.all.values()].some(({ isReady }) => !isReady);
  const isRunning = atWork.some(({ slot }) => !native.isLending(slot!));
  return { atWork, callsCanEnd: isStarting || isRunning || cluster?.isBusy === true };
}
