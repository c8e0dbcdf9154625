// `put` and `get`.
import { onAbort } from '../common/abort.js';
import { GetTimeoutError, InvalidArgumentError } from '../common/errors.js';
import { nowMs, within } from '../common/timers.js';
import { abortSignal, durationMs, flag, options, validate } from '../common/validate.js';
import { frameBytes } from '../store/frame.js';
import { formatId, HandleKind, Holding, holdingOf } from '../store/handles.js';
import { Charge, Phase, Role } from '../store/native.js';
import { ABSENT, type Viewer } from '../store/reader.js';
import { ObjectRef } from '../store/ref.js';
import type { Store } from '../store/store.js';
import { currentSession } from './session.js';
import { untilSettled } from './settling.js';

export interface PutOptions {
  /** False charges the object to the shared pool instead of the caller's `objectStoreMemory`. */
  quota?: boolean;
}

export interface GetOptions {
  /** Ends the wait with `GetTimeoutError`. The call goes on. */
  timeoutMs?: number;
  /** Ends the wait with the signal's reason. The call goes on. */
  signal?: AbortSignal;
  /** Copies large arrays, so that the value holds nothing in the store. */
  copy?: boolean;
}

export type Values<Refs extends readonly ObjectRef[]> = {
  -readonly [Index in keyof Refs]: Refs[Index] extends ObjectRef<infer T> ? T : never;
};

const putSchema = options({ quota: flag });
const getSchema = options({ timeoutMs: durationMs, signal: abortSignal, copy: flag });
const NO_OPTIONS: GetOptions = {};

/** Stores the value as it is now. Rejects with `ObjectStoreFullError` if there is no room even after collection. */
export async function put<T>(value: T, given?: PutOptions): Promise<ObjectRef<T>> {
  const { store, sites } = currentSession();
  const charge =
    given !== undefined && validate('put()', putSchema, given).quota === false ? Charge.Pool : Charge.Quota;
  const encoder = store.writer.encode(value, 'value');
  const site = sites.sample(frameBytes(encoder));
  const holding = new Holding(store, store.native.create(Role.Object, site), HandleKind.Ref, 0);
  const filling = store.writer.fill(holding.id, encoder, charge);
  if (filling) await store.writer.abandonIfFails(holding, filling);
  holding.phase = Phase.Value;
  const turn = store.pump.breathe();
  if (turn) await turn;
  return new ObjectRef(holding);
}

/** The value, once it is ready. A call's error is rethrown. */
export function get<T>(ref: ObjectRef<T>, options?: GetOptions): Promise<T>;
/** The values, in order. It rejects as soon as one fails. */
export function get<const Refs extends readonly ObjectRef[]>(
  refs: Refs,
  options?: GetOptions,
): Promise<Values<Refs>>;
export async function get(refs: unknown, given?: GetOptions): Promise<unknown> {
  const { timeoutMs, signal, copy } = given === undefined ? NO_OPTIONS : validate('get()', getSchema, given);
  const isList = Array.isArray(refs);
  const holdings = isList ? refHoldings('get()', refs) : [refHolding('get()', refs)];
  signal?.throwIfAborted();
  if (holdings.length === 0) return [];

  const { store } = holdings[0];
  const viewer = copy ? undefined : store.reader.view;
  const endMs = timeoutMs === undefined ? Infinity : nowMs() + timeoutMs;
  for (const holding of holdings) holding.borrow();
  try {
    const waiting = untilSettled(holdings, holdings.length, true, timeoutMs, signal) ?? store.pump.breathe();
    if (waiting && (await waiting) === false) throw timeoutError(holdings, timeoutMs!);
    store.open();
    const failed = holdings.find(({ phase }) => phase === Phase.Error);
    if (failed) silenceOthers(store, holdings, failed);
    const values = [];
    for (const holding of failed ? [failed] : holdings) {
      let value = store.reader.read(holding.id, viewer);
      if (value === ABSENT) {
        const fetched = await fetchUntil(endMs, holding, viewer, signal);
        if (!fetched) throw timeoutError([holding], timeoutMs!);
        value = fetched.value;
      }
      values.push(value);
    }
    return isList ? values : values[0];
  } finally {
    for (const holding of holdings) holding.giveBack();
  }
}

/** Brings an object from disk or another node. Undefined if that takes too long; it comes all the same. */
async function fetchUntil(
  endMs: number,
  holding: Holding,
  viewer: Viewer | undefined,
  signal: AbortSignal | undefined,
): Promise<{ value: unknown } | undefined> {
  signal?.throwIfAborted();
  let stopListening: (() => void) | undefined;
  const fetching = new Promise<{ value: unknown }>((resolve, reject) => {
    stopListening = signal && onAbort(signal, () => reject(signal.reason));
    void currentSession()
      .client.fetch(holding.borrow().id, viewer)
      .finally(() => holding.giveBack())
      .then(resolve, reject);
  });
  try {
    return await (endMs === Infinity ? fetching : within(Math.max(0, endMs - nowMs()), fetching));
  } finally {
    stopListening?.();
  }
}

/** As with `Promise.all`, one failure speaks for the rest. */
function silenceOthers(store: Store, holdings: readonly Holding[], failed: Holding): void {
  for (const holding of holdings) {
    if (holding !== failed && holding.phase !== Phase.Value) store.native.silence(holding.id);
  }
}

function timeoutError(holdings: readonly Holding[], timeoutMs: number): Error {
  const pending = holdings.filter(({ phase }) => phase === Phase.Pending);
  const others = pending.length > 1 ? ` and ${pending.length - 1} more` : '';
  const remedy =
    pending.length > 0
      ? 'The call goes on: get() it again or cancel() it. listTasks() says what it waits for.'
      : 'It is on its way from disk or from another node: get() it again.';
  return new GetTimeoutError(
    `get() gave up after ${timeoutMs} ms on ${formatId((pending[0] ?? holdings[0]).id)}${others}. ${remedy}`,
  );
}

export function refHolding(where: string, value: unknown): Holding {
  const holding = holdingOf(value, HandleKind.Ref);
  if (holding) return holding.check();
  const found =
    value instanceof Promise
      ? 'a promise. Await put() and run() first'
      : value === null
        ? 'null'
        : `of type ${typeof value}`;
  throw new InvalidArgumentError(`${where} takes refs from put() or remote(), but this is ${found}.`);
}

export function refHoldings(where: string, values: readonly unknown[]): Holding[] {
  const holdings = new Array<Holding>(values.length);
  for (let index = 0; index < values.length; index++) holdings[index] = refHolding(where, values[index]);
  return holdings;
}
