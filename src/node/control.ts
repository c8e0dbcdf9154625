// Serves the control queue: takes each request, runs its handler, and settles it with the answer.
import type { Handlers, Requests } from '../protocol/messages.js';
import { openQueue } from '../protocol/specs.js';
import { Handle, HOLDING } from '../store/handles.js';
import { Charge, Outcome, type Id, type Slot } from '../store/native.js';
import type { Node, Tenant } from './node.js';

interface Asker {
  slot: Slot;
  request: Id;
}

export type RequestHandlers = Handlers<Requests, [Asker]>;

export class Control implements Tenant {
  readonly queue: Id;
  readonly handlers: RequestHandlers;
  readonly #node: Node;

  constructor(node: Node, handlers: RequestHandlers) {
    this.#node = node;
    this.handlers = handlers;
    this.queue = openQueue(node.store, { kind: 'control' }).id;
  }

  attend(): void {
    for (let request; (request = this.#node.native.take(this.queue, false));) void this.#answer(request);
  }

  async #answer(request: Id): Promise<void> {
    const { reader, writer, native } = this.#node.store;
    try {
      const [name, args] = reader.readControlArguments(request) as [keyof Requests, unknown[]];
      const handler = this.handlers[name] as (asker: Asker, ...args: unknown[]) => unknown;
      const answer = await handler({ slot: native.describe(request)!.owner, request }, ...args);
      await writer.fill(request, writer.encode(answer, 'answer'), Charge.Pool);
      // The answer holds it now.
      if (answer instanceof Handle) answer[HOLDING].release();
    } catch (error) {
      writer.fail([request], error, Outcome.QuietError);
    }
  }
}
