// Reads this node's objects, a chunk at a time, for the nodes that fetch them.
import { setTimeout } from '../common/timers.js';
import type { Node } from '../node/node.js';
import { HOLDING } from '../store/handles.js';
import { HoldKind, Role, type Id } from '../store/native.js';
import type { ObjectRef } from '../store/ref.js';

const STAND_IN_MS = 2000;

export class Chunks {
  readonly #node: Node;
  readonly #unspilled = new Map<Id, Promise<ObjectRef | undefined>>();

  constructor(node: Node) {
    this.#node = node;
  }

  async read(id: Id, offset: number, lengthBytes: number): Promise<Uint8Array | undefined> {
    const { native, spill } = this.#node;
    if ((native.describe(id)?.role ?? Role.Control) >= Role.Control) return undefined;
    let [source, pin] = [id, native.hold(id, HoldKind.Pin)];
    while (pin === 0 && spill?.has(id)) {
      source = (await this.#unspill(id))?.[HOLDING].id ?? id;
      pin = native.hold(source, HoldKind.Pin);
    }
    if (pin === 0) return undefined;
    try {
      if (offset + lengthBytes > native.describe(source)!.sizeBytes) return undefined;
      const chunk = Buffer.allocUnsafeSlow(lengthBytes);
      native.copy(source, offset, chunk);
      return chunk;
    } finally {
      native.release(pin);
    }
  }

  /** If there is no room for a spilled object, its stand-in serves the next chunks too. */
  #unspill(id: Id): Promise<ObjectRef | undefined> {
    let restored = this.#unspilled.get(id);
    if (restored) return restored;
    const end = (standIn?: ObjectRef): void => {
      this.#unspilled.delete(id);
      standIn?.release();
    };
    this.#unspilled.set(id, (restored = this.#node.spill!.restore(id)));
    restored.then(
      (standIn) => (standIn ? setTimeout(end, STAND_IN_MS, standIn) : end()),
      () => end(),
    );
    return restored;
  }
}
