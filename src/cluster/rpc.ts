// Questions from node to node. Arguments, answers and errors pass through the store, so handles travel in them too.
import { RuntimeStateError } from '../common/errors.js';
import { Handle, HOLDING } from '../store/handles.js';
import { Charge, Outcome, Role } from '../store/native.js';
import type { Cluster } from './cluster.js';
import type { Body, Packed } from './messages.js';
import type { Answerers, Questions } from './questions.js';

interface Asked {
  node: string;
  resolve(value: never): void;
  reject(error: unknown): void;
}

class NodeGoneError extends RuntimeStateError {}

/** For `catch`: a node that has left answers no. */
export function falseIfGone(error: unknown): false {
  if (error instanceof NodeGoneError) return false;
  throw error;
}

export class Rpc {
  answerers!: Answerers;
  readonly #cluster: Cluster;
  readonly #asked = new Map<number, Asked>();
  #count = 0;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** In order with all other messages. Rejects if the node dies first. */
  ask<Name extends keyof Questions>(
    node: string,
    name: Name,
    ...args: Parameters<Questions[Name]>
  ): Promise<ReturnType<Questions[Name]>> {
    return new Promise((resolve, reject) => {
      if (this.#cluster.isDead(node)) return reject(gone(node));
      const packed = this.#pack(node, [name, args], false);
      this.#asked.set(++this.#count, { node, resolve, reject });
      this.#cluster.send(node, { type: 'ask', number: this.#count, ...packed });
    });
  }

  tell<Name extends keyof Questions>(node: string, name: Name, ...args: Parameters<Questions[Name]>): void {
    this.#cluster.send(node, { type: 'ask', number: 0, ...this.#pack(node, [name, args], false) });
  }

  async answer(from: string, { number, ...packed }: Body<'ask'>): Promise<void> {
    let value: unknown;
    let isError = false;
    try {
      const [name, args] = this.#unpack(from, packed) as [keyof Questions, unknown[]];
      value = await (this.answerers[name] as (...args: unknown[]) => unknown)(from, ...args);
    } catch (error) {
      [value, isError] = [error, true];
    }
    if (number > 0) this.#cluster.send(from, { type: 'answer', number, ...this.#pack(from, value, isError) });
    if (value instanceof Handle) value[HOLDING].release();
  }

  answered(from: string, { number, ...packed }: Body<'answer'>): void {
    const asked = this.#asked.get(number);
    if (asked?.node !== from) return;
    this.#asked.delete(number);
    try {
      asked.resolve(this.#unpack(from, packed) as never);
    } catch (error) {
      asked.reject(error);
    }
  }

  nodeDied(dead: string): void {
    for (const [number, asked] of this.#asked) {
      if (asked.node === dead && this.#asked.delete(number)) asked.reject(gone(dead));
    }
  }

  #pack(to: string, value: unknown, isError: boolean): Packed {
    const { native, parcels, store } = this.#cluster;
    const id = native.create(Role.Control, 0);
    if (isError) store.writer.fail([id], value, Outcome.QuietError);
    else void store.writer.fill(id, store.writer.encode(value, 'message'), Charge.Pool);
    const packed = parcels.pack(id, to, Infinity);
    native.disown(id);
    return packed;
  }

  #unpack(from: string, packed: Packed): unknown {
    const { native, parcels, store } = this.#cluster;
    const id = native.create(Role.Control, 0);
    try {
      parcels.unpack(id, from, packed);
      return store.reader.read(id, undefined);
    } finally {
      native.disown(id);
    }
  }
}

const gone = (node: string): Error => new NodeGoneError(`Node ${node} has left the cluster.`);
