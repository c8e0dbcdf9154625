// The producer's side of a stream: sends each item to the consumer, and runs only a few ahead of it.
import { get, put } from '../api/objects.js';
import { InvalidArgumentError } from '../common/errors.js';
import type { Client } from '../protocol/client.js';
import { HandleKind, HOLDING, Holding, type Handle } from '../store/handles.js';
import { SubmitFlag } from '../store/native.js';
import { ObjectRef } from '../store/ref.js';
import type { Call } from './call.js';

const ITEMS_AHEAD = 8;

/** The error for a result that is a generator. */
export function unstreamed(result: unknown): Error | undefined {
  if (!process.getBuiltinModule('node:util').types.isGeneratorObject(result)) return undefined;
  return new InvalidArgumentError(
    'The call returned a generator. Call it with stream(), not run() or remote().',
  );
}

export async function sendItems(
  client: Client,
  call: Call,
  name: string,
  queue: Handle,
  produce: () => unknown,
): Promise<void> {
  const route = { queue: queue[HOLDING].id, name: 0, flags: SubmitFlag.Control, timeoutMs: 0 };
  const receipts: ObjectRef[] = [];
  try {
    const items = (await produce()) as AsyncIterable<unknown>;
    if (!(Symbol.iterator in Object(items) || Symbol.asyncIterator in Object(items))) {
      throw new InvalidArgumentError(
        `stream() needs a generator, but ${name} returned nothing iterable. Use run() or remote().`,
      );
    }
    let position = 0;
    for await (const item of items) {
      const ref = await put(item);
      // Inside an array, so that it arrives as a ref.
      const id = client.submit(route, [position++, [ref]], 0, 0, 0);
      ref.release();
      receipts.push(new ObjectRef(new Holding(client.store, id, HandleKind.Ref, 0)));
      if (receipts.length === ITEMS_AHEAD) {
        await get(receipts[0]);
        receipts.shift()!.release();
      }
      if (call.abortedBy) return;
    }
  } finally {
    for (const receipt of receipts) receipt.release();
    queue[HOLDING].release();
  }
}
