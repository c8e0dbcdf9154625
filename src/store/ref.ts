// The handle of an object in the store.
import { formatId, Handle, HandleKind, HOLDING, holdingOf } from './handles.js';

/** An immutable value in the store, or the result of a call. It holds the object until it is released or collected. */
export class ObjectRef<T = unknown> extends Handle implements Disposable {
  /** Carries the value's type; it does not exist at run time. */
  declare protected readonly valueType: T;

  static override [Symbol.hasInstance](value: unknown): value is ObjectRef {
    return holdingOf(value, HandleKind.Ref) !== undefined;
  }

  /** The same in every handle to this object on this node, and in `listObjects()`. */
  get id(): string {
    return formatId(this[HOLDING].id);
  }

  /** Another handle to the same object, with a life of its own. */
  clone(): ObjectRef<T> {
    const { store, id } = this[HOLDING].check();
    return new ObjectRef(store.hold(id, HandleKind.Ref));
  }

  /** Drops this handle now. Twice is harmless, and it never cancels a call. */
  release(): void {
    this[HOLDING].release();
  }

  [Symbol.dispose](): void {
    this.release();
  }

  override toString(): string {
    return `ObjectRef(${this.id}${this[HOLDING].isReleased ? ', released' : ''})`;
  }

  toJSON(): string {
    return this.toString();
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }
}
