// `wait` and `asCompleted`: which refs are ready, without reading them.
import { InvalidArgumentError } from '../common/errors.js';
import { abortSignal, count, durationMs, options, validate } from '../common/validate.js';
import { Phase, type Id } from '../store/native.js';
import type { ObjectRef } from '../store/ref.js';
import { refHoldings } from './objects.js';
import { untilSettled } from './settling.js';

export interface WaitOptions {
  /** Default: 1. */
  numReturns?: number;
  /** After this, `ready` may have fewer. It is no error. */
  timeoutMs?: number;
  /** Ends the wait with the signal's reason. The calls go on. */
  signal?: AbortSignal;
}

const waitSchema = options({ numReturns: count(0), timeoutMs: durationMs, signal: abortSignal });

function listOf<Ref>(where: string, refs: Iterable<Ref>): Ref[] {
  if (typeof refs?.[Symbol.iterator] === 'function') return [...refs];
  throw new InvalidArgumentError(
    `${where} takes a list of refs. Write ${where.replace('()', '([ref])')} for one.`,
  );
}

/** Waits until `numReturns` refs are ready or have failed. `ready` has at most that many. Both lists keep their order. */
export async function wait<Ref extends ObjectRef>(
  refs: Iterable<Ref>,
  given?: WaitOptions,
): Promise<{ ready: Ref[]; pending: Ref[] }> {
  const pending = listOf('wait()', refs);
  const checked = given === undefined ? {} : validate('wait()', waitSchema, given);
  const { numReturns = Math.min(1, pending.length), timeoutMs, signal } = checked;
  const holdings = refHoldings('wait()', pending);
  if (numReturns > pending.length) {
    throw new InvalidArgumentError(
      `wait(): option "numReturns" is ${numReturns}, but there are only ${pending.length} refs.`,
    );
  }

  signal?.throwIfAborted();
  const waiting = untilSettled(holdings, numReturns, false, timeoutMs, signal);
  if (waiting) {
    for (const holding of holdings) holding.borrow();
    await waiting.finally(() => holdings.forEach((holding) => holding.giveBack()));
  } else {
    await holdings[0]?.store.pump.breathe();
  }

  const ready: Ref[] = [];
  let kept = 0;
  let index = 0;
  for (; index < pending.length && ready.length < numReturns; index++) {
    if (holdings[index].phase === Phase.Pending) pending[kept++] = pending[index];
    else ready.push(pending[index]);
  }
  pending.splice(kept, index - kept);
  return { ready, pending };
}

/** Yields each ref as it becomes ready or fails. */
export function asCompleted<Ref extends ObjectRef>(
  refs: Iterable<Ref>,
): AsyncGenerator<Ref, void, undefined> {
  // A generator keeps its arguments to its end, and the caller's list would keep every object.
  return inOrderOfCompletion(listOf('asCompleted()', refs));
}

async function* inOrderOfCompletion<Ref>(list: (Ref | undefined)[]): AsyncGenerator<Ref, void, undefined> {
  const holdings = refHoldings('asCompleted()', list);
  if (list.length === 0) return;
  const { store } = holdings[0];
  const completed: number[] = [];
  let onCompletion: (() => void) | undefined;

  const listeners = holdings.map((holding, position) => {
    const heard = (_id: Id, phase: Phase): void => {
      holding.phase = phase;
      holding.giveBack();
      completed.push(position);
      onCompletion?.();
    };
    const listener = { heard };
    const phase = store.waits.listen(holding.borrow().id, listener);
    if (phase !== Phase.Pending) heard(holding.id, phase);
    return listener;
  });

  try {
    for (let count = 0; count < list.length; count++) {
      if (count === completed.length) {
        store.waits.begin(true);
        store.pump.schedule();
        await new Promise<void>((resolve) => (onCompletion = resolve));
        store.waits.end(true);
      } else {
        await store.pump.breathe();
      }
      store.open();
      const ref = list[completed[count]]!;
      // What the caller drops can then be collected.
      list[completed[count]] = undefined;
      yield ref;
    }
  } finally {
    const heard = new Set(completed);
    holdings.forEach((holding, position) => {
      if (heard.has(position)) return;
      store.waits.unlisten(holding.id, listeners[position]);
      holding.giveBack();
    });
  }
}
