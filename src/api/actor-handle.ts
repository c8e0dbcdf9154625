// The object by which an actor is called. Every name on it, but `then` and those of all objects, is one of the actor's methods.
import { validate } from '../common/validate.js';
import { specOf, type ActorSpec } from '../protocol/specs.js';
import { formatId, Handle, HOLDING, type Holding } from '../store/handles.js';
import { callSchema, overridden, type CallOptions } from './call-options.js';
import { Destination } from './destination.js';
import { Remote, type RemoteFunction } from './remote.js';

export interface ActorMethod<Parameters extends readonly unknown[], Result> extends RemoteFunction<
  Parameters,
  Result
> {
  /** The same method with other options. */
  options(options: CallOptions): ActorMethod<Parameters, Result>;
}

declare const INSTANCE: unique symbol;

/** The names of an instance's methods. */
export type MethodName<Instance> = {
  [Name in keyof Instance]-?: Name extends string
    ? Instance[Name] extends (...args: never[]) => unknown
      ? Name
      : never
    : never;
}[keyof Instance];

/** Any actor's handle. Disposing of it drops this handle; the actor ends when none is left and its calls are done. */
export interface AnyActor<Instance = unknown> extends Disposable {
  readonly [INSTANCE]: Instance;
}

export type ActorHandle<Instance> = AnyActor<Instance> & {
  readonly [
    Name in Exclude<MethodName<Instance>, 'then' | keyof typeof Object.prototype>
  ]: Instance[Name] extends (...args: infer Parameters) => infer Result
    ? ActorMethod<Parameters, Result>
    : never;
};

class RemoteMethod extends Remote {
  readonly #destination: Destination;
  readonly #options: CallOptions;

  constructor(destination: Destination, options: CallOptions) {
    super(destination, options);
    this.#destination = destination;
    this.#options = options;
  }

  options(options: CallOptions): RemoteMethod {
    const merged = overridden(this.#options, validate('options()', callSchema, options));
    return new RemoteMethod(this.#destination, merged);
  }
}

function methodOf(actor: Handle, method: string): RemoteMethod {
  const destination = new Destination(() => {
    const { definition, maxConcurrency, calls } = actorSpecOf(actor[HOLDING].check());
    const callee = { name: `${definition.name}.${method}`, method };
    return { queue: actor, callee, slots: maxConcurrency, defaults: calls };
  });
  return new RemoteMethod(destination, {});
}

const specs = new WeakMap<Holding, ActorSpec>();

export function actorSpecOf(holding: Holding): ActorSpec {
  let spec = specs.get(holding);
  if (!spec) specs.set(holding, (spec = specOf<ActorSpec>(holding.store, holding.id)));
  return spec;
}

/** Makes a prototype on which any name gives a method, which then stays on the object itself, where it is found fast. */
export function methodsOnDemand<Owner extends object>(
  base: object,
  make: (owner: Owner, name: string) => unknown,
): object {
  return new Proxy(base, {
    get(target, name, owner: Owner) {
      if (typeof name !== 'string' || name === 'then' || name in target)
        return Reflect.get(target, name, owner);
      const value = make(owner, name);
      Object.defineProperty(owner, name, { value });
      return value;
    },
  });
}

class Actor extends Handle {
  [Symbol.dispose](): void {
    this[HOLDING].release();
  }

  override toString(): string {
    return `Actor(${formatId(this[HOLDING].id)})`;
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }
}

Object.setPrototypeOf(Actor.prototype, methodsOnDemand<Actor>(Handle.prototype, methodOf));

export const actorHandle = (holding: Holding): Handle => new Actor(holding);
