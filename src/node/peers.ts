// The processes attached to this node, and the commands on their way to each.
import { nowMs } from '../common/timers.js';
import type { Commands, Requests } from '../protocol/messages.js';
import type { Slot } from '../store/native.js';

type Mail = ReturnType<Requests['poll']>;

export class Peer {
  readonly slot: Slot;
  #outbox: Mail = [];
  #deliver: ((mail: Mail) => void) | undefined;
  #commandCount = 0;
  readonly #awaitingReply = new Map<number, (value: unknown) => void>();
  readonly #outstanding = new Map<string, { answer: Promise<unknown>; sinceMs: number }>();

  constructor(slot: Slot) {
    this.slot = slot;
  }

  /** Resolves to undefined if the process dies first. */
  ask<Name extends keyof Commands>(
    name: Name,
    ...args: Parameters<Commands[Name]>
  ): Promise<ReturnType<Commands[Name]> | undefined> {
    this.#outbox.push([++this.#commandCount, name, args]);
    this.#flush();
    return new Promise((resolve) =>
      this.#awaitingReply.set(this.#commandCount, resolve as (value: unknown) => void),
    );
  }

  /** For commands that recur: a busy process is sent only one of a kind until it answers. */
  askOnce<Name extends 'collect' | 'probe'>(
    name: Name,
    ...args: Parameters<Commands[Name]>
  ): { answer: Promise<ReturnType<Commands[Name]> | undefined>; sinceMs: number } {
    const key = [name, ...args].join();
    if (!this.#outstanding.has(key)) {
      const answer = this.ask(name, ...args).finally(() => this.#outstanding.delete(key));
      this.#outstanding.set(key, { answer, sinceMs: nowMs() });
    }
    return this.#outstanding.get(key) as never;
  }

  poll(): Promise<Mail> {
    return new Promise((resolve) => {
      this.#deliver = resolve;
      this.#flush();
    });
  }

  hearReply(number: number, value: unknown): void {
    this.#awaitingReply.get(number)?.(value);
    this.#awaitingReply.delete(number);
  }

  close(): void {
    this.#deliver?.([]);
    for (const resolve of this.#awaitingReply.values()) resolve(undefined);
  }

  #flush(): void {
    if (!this.#deliver || this.#outbox.length === 0) return;
    this.#deliver(this.#outbox);
    this.#deliver = undefined;
    this.#outbox = [];
  }
}

export class Peers {
  readonly all = new Map<Slot, Peer>();

  of(slot: Slot): Peer {
    let peer = this.all.get(slot);
    if (!peer) this.all.set(slot, (peer = new Peer(slot)));
    return peer;
  }

  remove(slot: Slot): void {
    this.all.get(slot)?.close();
    this.all.delete(slot);
  }
}
