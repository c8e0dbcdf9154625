// The consumer's side of a generator. Each item arrives as a call on a queue of its own, and settling that asks for more.
import { onAbort } from '../common/abort.js';
import { openQueue, uniqueKey } from '../protocol/specs.js';
import { Handle, HOLDING } from '../store/handles.js';
import { Charge, NODE_SLOT, Phase } from '../store/native.js';
import type { ObjectRef } from '../store/ref.js';
import type { Store } from '../store/store.js';
import { abandon, cancelledBy } from './cancel.js';
import { get } from './objects.js';

type Item = ObjectRef<never>;
type Submit = (queue: Handle) => ObjectRef;

/** A stream that is dropped half read must not keep its generator waiting. */
const dropped = new FinalizationRegistry<Receiver>((receiver) => receiver.close());

export class Stream implements AsyncIterableIterator<Item> {
  readonly #receiver: Receiver;
  readonly #items: AsyncGenerator<Item, void, undefined>;

  constructor(store: Store, submit: Submit, name: string, signal: AbortSignal | undefined) {
    this.#receiver = new Receiver(store, submit, name, signal);
    this.#items = this.#receiver.items();
    dropped.register(this, this.#receiver);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<Item>> {
    const result = await this.#items.next();
    // Used after the await, so that a pending `next` keeps the stream from being collected.
    if (result.done) this.#receiver.close();
    return result;
  }

  async return(): Promise<IteratorResult<Item>> {
    this.#receiver.close();
    return this.#items.return();
  }
}

class Receiver {
  readonly #store: Store;
  readonly #queue: Handle;
  readonly #call: ObjectRef;
  readonly #stopListening: (() => void) | undefined;
  #cancellation: Error | undefined;
  #wake: (() => void) | undefined;

  constructor(store: Store, submit: Submit, name: string, signal: AbortSignal | undefined) {
    this.#store = store;
    this.#queue = new Handle(openQueue(store, { kind: 'stream', key: uniqueKey() }, store.native.slot));
    this.#call = submit(this.#queue);
    if (signal?.aborted !== false) return;
    this.#stopListening = onAbort(signal, () => {
      this.#cancellation = cancelledBy(signal, name);
      this.close();
    });
  }

  async *items(): AsyncGenerator<Item, void, undefined> {
    const { reader, writer } = this.#store;
    const queue = this.#queue[HOLDING];
    try {
      for (let wanted = 0; !queue.isReleased;) {
        const native = this.#store.open();
        // Read first: all that the generator sent before it ended is then in the queue.
        const hasEnded = native.phase(this.#call[HOLDING].id) !== Phase.Pending;
        const message = native.take(queue.id, false);
        if (message === 0 && hasEnded) return void (await get(this.#call));
        if (message === 0) {
          await this.#nextEvent();
          continue;
        }
        const [position, [item]] = reader.readControlArguments(message) as [number, [Item]];
        void writer.fill(message, writer.encode(undefined, 'value'), Charge.Pool);
        // A retried generator starts again from its first item.
        if (position < wanted) item.release();
        else {
          wanted++;
          yield item;
        }
      }
      if (this.#cancellation) throw this.#cancellation;
    } finally {
      this.close();
    }
  }

  close(): void {
    const queue = this.#queue[HOLDING];
    this.#stopListening?.();
    if (queue.isReleased || this.#store.ended) return;
    abandon(this.#call);
    // The node refuses what is still sent.
    this.#store.native.setListener(queue.id, NODE_SLOT);
    queue.release();
    this.#wake?.();
  }

  /** Until an item is sent, the generator ends, or this is closed. */
  async #nextEvent(): Promise<void> {
    const { waits, pump } = this.#store;
    const queue = this.#queue[HOLDING].id;
    const call = this.#call[HOLDING].borrow();
    const listener = { heard: () => this.#wake!() };
    waits.begin(true);
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      waits.expect({ id: queue, settled: listener.heard });
      if (waits.listen(call.id, listener) !== Phase.Pending) resolve();
      pump.schedule();
    });
    waits.forget(queue);
    waits.unlisten(call.id, listener);
    waits.end(true);
    call.giveBack();
    // Its next sleep lets the process exit.
    pump.schedule();
  }
}
