// `actor`: a class whose instances each live in a process of their own.
import { InvalidArgumentError } from '../common/errors.js';
import { text, validate } from '../common/validate.js';
import { callSite, define, type Definition } from '../definitions/index.js';
import { markDependencies } from '../protocol/client.js';
import { openQueue, uniqueKey, type ActorSpec } from '../protocol/specs.js';
import { HandleKind, Holding, holdingOf } from '../store/handles.js';
import { Role } from '../store/native.js';
import { ObjectRef } from '../store/ref.js';
import { actorHandle, type ActorHandle, type AnyActor } from './actor-handle.js';
import {
  actorSchema,
  finite,
  overridden,
  workSpecOf,
  type ActorOptions,
  type CheckedActorOptions,
} from './call-options.js';
import type { Arguments } from './remote.js';
import { currentSession, type Scope } from './session.js';

type AnyClass = new (...args: never[]) => object;

export interface ActorDefinition<Class extends AnyClass> {
  /** The plain class, for unit tests. */
  readonly class: Class;
  /** Starts an actor and returns its handle at once. */
  remote(...args: Arguments<ConstructorParameters<Class>>): ActorHandle<InstanceType<Class>>;
  /** The same actor with other options. */
  options(options: ActorOptions): ActorDefinition<Class>;
}

/** The instance's type, from itself, its class or its definition. */
export type InstanceOf<T> = T extends { class: infer Class }
  ? InstanceOf<Class>
  : T extends new (...args: never[]) => infer Instance
    ? Instance
    : T;

/** Call it at the top level of a module: a worker imports that module to find the class. */
export function actor<Class extends AnyClass>(
  type: Class,
  options: ActorOptions = {},
): ActorDefinition<Class> {
  if (typeof type !== 'function' || !type.prototype)
    throw new InvalidArgumentError('actor() takes a class, and then its options.');
  return definitionOf(define(type), validate('actor()', actorSchema, options));
}

function definitionOf<Class extends AnyClass>(
  definition: Definition,
  options: CheckedActorOptions,
): ActorDefinition<Class> {
  return {
    class: definition.value as Class,
    remote: (...args) => create(definition, options, args) as ActorHandle<InstanceType<Class>>,
    options: (more) =>
      definitionOf(definition, overridden(options, validate('options()', actorSchema, more))),
  };
}

function specFor(definition: Definition, options: CheckedActorOptions, scope: Scope): ActorSpec {
  const { name, detached = false, maxRestarts = 0, maxConcurrency = 1 } = options;
  if (detached && name === undefined) {
    throw new InvalidArgumentError('A detached actor needs a "name", by which getActor() can find it again.');
  }
  const limited = (value: number | undefined): number | undefined => (value === Infinity ? undefined : value);
  return {
    kind: 'actor',
    key: uniqueKey(),
    ...workSpecOf(options, 0, scope),
    definition: definition.id(),
    site: callSite(),
    maxRestarts: finite(maxRestarts),
    maxConcurrency: finite(maxConcurrency),
    name,
    detached,
    calls: {
      timeoutMs: limited(options.timeoutMs),
      queueTimeoutMs: limited(options.queueTimeoutMs),
      maxQueued: limited(options.maxQueued),
      maxRetries: finite(options.maxRetries ?? 0),
      retryErrors: options.retryErrors,
    },
  };
}

function create(definition: Definition, options: CheckedActorOptions, args: unknown[]): unknown {
  const { client, store, scope } = currentSession();
  const spec = specFor(definition, options, scope);
  const dependencies = markDependencies(args) ?? [];
  const box = client.box(store.writer.encode(args, 'arguments'), Role.Arguments, store.name(spec.site));
  const argsRef = new ObjectRef(new Holding(store, box, HandleKind.Ref, 0));
  const holding = openQueue(store, spec).borrow();
  client.submissions++;
  void client
    .request('createActor', holding.id, argsRef, dependencies)
    .catch(() => {})
    .then(() => holding.giveBack());
  argsRef.release();
  return actorHandle(holding);
}

export function actorHolding(where: string, value: unknown): Holding {
  const holding = holdingOf(value, HandleKind.Actor);
  if (holding) return holding.check();
  throw new InvalidArgumentError(`${where} takes an actor's handle, as its definition's remote() returns.`);
}

async function askAbout(where: string, name: 'actorReady' | 'killActor', handle: AnyActor): Promise<void> {
  const holding = actorHolding(where, handle).borrow();
  await currentSession()
    .client.request(name, holding.id)
    .finally(() => holding.giveBack());
}

/** Resolves once the constructor, and an async `setup()` if there is one, have finished. */
export function ready(handle: AnyActor): Promise<void> {
  return askAbout('ready()', 'actorReady', handle);
}

/** Ends the actor at once and for good. Its pending calls reject with `ActorDiedError`. Resolves when it is gone. */
export function kill(handle: AnyActor): Promise<void> {
  return askAbout('kill()', 'killActor', handle);
}

/** A handle to the living actor of that `name`. */
export async function getActor<Class = unknown>(name: string): Promise<ActorHandle<InstanceOf<Class>>> {
  const handle = await currentSession().client.request('findActor', validate('getActor()', text, name));
  if (handle) return handle as ActorHandle<InstanceOf<Class>>;
  throw new InvalidArgumentError(
    `getActor(): no living actor is named ${JSON.stringify(name)}. An actor ends with its last handle, unless it is detached.`,
  );
}
