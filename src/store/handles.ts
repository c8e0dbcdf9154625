// What keeps an entry alive from JavaScript, and lets go of it on release or collection.
import { HANDLE, type HandleRecord } from '../codec/index.js';
import { ObjectLostError, ReleasedRefError } from '../common/errors.js';
import { setTimeout } from '../common/timers.js';
import { Phase, type Id } from './native.js';
import type { Store } from './store.js';

/** Registered, so that a handle works with either of two copies of the package. */
export const HOLDING: unique symbol = Symbol.for('mobula.holding');

export const HandleKind = { Ref: 0, Actor: 1, Group: 2, Queue: 3, Dependency: 4 } as const;

/** One hold on one entry. It outlives its handle, so that a finalizer can never release twice. */
export class Holding {
  readonly store: Store;
  readonly id: Id;
  readonly kind: number;
  /** The last phase seen, which saves asking again once it has settled. */
  phase: Phase = Phase.Pending;
  isReleased = false;
  /** 0 for the owner's first handle. */
  readonly #hold: number;
  #uses = 1;

  constructor(store: Store, id: Id, kind: number, hold: number) {
    this.store = store;
    this.id = id;
    this.kind = kind;
    this.#hold = hold;
  }

  /** Itself, if it may still be used. */
  check(): this {
    if (this.isReleased) {
      const noun = ['ref', 'actor handle', 'placement group', 'stream'][this.kind];
      throw new ReleasedRefError(
        `This ${noun} (${formatId(this.id)}) was used after release(), or after the end of its \`using\` block. ` +
          'Release it later, or not at all: dropped handles are collected.',
      );
    }
    if (this.store.ended) {
      throw new ObjectLostError(`${formatId(this.id)} belongs to a runtime that has ended. Make it again.`, {
        cause: this.store.ended,
      });
    }
    return this;
  }

  /** Keeps the entry for an operation under way, even if the handle is released meanwhile. */
  borrow(): this {
    this.#uses++;
    return this;
  }

  giveBack(): void {
    if (--this.#uses > 0 || this.store.ended) return;
    if (this.#hold) this.store.native.release(this.#hold);
    else this.store.native.disown(this.id);
  }

  release(): void {
    if (this.isReleased) return;
    this.isReleased = true;
    this.giveBack();
  }
}

export const formatId = (id: Id): string => id.toString(16).padStart(14, '0');

/** A user's object that stands for an entry, and can travel inside a value. */
export class Handle {
  /** @internal */
  readonly [HOLDING]: Holding;

  /** @internal */
  constructor(holding: Holding) {
    this[HOLDING] = holding;
    holding.store.finalizers.adopt(this);
  }

  /** @internal */
  [HANDLE](): HandleRecord {
    const { kind, id } = this[HOLDING].check();
    return { kind, id };
  }
}

/** Stands in a call's arguments for a ref whose value is to take its place. The call holds it, so this does not. */
export class Dependency {
  readonly id: Id;

  constructor(id: Id) {
    this.id = id;
  }

  [HANDLE](): HandleRecord {
    return { kind: HandleKind.Dependency, id: this.id };
  }
}

export function holdingOf(value: unknown, kind: number): Holding | undefined {
  const holding = (value as Partial<Handle> | null | undefined)?.[HOLDING];
  return holding?.kind === kind ? holding : undefined;
}

const NURSERY_SIZE = 4096;
const NURSERY_MS = 50;

/** Most handles are released young, and registering one costs more than a call does. So that is put off a little. */
export class Finalizers {
  /** How many registered handles have not been collected yet. */
  #registered = 0;
  #nursery: Handle[] = [];
  #isFlushDue = false;
  readonly #registry = new FinalizationRegistry<Holding | (() => void)>((held) => {
    if (typeof held === 'function') return held();
    this.#registered--;
    held.release();
  });

  adopt(handle: Handle): void {
    if (this.#nursery.push(handle) === NURSERY_SIZE) this.flush();
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    setTimeout(() => {
      this.#isFlushDue = false;
      this.flush();
    }, NURSERY_MS).unref();
  }

  /** Returns whether a collection could release any handle. */
  flush(): boolean {
    for (const handle of this.#nursery) {
      if (handle[HOLDING].isReleased) continue;
      this.#registry.register(handle, handle[HOLDING]);
      this.#registered++;
    }
    this.#nursery = [];
    return this.#registered > 0;
  }

  /** Resolves in the same batch of finalizers as all that the next collection finds. */
  nextBatch(): Promise<void> {
    return new Promise((resolve) => this.#registry.register({}, resolve));
  }
}
