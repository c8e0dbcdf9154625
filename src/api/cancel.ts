// Ends calls early: on request, on a signal, or when they have queued for too long.
import { onAbort } from '../common/abort.js';
import { TaskCancelledError, TaskTimeoutError } from '../common/errors.js';
import { clearTimeout, setTimeout } from '../common/timers.js';
import { flag, options, validate } from '../common/validate.js';
import type { Client } from '../protocol/client.js';
import { HOLDING, type Holding } from '../store/handles.js';
import { Outcome, Phase } from '../store/native.js';
import type { ObjectRef } from '../store/ref.js';
import type { CallOptions } from './call-options.js';
import { get, refHolding } from './objects.js';
import { currentSession, shared, type Session } from './session.js';

const cancelSchema = options({ force: flag });

/**
 * Dequeues the call, or aborts its `runtimeContext().signal`; `force` kills its worker instead. The calls that it made
 * are cancelled too. It fails with `TaskCancelledError` and is not retried. A finished call is left as it is.
 */
export async function cancel(ref: ObjectRef, given: { force?: boolean } = {}): Promise<void> {
  const { force } = validate('cancel()', cancelSchema, given);
  const holding = refHolding('cancel()', ref);
  await end(
    currentSession().client,
    holding,
    force ? 'force' : 'signal',
    new TaskCancelledError('The call was cancelled.'),
  );
}

/** Cancels and releases a call whose result nobody will look at. */
export function abandon(ref: ObjectRef): void {
  const holding = ref[HOLDING];
  if (!holding.isReleased && !holding.store.ended && shared.session) {
    holding.store.native.silence(holding.id);
    const error = new TaskCancelledError(
      'The call was cancelled, because its caller stopped waiting for it.',
    );
    end(shared.session.client, holding, 'signal', error).catch(() => {});
  }
  ref.release();
}

export const cancelledBy = (signal: AbortSignal, name: string): Error =>
  new TaskCancelledError(`The call of ${name} was cancelled by its signal.`, { cause: signal.reason });

/** The result of a call whose ref nobody else has. An abort does not wait for a call that is too busy to hear of it. */
export async function take<T>(ref: ObjectRef<T>, name: string, signal: AbortSignal | undefined): Promise<T> {
  try {
    return await get(ref, signal && { signal });
  } catch (error) {
    if (!signal?.aborted) throw error;
    abandon(ref);
    throw cancelledBy(signal, name);
  } finally {
    ref.release();
  }
}

/** Applies a call's `signal` and `queueTimeoutMs` until it settles. */
export function guardCall(
  { client, store }: Session,
  holding: Holding,
  name: string,
  given: CallOptions,
): void {
  const { signal, queueTimeoutMs = Infinity } = given;
  if (!signal && queueTimeoutMs === Infinity) return;
  const endQuietly = (how: 'queued' | 'signal', error: Error): void =>
    void end(client, holding, how, error).catch(() => {});
  const expire = (): void =>
    endQuietly(
      'queued',
      new TaskTimeoutError(
        `The call of ${name} did not start within its queueTimeoutMs of ${queueTimeoutMs} ms. Try again later.`,
      ),
    );
  const timer = queueTimeoutMs === Infinity ? undefined : setTimeout(expire, queueTimeoutMs);
  const stopListening = signal && onAbort(signal, () => endQuietly('signal', cancelledBy(signal, name)));
  const heard = (): void => {
    clearTimeout(timer);
    stopListening?.();
    holding.giveBack();
  };
  if (store.waits.listen(holding.borrow().id, { heard }) !== Phase.Pending) heard();
}

async function end(
  client: Client,
  holding: Holding,
  how: 'queued' | 'signal' | 'force',
  error: Error,
): Promise<void> {
  const { native, writer } = holding.store;
  if (native.phase(holding.id) !== Phase.Pending) return;
  if (native.withdraw(holding.id))
    return writer.fail([holding.id], error, how === 'queued' ? Outcome.Error : Outcome.QuietError);
  await client.request('cancel', holding.borrow().id, how, error).finally(() => holding.giveBack());
}
