// This process's part in the running runtime, and what the call that it is running passes on to its own calls.
import { RuntimeStateError } from '../common/errors.js';
import type { Client } from '../protocol/client.js';
import type { Welcome } from '../protocol/messages.js';
import { openQueue, type GroupPlacement, type TaskSpec } from '../protocol/specs.js';
import { Handle } from '../store/handles.js';
import type { Id } from '../store/native.js';
import type { Store } from '../store/store.js';
import { Sites } from './sites.js';

/** What calls made here take over from the call that makes them. A new object marks each change. */
export interface Scope {
  job: string;
  depth: number;
  priority: number;
  placement?: GroupPlacement;
}

export interface CurrentCall {
  /** 0 in an actor's constructor. */
  readonly id: Id;
  readonly attempt: number;
  readonly signal: AbortSignal;
}

const CACHED_QUEUES = 256;

export class Session {
  readonly client: Client;
  readonly store: Store;
  readonly welcome: Welcome;
  readonly sites: Sites;
  scope: Scope;
  actorId: string | undefined;
  currentCall: () => CurrentCall | undefined = () => undefined;
  /** Set in a driver. */
  shutDown: (() => Promise<void>) | undefined;

  readonly #taskQueues = new Map<string, Handle>();

  constructor(client: Client, welcome: Welcome, job: string) {
    this.client = client;
    this.store = client.store;
    this.welcome = welcome;
    this.sites = new Sites(client.store);
    this.scope = { job, depth: 0, priority: 0 };
    client.commands.resize = (clusterResources) => {
      welcome.clusterResources = clusterResources;
      // So that each destination counts its slots again.
      this.scope = { ...this.scope };
    };
  }

  /** Cached, because `f.options(…)` is often called for each call. */
  taskQueue(spec: TaskSpec): Handle {
    const key = JSON.stringify(spec);
    let queue = this.#taskQueues.get(key);
    if (!queue) {
      if (this.#taskQueues.size === CACHED_QUEUES) this.#taskQueues.clear();
      this.#taskQueues.set(key, (queue = new Handle(openQueue(this.store, spec))));
    }
    return queue;
  }
}

interface Shared {
  session?: Session;
  /** Calls of `init` and `shutdown` take effect one after another. */
  lastChange?: Promise<unknown>;
}

const SHARED = Symbol.for('mobula.session.v1');

/** Global, because a process may hold two copies of the package. */
export const shared: Shared = ((globalThis as { [SHARED]?: Shared })[SHARED] ??= {});

export function currentSession(): Session {
  const { session } = shared;
  if (!session) throw new RuntimeStateError('The runtime is not running. Call `await init()` first.');
  session.store.open();
  return session;
}
