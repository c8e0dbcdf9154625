// `actorPool`: several actors behind one set of methods.
import { InvalidArgumentError } from '../common/errors.js';
import { HOLDING, type Handle } from '../store/handles.js';
import type { ObjectRef } from '../store/ref.js';
import { actorHolding } from './actor.js';
import {
  actorSpecOf,
  methodsOnDemand,
  type ActorHandle,
  type ActorMethod,
  type AnyActor,
} from './actor-handle.js';
import type { CallOptions } from './call-options.js';
import { mapInOrder, type MapOptions } from './map.js';

export type ActorPool<Instance> = Omit<ActorHandle<Instance>, keyof AnyActor>;

type Method = ActorMethod<unknown[], unknown>;

const ACTORS = Symbol('actors');
const poolPrototype = methodsOnDemand<{ [ACTORS]: Handle[] }>({}, (pool, name) => {
  const actors = pool[ACTORS];
  return new PoolMethod(
    actors,
    actors.map((actor) => Reflect.get(actor, name) as Method),
  );
});

/** Each call goes to the living actor with the fewest unfinished calls, whoever made them. */
export function actorPool<Instance>(actors: Iterable<AnyActor<Instance>>): ActorPool<Instance> {
  const members = typeof actors?.[Symbol.iterator] === 'function' ? [...actors] : [];
  if (members.length === 0) throw new InvalidArgumentError('actorPool() takes a list of one or more actors.');
  for (const member of members) actorHolding('actorPool()', member);
  return Object.create(poolPrototype, { [ACTORS]: { value: members } }) as ActorPool<Instance>;
}

class PoolMethod implements Method {
  readonly #actors: Handle[];
  readonly #methods: Method[];
  #last = -1;

  constructor(actors: Handle[], methods: Method[]) {
    this.#actors = actors;
    this.#methods = methods;
  }

  remote(...args: unknown[]): ObjectRef {
    return this.#leastBusy().remote(...args);
  }

  run(...args: unknown[]): Promise<unknown> {
    try {
      return this.#leastBusy().run(...args);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  stream(...args: unknown[]): AsyncIterableIterator<ObjectRef<never>> {
    return this.#leastBusy().stream(...args);
  }

  map(
    inputs: Iterable<unknown> | AsyncIterable<unknown>,
    options?: MapOptions,
  ): AsyncIterableIterator<unknown> {
    const slots = this.#actors.reduce(
      (sum, actor) => sum + actorSpecOf(actor[HOLDING].check()).maxConcurrency,
      0,
    );
    return mapInOrder(
      inputs,
      options,
      () => slots,
      (input) => this.remote(input),
    );
  }

  options(options: CallOptions): PoolMethod {
    return new PoolMethod(
      this.#actors,
      this.#methods.map((method) => method.options(options)),
    );
  }

  /** Equals take turns. If all are dead, one of them says why. */
  #leastBusy(): Method {
    const count = this.#actors.length;
    let best = 0;
    let bestLoad = Infinity;
    for (let step = 1; step <= count && bestLoad > 0; step++) {
      const position = (this.#last + step) % count;
      const { store, id } = this.#actors[position][HOLDING].check();
      const load = store.native.load(id);
      if (load >= 0 && load < bestLoad) [best, bestLoad] = [position, load];
    }
    return this.#methods[(this.#last = best)];
  }
}
