// What tasks and actors' methods have in common: `remote`, `run`, `map` and `stream`.
import { DefinitionError, QueueFullError } from '../common/errors.js';
import type { Route } from '../protocol/client.js';
import { HandleKind, HOLDING, Holding, type Handle } from '../store/handles.js';
import { MAX_RETRIES, Outcome, Role, SubmitFlag, type Id } from '../store/native.js';
import { ObjectRef } from '../store/ref.js';
import { overridden, type CallOptions } from './call-options.js';
import { cancelledBy, guardCall, take } from './cancel.js';
import type { Destination, NamedTarget } from './destination.js';
import { mapInOrder, type MapOptions } from './map.js';
import { currentSession, type Session } from './session.js';
import { Stream } from './stream.js';

/** Where a function takes a value, a caller may pass a ref to one. A ref that is a whole argument never arrives as a ref. */
export type Argument<T> = Exclude<T, ObjectRef> | ObjectRef<T>;
export type Arguments<Parameters extends readonly unknown[]> = {
  [Index in keyof Parameters]: Argument<Parameters[Index]>;
};

/** The first argument, if the function needs no other. */
export type SoleArgument<Parameters extends readonly unknown[]> = [Parameters[0]] extends Parameters
  ? Argument<Parameters[0]>
  : Parameters extends readonly []
    ? unknown
    : never;

export type Yielded<Result> = Result extends AsyncIterable<infer Item> | Iterable<infer Item>
  ? Awaited<Item>
  : never;

/** As the type of `this`, it lets only a generator be streamed. */
type IfIterable<Result> = unknown extends Result
  ? unknown
  : Result extends AsyncIterable<unknown> | Iterable<unknown>
    ? unknown
    : 'stream() needs a generator';

/** A function that runs in another process. */
export interface RemoteFunction<Parameters extends readonly unknown[], Result> {
  /** Starts the call and returns its ref at once. */
  remote(...args: Arguments<Parameters>): ObjectRef<Awaited<Result>>;
  /** The result itself. No ref is left behind. */
  run(...args: Arguments<Parameters>): Promise<Awaited<Result>>;
  /** The result for each input, in order. Inputs are pulled only as there is room. */
  map(
    inputs: Iterable<SoleArgument<Parameters>> | AsyncIterable<SoleArgument<Parameters>>,
    options?: MapOptions,
  ): AsyncIterableIterator<Awaited<Result>>;
  /** For a generator: a ref to each item. It runs only a few items ahead, and is cancelled if the loop ends early. */
  stream(
    this: IfIterable<Awaited<Result>>,
    ...args: Arguments<Parameters>
  ): AsyncIterableIterator<ObjectRef<Yielded<Awaited<Result>>>>;
}

interface Binding {
  target: NamedTarget;
  options: CallOptions;
  route: Route;
  /** Whether a call needs attention before or after it is submitted. */
  isGuarded: boolean;
}

export class Remote implements RemoteFunction<unknown[], unknown> {
  readonly #destination: Destination;
  readonly #options: CallOptions;
  #binding: Binding | undefined;

  constructor(destination: Destination, options: CallOptions) {
    this.#destination = destination;
    this.#options = options;
  }

  remote(...args: unknown[]): ObjectRef {
    return this.#submit(currentSession(), args, false);
  }

  run(...args: unknown[]): Promise<unknown> {
    try {
      const session = currentSession();
      const { route, isGuarded, target, options } = this.#bind(session);
      if (isGuarded) return take(this.#submit(session, args, false), target.callee.name, options.signal);
      const { client, sites } = session;
      const id = client.submit(
        route,
        args,
        SubmitFlag.Watched,
        sites.sampleCall(route.name),
        parentIn(session),
      );
      return client.result(id, 'lends');
    } catch (error) {
      return Promise.reject(error);
    }
  }

  map(
    inputs: Iterable<unknown> | AsyncIterable<unknown>,
    options?: MapOptions,
  ): AsyncIterableIterator<unknown> {
    const slots = (): number => this.#bind(currentSession()).target.slots;
    return mapInOrder(inputs, options, slots, (input) => this.remote(input));
  }

  stream(...args: unknown[]): AsyncIterableIterator<ObjectRef<never>> {
    const session = currentSession();
    const { target, options } = this.#bind(session);
    const submit = (queue: Handle): ObjectRef => this.#submit(session, [queue, ...args], true);
    return new Stream(session.store, submit, target.callee.name, options.signal);
  }

  #bind(session: Session): Binding {
    const target = this.#destination.in(session);
    const queue = target.queue[HOLDING].check().id;
    if (this.#binding?.target === target) return this.#binding;
    const options = overridden(target.defaults, this.#options);
    const { timeoutMs = Infinity, maxRetries = 0, retryErrors, signal, queueTimeoutMs, maxQueued } = options;
    const route = {
      queue,
      name: target.name,
      flags: Math.min(maxRetries, MAX_RETRIES) | (retryErrors ? SubmitFlag.RetryErrors : 0),
      timeoutMs: timeoutMs === Infinity ? 0 : Math.max(1, Math.ceil(timeoutMs)),
    };
    const isGuarded = (signal ?? queueTimeoutMs ?? maxQueued) !== undefined;
    return (this.#binding = { target, options, route, isGuarded });
  }

  #submit(session: Session, args: unknown[], streams: boolean): ObjectRef {
    const { client, store, sites } = session;
    let binding;
    try {
      binding = this.#bind(session);
    } catch (error) {
      // Most such faults are found only in a worker, so all of them arrive by the ref.
      if (error instanceof DefinitionError) return failedRef(session, error, Outcome.Error);
      throw error;
    }
    const refusal = binding.isGuarded && refusalOf(session, binding);
    if (refusal)
      return failedRef(
        session,
        refusal,
        refusal instanceof QueueFullError ? Outcome.Error : Outcome.QuietError,
      );

    let { route } = binding;
    if (streams)
      route = { ...route, name: store.name(JSON.stringify({ ...binding.target.callee, streams })) };
    const holding = new Holding(
      store,
      client.submit(route, args, 0, sites.sampleCall(route.name), parentIn(session)),
      HandleKind.Ref,
      0,
    );
    if (binding.isGuarded) guardCall(session, holding, binding.target.callee.name, binding.options);
    return new ObjectRef(holding);
  }
}

const parentIn = (session: Session): Id => session.currentCall()?.id ?? 0;

function refusalOf(
  { store }: Session,
  { route, target: { callee, slots }, options }: Binding,
): Error | undefined {
  const { signal, maxQueued = Infinity } = options;
  if (signal?.aborted) return cancelledBy(signal, callee.name);
  if (maxQueued === Infinity || store.native.load(route.queue) < Math.max(1, slots) + maxQueued)
    return undefined;
  return new QueueFullError(
    `The call of ${callee.name} was refused: ${maxQueued} already wait, which is its maxQueued. Try again later.`,
  );
}

function failedRef({ store, sites }: Session, error: Error, outcome: Outcome): ObjectRef {
  const id = store.native.create(Role.Object, sites.sample());
  store.writer.fail([id], error, outcome);
  return new ObjectRef(new Holding(store, id, HandleKind.Ref, 0));
}
