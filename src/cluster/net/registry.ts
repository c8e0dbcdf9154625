// The little that all nodes must agree on, in a JetStream bucket: who is a member, who is dead, and who has which name.
// Every key has a living owner who can write it again, so a server may lose the bucket.
import { jetstream, JetStreamApiCodes, JetStreamApiError } from '@nats-io/jetstream';
import { Kvm, type KV } from '@nats-io/kv';
import { RuntimeStateError } from '../../common/errors.js';
import { sleep } from '../../common/timers.js';
import type { Connection } from './connection.js';

const BUCKET = 'mobula';
/** Keys expire, or each driver that ever ran would leave a tombstone. Owners renew theirs. */
const KEY_LIFE_MS = 24 * 3600_000;
const RENEW_EVERY_MS = 3600_000;
const REQUEST_TIMEOUT_MS = 2000;
const RETRY_PAUSE_MS = 100;
const OPEN_TIMEOUT_MS = 15_000;

export interface Entry {
  /** Undefined once deleted. */
  value: string | undefined;
  revision: number;
}

export class Registry {
  readonly #connection: Connection;
  readonly #owned = new Map<string, string>();
  readonly #renewal = setInterval(() => void this.#renew(), RENEW_EVERY_MS).unref();
  #bucket: KV;
  #watch?: (key: string, isPresent: boolean) => void;
  #watcher?: { stop(): void };

  private constructor(connection: Connection, bucket: KV) {
    this.#connection = connection;
    this.#bucket = bucket;
    connection.onReconnect(() => void this.#renew());
    void connection.ended.then(() => clearInterval(this.#renewal));
  }

  static async open(connection: Connection): Promise<Registry> {
    const server = connection.nats.getServer();
    if (!connection.nats.info?.jetstream) {
      throw new RuntimeStateError(
        `The NATS server at ${server} has no JetStream. Start it with --jetstream.`,
      );
    }
    // Servers that have just started have yet to elect a leader.
    for (const deadlineMs = performance.now() + OPEN_TIMEOUT_MS; ; await sleep(RETRY_PAUSE_MS)) {
      try {
        return new Registry(connection, await openBucket(connection));
      } catch (error) {
        if (performance.now() < deadlineMs) continue;
        const problem = `Cannot open the JetStream bucket "${BUCKET}" at ${server}: ${(error as Error).message}.`;
        throw new RuntimeStateError(
          `${problem} Enable JetStream for this account, and let it use $JS.API.>.`,
        );
      }
    }
  }

  read(key: string): Promise<Entry> {
    return this.#persist(async () => {
      const entry = await this.#bucket.get(key);
      return {
        value: entry?.operation === 'PUT' ? entry.string() : undefined,
        revision: entry?.revision ?? 0,
      };
    });
  }

  /** Writes and keeps a key, unless it has changed since `revision`; 0 is for a key that never was. */
  async claim(key: string, value: string, revision: number): Promise<boolean> {
    // A write whose answer was lost conflicts with itself when it is repeated.
    const isOurs =
      (await this.#unlessChanged(() => this.#bucket.put(key, value, { previousSeq: revision }))) ||
      (await this.read(key)).value === value;
    if (isOurs) this.#owned.set(key, value);
    return isOurs;
  }

  /** Gives up a key of ours, unless another node has taken it. */
  async release(key: string): Promise<void> {
    const value = this.#owned.get(key);
    this.#owned.delete(key);
    for (let entry; value !== undefined && (entry = await this.read(key)).value === value;) {
      const previousSeq = entry.revision;
      if (await this.#unlessChanged(() => this.#bucket.delete(key, { previousSeq }))) return;
    }
  }

  /** One attempt only: a verdict that could not be recorded at once may no longer be true. */
  delete(key: string): Promise<void> {
    return this.#bucket.delete(key);
  }

  /** Reports every `node.*` key, now and as it changes, perhaps more than once. Resolves with those now present. */
  async watchNodes(listener: (key: string, isPresent: boolean) => void): Promise<string[]> {
    this.#watch = listener;
    await this.#startWatch();
    return this.#persist(async () => {
      const keys = [];
      for await (const key of await this.#bucket.keys('node.*')) keys.push(key);
      return keys;
    });
  }

  async #startWatch(): Promise<void> {
    const watcher = await this.#persist(() => this.#bucket.watch({ key: 'node.*' }));
    this.#watcher?.stop();
    this.#watcher = watcher;
    void (async () => {
      for await (const { key, operation } of watcher) this.#watch?.(key, operation === 'PUT');
    })().catch(() => this.#renew());
  }

  async #renew(): Promise<void> {
    try {
      this.#bucket = await this.#persist(() => openBucket(this.#connection));
      // The old watch would take many seconds to notice that its server has forgotten it.
      await this.#startWatch();
      for (const [key, value] of this.#owned) {
        const entry = await this.read(key);
        if (this.#owned.get(key) !== value || (entry.revision > 0 && entry.value !== value)) continue;
        await this.#unlessChanged(() => this.#bucket.put(key, value, { previousSeq: entry.revision }));
      }
    } catch {
      // The connection has ended, and with it this node.
    }
  }

  #unlessChanged(write: () => Promise<unknown>): Promise<boolean> {
    return this.#persist(async () => {
      try {
        await write();
        return true;
      } catch (error) {
        if (error instanceof JetStreamApiError && error.code === JetStreamApiCodes.StreamWrongLastSequence) {
          return false;
        }
        throw error;
      }
    });
  }

  /** Tries until the server is back, or the connection has ended. */
  async #persist<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (; ; await sleep(RETRY_PAUSE_MS)) {
      try {
        return await attempt();
      } catch (error) {
        if (this.#connection.nats.isClosed()) throw error;
      }
    }
  }
}

function openBucket({ nats }: Connection): Promise<KV> {
  return new Kvm(jetstream(nats, { timeout: REQUEST_TIMEOUT_MS })).create(BUCKET, {
    ttl: KEY_LIFE_MS,
    replicas: nats.info?.cluster ? 3 : 1,
    // A direct read may come from a replica that is behind.
    allow_direct: false,
  });
}
