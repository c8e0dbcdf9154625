// `put` and `get`.
import { GetTimeoutError, InvalidArgumentError } from '../common/errors.js';
import { abortSignal, durationMs, flag, options, validate } from '../common/validate.js';
import { frameBytes } from '../store/frame.js';
import { formatId, HandleKind, Holding, holdingOf } from '../store/handles.js';
import { Charge, Outcome, Phase, Role } from '../store/native.js';
import { ABSENT } from '../store/reader.js';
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
  if (filling) await abandonIfFails(holding, filling);
  holding.phase = Phase.Value;
  const turn = store.pump.breathe();
  if (turn) await turn;
  return new ObjectRef(holding);
}

/** Frees an entry that this process made, if it cannot be filled. */
export async function abandonIfFails(holding: Holding, filling: Promise<void>): Promise<void> {
  try {
    await filling;
  } catch (error) {
    if (!holding.store.ended) holding.store.writer.fail([holding.id], undefined, Outcome.QuietError);
    holding.release();
    throw error;
  }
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
  for (const holding of holdings) holding.borrow();
  try {
    const waiting = untilSettled(holdings, holdings.length, true, timeoutMs, signal) ?? store.pump.breathe();
    if (waiting && (await waiting) === false) throw timeoutError(holdings, timeoutMs!);
    store.open();
    const failed = holdings.find(({ phase }) => phase === Phase.Error);
    if (failed) silenceOthers(store, holdings, failed);
    const values = [];
    for (const { id } of failed ? [failed] : holdings) {
      const value = store.reader.read(id, viewer);
      values.push(value === ABSENT ? (await currentSession().client.fetch(id, viewer)).value : value);
    }
    return isList ? values : values[0];
  } finally {
    for (const holding of holdings) holding.giveBack();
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
  return new GetTimeoutError(
    `get() gave up after ${timeoutMs} ms on ${formatId((pending[0] ?? holdings[0]).id)}${others}. ` +
      'The call goes on: get() it again or cancel() it. listTasks() says what it waits for.',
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
