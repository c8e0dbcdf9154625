// The actor in which trials run, one attempt after another.
import { hostname } from 'node:os';
import { runtimeContext, type ActorHandle } from 'mobula';
import { localFiles, type TreeEntry } from '../storage/files.js';
import { createScratch, removeScratch } from '../storage/scratch.js';
import type { Content } from './checkpoint.js';
import type { Reducible, Reduction } from './context.js';
import { Reducer } from './reducer.js';
import { isLast, Session, type Body, type Message, type SessionSpec } from './session.js';

export type RunnerHandle = ActorHandle<Runner>;

export interface RunnerIdentity {
  nodeId: string;
  pid: number;
  hostname: string;
}

/** A runner's place in a data-parallel trial. */
export interface Seat {
  rank: number;
  worldSize: number;
  /** The runner of rank 0, for the other ranks. */
  leader: RunnerHandle | undefined;
}

export class Runner {
  readonly #body: Body;
  #session: Session | undefined;
  #reducer: Reducer | undefined;
  readonly #scratch: string[] = [];

  constructor(body: Body) {
    this.#body = body;
  }

  identify(): RunnerIdentity {
    return { nodeId: runtimeContext().nodeId, pid: process.pid, hostname: hostname() };
  }

  /** Resolves once the trainable is set up. */
  start(spec: SessionSpec, seat?: Seat): Message | Promise<Message> {
    this.#session = new Session(spec, seat ? this.#seated(seat) : this.#body);
    return this.#session.next();
  }

  async next(): Promise<Message> {
    const message = await this.#session!.next();
    if (isLast(message)) this.#session = undefined;
    return message;
  }

  capture(): Promise<Content> {
    return this.#session!.capture();
  }

  async halt(): Promise<void> {
    const halted = this.#session?.halt();
    this.#reducer?.endAt(0, this.#session?.context.signal.reason);
    await halted;
    this.#session = undefined;
  }

  contribute(rank: number, round: number, value: Reducible, reduction: Reduction): Promise<Reducible> {
    return this.#reducer!.contribute(rank, round, value, reduction);
  }

  leave(rank: number, rounds: number): void {
    this.#reducer!.leave(rank, rounds);
  }

  /** An empty directory on this machine, for a trial whose own is on another. */
  async createScratch(): Promise<string> {
    this.#scratch.push(await createScratch());
    return this.#scratch.at(-1)!;
  }

  async removeScratch(): Promise<void> {
    for (const path of this.#scratch.splice(0)) await removeScratch(path);
  }

  list(directory: string): Promise<TreeEntry[]> {
    return localFiles.list(directory);
  }

  read(path: string, offset: number): Promise<Uint8Array> {
    return localFiles.read(path, offset);
  }

  write(root: string, entry: TreeEntry, offset: number, bytes: Uint8Array): Promise<void> {
    return localFiles.write(root, entry, offset, bytes);
  }

  #seated({ rank, worldSize, leader }: Seat): Body {
    if (!leader) this.#reducer = new Reducer(worldSize);
    let rounds = 0;
    const allReduce = (value: Reducible, reduction: Reduction = 'sum'): Promise<Reducible> =>
      leader
        ? leader.contribute.run(rank, rounds++, value, reduction)
        : // The others' copies are sent after this resolves, and must not see what rank 0 does to its own.
          this.contribute(rank, rounds++, value, reduction).then(structuredClone<Reducible>);
    return async (session) => {
      Object.assign(session.context, { rank, worldSize, allReduce });
      const last = await this.#body(session);
      await (leader ? leader.leave.run(rank, rounds) : this.leave(rank, rounds));
      return last;
    };
  }
}
