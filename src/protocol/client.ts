// A driver's or worker's link to its node: submits calls, fetches results, makes requests and obeys commands.
import type { Encoder } from '../codec/index.js';
import { Dependency, HandleKind, HOLDING, holdingOf } from '../store/handles.js';
import { Charge, INLINE_ARGUMENT_BYTES, Outcome, Phase, Role, SubmitFlag, type Id } from '../store/native.js';
import { ABSENT, type Viewer } from '../store/reader.js';
import type { ObjectRef } from '../store/ref.js';
import { Store } from '../store/store.js';
import type { Watcher } from '../store/waits.js';
import type { Commands, Handlers, Requests, Stall } from './messages.js';
import { openQueue } from './specs.js';

/** Where calls go and what they run. Whoever uses one holds its queue. */
export interface Route {
  queue: Id;
  name: number;
  /** `maxRetries` and `SubmitFlag`s. */
  flags: number;
  timeoutMs: number;
}

/** `lends`: for other calls. `work`: for the runtime's own. `background`: it does not keep the process alive. */
type WaitKind = 'lends' | 'work' | 'background';

const WAIT_KINDS: Partial<Record<keyof Requests, WaitKind>> = {
  poll: 'background',
  reply: 'background',
  actorReady: 'lends',
  groupReady: 'lends',
  awaitRebuild: 'lends',
};

/** A call whose result goes straight to a promise, and leaves no ref. */
class Reply implements Watcher {
  readonly id: Id;
  resolve!: (value: unknown) => void;
  reject!: (error: unknown) => void;
  readonly #client: Client;
  readonly #kind: WaitKind;

  constructor(client: Client, id: Id, kind: WaitKind) {
    this.#client = client;
    this.id = id;
    this.#kind = kind;
  }

  settled(phase: Phase): void {
    const { store } = this.#client;
    if (this.#kind !== 'background') store.waits.end(this.#kind === 'lends');
    if (phase === Phase.Gone) return this.reject(store.ended);
    try {
      const value = store.reader.read(this.id, store.reader.view);
      if (value === ABSENT) return this.resolve(this.#fetchLater());
      this.resolve(value);
    } catch (error) {
      this.reject(error);
    }
    store.native.disown(this.id);
  }

  async #fetchLater(): Promise<unknown> {
    const { store } = this.#client;
    try {
      return (await this.#client.fetch(this.id, store.reader.view)).value;
    } finally {
      if (!store.ended) store.native.disown(this.id);
    }
  }
}

export class Client {
  readonly store: Store;
  /** Counts calls, so that an exiting script can tell whether it has made any since it last looked. */
  submissions = 0;
  readonly commands: Partial<Handlers<Commands>>;
  readonly #control: Route;
  #poll: Id = 0;

  constructor(fd: number) {
    const store = (this.store = new Store(fd, false));
    this.#control = {
      queue: openQueue(store, { kind: 'control' }).id,
      name: 0,
      flags: SubmitFlag.Control,
      timeoutMs: 0,
    };
    store.writer.makeRoom = (need) => this.request('makeRoom', need);
    this.commands = { collect: (urgency) => store.collector.collect(urgency), probe: () => this.#stall() };
    void this.#obey();
  }

  /** The caller owns the call's entry. Refs that are whole arguments become its dependencies. */
  submit(route: Route, args: unknown[], flags: number, site: number, parent: Id): Id {
    const { native, writer } = this.store;
    const dependencies = markDependencies(args);
    const encoder = writer.encode(args, 'arguments');
    const { length, handles } = encoder;
    flags |= route.flags | (dependencies ? SubmitFlag.Consumer : 0);
    if ((flags & SubmitFlag.Control) === 0) this.submissions++;

    let box = 0;
    let mentioned = dependencies?.map((id) => -id);
    if (length > INLINE_ARGUMENT_BYTES || encoder.blobs.length > 0) {
      box = this.box(encoder, flags & SubmitFlag.Control ? Role.Control : Role.Arguments, site);
    } else if (handles.length > 0) mentioned = handles.map((id) => (dependencies?.includes(id) ? -id : id));
    const { queue, name, timeoutMs } = route;
    const id = native.submit(queue, name, site, box ? 0 : length, flags, timeoutMs, parent, box, mentioned);
    encoder.reset();
    return id;
  }

  /** Stores arguments as an object that the caller owns. If there is no room, it settles later, perhaps as an error. */
  box(encoder: Encoder, role: Role, site: number): Id {
    const { store } = this;
    const id = store.native.create(role, site);
    store.writer.fill(id, encoder, Charge.Quota)?.catch((error: unknown) => {
      if (!store.ended) store.writer.fail([id], error, Outcome.QuietError);
    });
    return id;
  }

  /** The result of a call that was submitted as watched. The promise takes over its entry. */
  result(id: Id, kind: WaitKind): Promise<unknown> {
    const { waits, pump } = this.store;
    const reply = new Reply(this, id, kind);
    waits.expect(reply);
    if (kind !== 'background') waits.begin(kind === 'lends');
    pump.schedule();
    return new Promise((resolve, reject) => {
      reply.resolve = resolve;
      reply.reject = reject;
    });
  }

  /** Reads a settled entry that the caller holds, first bringing it here if need be. Boxed, as a value may have a `then`. */
  async fetch(id: Id, viewer: Viewer | undefined): Promise<{ value: unknown }> {
    for (;;) {
      this.store.open();
      const value = this.store.reader.read(id, viewer);
      if (value !== ABSENT) return { value };
      using standIn = await this.restore(id);
      if (standIn) return { value: this.store.reader.read(standIn[HOLDING].check().id, undefined) };
    }
  }

  /** Brings an absent object into the store, or else resolves to a stand-in to copy from and release. */
  async restore(id: Id): Promise<ObjectRef | undefined> {
    const answer = await this.request('restore', id);
    // The call that makes it again may need this process's CPUs, which only the second request lends.
    return answer === 'lost' ? void (await this.request('awaitRebuild', id)) : answer;
  }

  /** The request is in the node's queue when this returns, behind this process's earlier ones. */
  async request<Name extends keyof Requests>(
    name: Name,
    ...args: Parameters<Requests[Name]>
  ): Promise<ReturnType<Requests[Name]>> {
    this.store.open();
    const id = this.submit(this.#control, [name, args], SubmitFlag.Watched, 0, 0);
    if (name === 'poll') this.#poll = id;
    return this.result(id, WAIT_KINDS[name] ?? 'work') as Promise<ReturnType<Requests[Name]>>;
  }

  /** For a request that can fail only because the runtime has ended. */
  tell<Name extends keyof Requests>(name: Name, ...args: Parameters<Requests[Name]>): void {
    this.request(name, ...args).catch(() => {});
  }

  async #obey(): Promise<void> {
    while (!this.store.ended) {
      const commands = await this.request('poll').catch(() => []);
      for (const [number, name, args] of commands) void this.#carryOut(number, name, args);
    }
  }

  async #carryOut(number: number, name: keyof Commands, args: unknown[]): Promise<void> {
    if (this.store.ended) return;
    const handler = this.commands[name] as ((...args: unknown[]) => unknown) | undefined;
    this.tell('reply', number, await handler?.(...args));
  }

  #stall(): Stall | undefined {
    const { waits } = this.store;
    const active = process.getActiveResourcesInfo().filter((type) => type !== 'TTYWrap');
    // Two pipes may be standard output and error, and the pump's own turn is an immediate.
    const others = active.filter((type) => type !== 'PipeWrap' && type !== 'Immediate');
    const count = (wanted: string): number => active.filter((type) => type === wanted).length;
    if (waits.timed > 0 || others.length > 0 || count('PipeWrap') > 2 || count('Immediate') > 1)
      return undefined;
    return { awaited: waits.awaited().filter((id) => id !== this.#poll), progress: waits.progress };
  }
}

/** Replaces each ref that is a whole argument, in place. Returns their ids, if there are any. */
export function markDependencies(args: unknown[]): Id[] | undefined {
  let ids: Id[] | undefined;
  for (let position = 0; position < args.length; position++) {
    const argument = args[position];
    const holding = typeof argument === 'object' ? holdingOf(argument, HandleKind.Ref) : undefined;
    if (!holding) continue;
    args[position] = new Dependency(holding.check().id);
    (ids ??= []).push(holding.id);
  }
  return ids;
}
