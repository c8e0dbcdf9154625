// Claims calls from the leased queue, runs them, and stores what comes of them.
import type { AsyncLocalStorage } from 'node:async_hooks';
import type { CurrentCall, Session } from '../api/session.js';
import { encodableError } from '../codec/index.js';
import { InvalidArgumentError, TaskTimeoutError } from '../common/errors.js';
import { clearTimeout, nowMs, setTimeout, sleep } from '../common/timers.js';
import { loadDefinition, type DefinitionId } from '../definitions/index.js';
import type { Commands, Handlers } from '../protocol/messages.js';
import {
  calleeOf,
  groupPlacementOf,
  specOf,
  type ActorSpec,
  type Callee,
  type TaskSpec,
} from '../protocol/specs.js';
import { formatId, HOLDING, type Handle } from '../store/handles.js';
import { Charge, Outcome, type Id } from '../store/native.js';
import type { CallServer } from '../store/pump.js';
import type { ObjectRef } from '../store/ref.js';
import type { Store } from '../store/store.js';
import { outcomeOf } from '../store/writer.js';
import { ArgumentReader, ViewCache } from './arguments.js';
import { Call } from './call.js';
import { sendItems, unstreamed } from './generator.js';
import { IdleCollection } from './idle.js';
import { construct, disposeAndExit, type Instance } from './instance.js';
import { Limits } from './limits.js';

type AnyFunction = (...args: unknown[]) => unknown;

interface Loaded extends Callee {
  /** Undefined for an actor's method, which is looked up at each call. */
  fn?: AnyFunction;
}

const WIND_DOWN_MS = 100;

const lateError = ({ timeoutMs }: Call, { name }: Callee): Error =>
  new TaskTimeoutError(`The call of ${name} ran past its timeoutMs of ${timeoutMs} ms.`);

export class Executor implements CallServer {
  hasRoom = true;

  readonly #session: Session;
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #arguments: ArgumentReader;
  readonly #idle: IdleCollection;
  readonly #callees = new Map<number, Loaded>();
  /** The calls that did not finish in the turn in which they began. */
  readonly #unfinished = new Map<Id, Call>();
  #queue: Id = 0;
  #instance: Instance | undefined;
  #maxConcurrency = 1;
  #current: CurrentCall | undefined;
  /** Only an actor that runs several calls at once pays for this. */
  #context: AsyncLocalStorage<Call> | undefined;

  readonly commands: Partial<Handlers<Commands>> = {
    startActor: (actor, args, attempt) =>
      this.#startActor(actor, args, attempt).then(
        () => undefined,
        (thrown: unknown) => new Error('The constructor threw.', { cause: encodableError(thrown) }),
      ),
    abort: (id, error) => {
      this.#unfinished.get(id)?.abort(error);
      return this.#unfinished.has(id);
    },
    stop: () => this.#stop(),
  };

  constructor(session: Session) {
    this.#session = session;
    this.#store = session.store;
    this.#limits = new Limits(session.store.native);
    this.#arguments = new ArgumentReader(session.client);
    this.#arguments.views = new ViewCache(session.store.reader.view);
    this.#idle = new IdleCollection(session.store.collector, () => this.#unfinished.size === 0);
    session.currentCall = () => this.#context?.getStore() ?? this.#current;
  }

  serve(untilNs: number): boolean {
    const { native, out } = this.#store;
    let call: Call | undefined;
    while (this.hasRoom && (!call || call.claimedAtNs < untilNs)) {
      // Between calls, so that none is lost or blamed.
      if (this.#limits.isBloated) process.exit(0);
      const id = native.claim();
      if (id === 0) break;
      call = new Call(id, out);
      if (call.queue !== this.#queue) this.#adopt(call.queue);
      const callee = this.#callees.get(call.name);
      if (callee) this.#start(call, callee, undefined);
      else this.#loadAndStart(call);
    }
    if (call) this.#idle.served();
    return call !== undefined;
  }

  #adopt(queue: Id): TaskSpec | ActorSpec {
    const spec = specOf<TaskSpec | ActorSpec>(this.#store, queue);
    const placement = groupPlacementOf(spec);
    const { job, depth, priority } = spec;
    this.#queue = queue;
    this.#limits.adopt(spec);
    this.#session.scope = {
      job,
      priority,
      depth: depth + 1,
      placement: placement?.inherit ? { group: placement.group, inherit: true } : undefined,
    };
    return spec;
  }

  async #load(definition: DefinitionId): Promise<unknown> {
    const value = await loadDefinition(definition, this.#session.welcome);
    this.#limits.afterImport();
    return value;
  }

  #loadAndStart(call: Call): void {
    const saved = this.#store.reader.saveInlineArguments(call.argumentBytes);
    const callee: Loaded = calleeOf(this.#store, call.name);
    const start = (fn?: unknown): void => {
      this.#callees.set(call.name, Object.assign(callee, { fn }));
      this.#start(call, callee, saved);
    };
    if (!callee.definition) return start();
    this.#await(call, this.#load(callee.definition), start);
  }

  /** Goes on with the call once the promise has resolved, or fails it for good. */
  #await<T>(call: Call, promise: Promise<T>, proceed: (value: T) => void): void {
    this.#suspend(call);
    promise.then(proceed, (error: unknown) => this.#fail(call, error, false));
  }

  #suspend(call: Call): void {
    this.#unfinished.set(call.id, call);
    this.hasRoom = this.#unfinished.size < this.#maxConcurrency;
  }

  #start(call: Call, callee: Loaded, saved: Buffer | undefined): void {
    this.#limits.begin(call);
    this.#arguments.views?.nextCall();
    let args;
    try {
      args = this.#arguments.read(call, saved);
    } catch (error) {
      return this.#fail(call, error, false);
    }
    if (Array.isArray(args)) this.#invoke(call, callee, args);
    else this.#await(call, args, (fetched) => this.#invoke(call, callee, fetched));
  }

  #invoke(call: Call, callee: Loaded, args: unknown[]): void {
    if (call.abortedBy) return this.#fail(call, call.abortedBy, false);
    // The watchdog ends a task at its deadline. An actor is worth keeping, so it first gets to fail the call itself.
    const dueMs = call.timeoutMs > 0 && this.#instance ? nowMs() + call.timeoutMs : 0;
    let result;
    try {
      if (this.#context) result = this.#context.run(call, () => this.#apply(call, callee, args));
      else {
        this.#current = call;
        result = this.#apply(call, callee, args);
      }
    } catch (error) {
      return this.#fail(call, error, true);
    }
    if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function')
      return dueMs > 0 && nowMs() > dueMs
        ? this.#fail(call, lateError(call, callee), false)
        : this.#succeed(call, result);
    this.#suspend(call);
    if (dueMs > 0) call.timer = setTimeout(() => this.#timeOut(call, callee), Math.max(1, dueMs - nowMs()));
    Promise.resolve(result).then(
      (value) => this.#succeed(call, value),
      (error: unknown) => this.#fail(call, error, true),
    );
  }

  #apply(call: Call, callee: Loaded, args: unknown[]): unknown {
    const fn = callee.fn ?? this.#instance![callee.method!];
    if (typeof fn !== 'function')
      throw new InvalidArgumentError(`${callee.name} is not a method of that actor. Check its spelling.`);
    if (!callee.streams) return fn.apply(this.#instance, args);
    const queue = args.shift() as Handle;
    return sendItems(this.#session.client, call, callee.name, queue, () => fn.apply(this.#instance, args));
  }

  /** A call that heeds its signal ends before the next begins. One that does not is left behind. */
  #timeOut(call: Call, callee: Callee): void {
    call.abort(lateError(call, callee));
    call.timer = setTimeout(() => this.#fail(call, undefined, false), WIND_DOWN_MS);
  }

  #succeed(call: Call, value: unknown): void {
    if (call.isFinished) return;
    if (call.abortedBy) return this.#fail(call, undefined, false);
    const { writer } = this.#store;
    this.#limits.check(call);
    this.#limits.end(call);
    let encoder;
    try {
      encoder = writer.encode(value, 'result');
    } catch (error) {
      return this.#fail(call, unstreamed(value) ?? error, false);
    }
    // Before the result shows, so that whoever sees it also sees an idle worker.
    this.#markFinished(call);
    const filling = writer.fill(call.id, encoder, Charge.Quota);
    if (!filling) return this.#leave(call);
    this.#suspend(call);
    void filling
      .catch((error: unknown) => writer.fail([call.id], error, Outcome.Error))
      .then(() => this.#leave(call));
  }

  #fail(call: Call, thrown: unknown, isUsers: boolean): void {
    if (call.isFinished) return;
    const error = call.abortedBy ?? thrown;
    this.#limits.end(call);
    this.#markFinished(call);
    if (isUsers && call.retriesError && !call.abortedBy) this.#store.native.retry(call.id, call.queue);
    else this.#store.writer.fail([call.id], error, outcomeOf(error));
    this.#leave(call);
  }

  #markFinished(call: Call): void {
    call.isFinished = true;
    if (call.timer) clearTimeout(call.timer);
    this.#store.native.endCall(call.name, call.claimedAtNs);
  }

  #leave(call: Call): void {
    this.#current = undefined;
    this.#limits.release();
    if (this.#unfinished.size === 0 || !this.#unfinished.delete(call.id)) return;
    this.hasRoom = true;
    this.#idle.served();
    this.#store.pump.schedule();
  }

  async #startActor(actor: Id, args: ObjectRef, attempt: number): Promise<void> {
    const { definition, maxConcurrency } = this.#adopt(actor) as ActorSpec;
    this.#session.actorId = formatId(actor);
    this.#maxConcurrency = maxConcurrency;
    if (maxConcurrency > 1)
      this.#context = new (process.getBuiltinModule('node:async_hooks').AsyncLocalStorage)();
    // An actor may keep its arguments, and write to them later.
    this.#arguments.views = undefined;
    this.#idle.isActor = true;
    this.#current = { id: 0, attempt, signal: new AbortController().signal };
    try {
      const Class = await this.#load(definition);
      this.#limits.beginActor(actor);
      const { instance } = await construct(Class, await this.#arguments.readBox(args[HOLDING].id));
      this.#limits.check(undefined);
      this.#instance = instance;
    } finally {
      this.#current = undefined;
      args.release();
      this.#idle.served();
    }
  }

  async #stop(): Promise<void> {
    // A result may still be waiting for room.
    while (this.#unfinished.size > 0) await sleep(5);
    await disposeAndExit(this.#instance);
  }
}
