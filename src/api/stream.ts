// The consumer's side of a generator. Each item arrives as a call on a queue of its own, and settling that asks for more.
import { openQueue, uniqueKey } from '../protocol/specs.js';
import { Handle, HOLDING } from '../store/handles.js';
import { Charge, NODE_SLOT, Phase } from '../store/native.js';
import type { ObjectRef } from '../store/ref.js';
import type { Store } from '../store/store.js';
import { abandon } from './cancel.js';
import { get } from './objects.js';
import type { Session } from './session.js';

/** A stream that is dropped half read must not keep its generator waiting. */
const dropped = new FinalizationRegistry<() => void>((close) => close());

export class Stream implements AsyncIterableIterator<ObjectRef<never>> {
  readonly #items: AsyncGenerator<ObjectRef<never>, void, undefined>;
  readonly #close: () => void;

  constructor({ store }: Session, submit: (queue: Handle) => ObjectRef) {
    const queue = new Handle(openQueue(store, { kind: 'stream', key: uniqueKey() }, store.native.slot));
    const call = submit(queue);
    this.#close = closer(store, queue, call);
    this.#items = items(store, queue, call, this.#close);
    dropped.register(this, this.#close);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<ObjectRef<never>>> {
    const result = await this.#items.next();
    // Used after the await, so that a pending `next` keeps the stream from being collected.
    if (result.done) this.#close();
    return result;
  }

  async return(): Promise<IteratorResult<ObjectRef<never>>> {
    this.#close();
    return this.#items.return();
  }
}

function closer(store: Store, queue: Handle, call: ObjectRef): () => void {
  return () => {
    const holding = queue[HOLDING];
    if (holding.isReleased || store.ended) return;
    abandon(call);
    // The node refuses what is still sent.
    store.native.setListener(holding.id, NODE_SLOT);
    holding.release();
  };
}

async function* items(
  store: Store,
  queue: Handle,
  call: ObjectRef,
  close: () => void,
): AsyncGenerator<ObjectRef<never>, void, undefined> {
  const holding = queue[HOLDING];
  try {
    for (let wanted = 0; !holding.isReleased;) {
      const native = store.open();
      // Read first: all that the generator sent before it ended is then in the queue.
      const hasEnded = native.phase(call[HOLDING].id) !== Phase.Pending;
      const message = native.take(holding.id, false);
      if (message === 0 && hasEnded) return void (await get(call));
      if (message === 0) {
        await nextEvent(store, holding.id, call);
        continue;
      }
      const [position, [item]] = store.reader.readControlArguments(message) as [number, [ObjectRef<never>]];
      void store.writer.fill(message, store.writer.encode(undefined, 'value'), Charge.Pool);
      // A retried generator starts again from its first item.
      if (position < wanted) item.release();
      else {
        wanted++;
        yield item;
      }
    }
  } finally {
    close();
  }
}

/** Until an item is sent, or the generator ends. */
async function nextEvent({ waits, pump }: Store, queue: number, call: ObjectRef): Promise<void> {
  const holding = call[HOLDING].borrow();
  const listener = { heard: (): void => {} };
  waits.begin(true);
  await new Promise<void>((resolve) => {
    listener.heard = resolve;
    waits.expect({ id: queue, settled: () => resolve() });
    if (waits.listen(holding.id, listener) !== Phase.Pending) resolve();
    pump.schedule();
  });
  waits.forget(queue);
  waits.unlisten(holding.id, listener);
  waits.end(true);
  holding.giveBack();
}
