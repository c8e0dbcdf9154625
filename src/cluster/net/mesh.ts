// One node's place in the network: its peers, a reliable link to each, and bulk transfer. All that is above it
// sees only messages that arrive in order and once, until their sender dies.
import { RuntimeStateError } from '../../common/errors.js';
import type { NatsOptions } from '../../common/nats-options.js';
import { within } from '../../common/timers.js';
import { decodeBatch, encodeBatch, type Message } from './batch.js';
import { Bulk, type ReadChunk } from './bulk.js';
import { connectionOptions, openConnection, type Connection } from './connection.js';
import { Link } from './link.js';
import { Membership, type Profile } from './membership.js';
import { Registry } from './registry.js';

const TICK_MS = 250;
const LEAVE_TIMEOUT_MS = 1000;
const WARN_EVERY_MS = 10_000;

export interface MeshOptions {
  address: string;
  nats?: NatsOptions;
  id: string;
  profile: Profile;
  nodeTimeoutMs: number;
}

export interface MeshListener {
  onJoined(id: string, profile: Profile): void;
  onDied(id: string): void;
  /** Throws to refuse a malformed message, which is then dropped. */
  onMessage(from: string, message: unknown): void;
  readChunk: ReadChunk;
  /** This node is out of the cluster for good. */
  onExpelled(reason: Error): void;
  warn(text: string): void;
}

interface Peer {
  link: Link;
  outbox: Message[];
  hasJoined: boolean;
}

export class Mesh {
  readonly id: string;
  readonly registry: Registry;
  readonly #options: MeshOptions;
  readonly #control: Connection;
  readonly #data: Connection;
  readonly #peers = new Map<string, Peer>();
  readonly #unflushed = new Set<Peer>();
  #listener!: MeshListener;
  #membership!: Membership;
  #bulk!: Bulk;
  #timer?: NodeJS.Timeout;
  #warnedAtMs = -Infinity;
  #isOut = false;

  private constructor(options: MeshOptions, control: Connection, data: Connection, registry: Registry) {
    this.id = options.id;
    this.registry = registry;
    this.#options = options;
    this.#control = control;
    this.#data = data;
  }

  static async connect(options: MeshOptions): Promise<Mesh> {
    const settings = connectionOptions(options.address, options.nats);
    const control = await openConnection(settings, `mobula ${options.id}`);
    try {
      const registry = await Registry.open(control);
      return new Mesh(
        options,
        control,
        await openConnection(settings, `mobula ${options.id} bulk`),
        registry,
      );
    } catch (error) {
      await control.nats.close();
      throw error;
    }
  }

  get bulk(): Bulk {
    return this.#bulk;
  }

  async join(listener: MeshListener): Promise<void> {
    this.#listener = listener;
    this.#bulk = new Bulk(this.#data, this.id, listener.readChunk);
    this.#membership = new Membership(this.#control, this.registry, {
      ...this.#options,
      onJoined: (id, profile) => this.#admit(id, profile),
      onDied: (id) => this.#drop(id),
      onFenced: () => this.#expel('the other nodes could not reach it and have declared it dead'),
    });
    const prefix = `mobula.link.${this.id}.`;
    this.#control.nats.subscribe(`${prefix}*`, {
      callback: (error, message) =>
        void (error ?? this.#receive(message.subject.slice(prefix.length), message.data)),
    });
    this.#control.onReconnect(() => this.#peers.forEach(({ link }) => link.resynchronize()));
    this.#timer = setInterval(() => this.#peers.forEach(({ link }) => link.tick()), TICK_MS);
    for (const { ended } of [this.#control, this.#data]) {
      void ended.then((error) => this.#expel(`its connection to NATS has ended (${error?.message})`));
    }
    try {
      await this.#data.nats.flush();
      await this.#membership.join();
    } catch (error) {
      await this.leave();
      throw error;
    }
  }

  isDead(id: string): boolean {
    return this.#membership.isDead(id);
  }

  /** Either the message arrives, or `onDied` is or has been called. It is encoded later in this turn: do not change it. */
  send(to: string, message: Message): void {
    if (this.#isOut || this.isDead(to)) return;
    const peer = this.#peer(to);
    peer.outbox.push(message);
    if (this.#unflushed.size === 0) setImmediate(() => this.#flush());
    this.#unflushed.add(peer);
  }

  /** Bounded in time, even when the server is gone. */
  async leave(): Promise<void> {
    if (this.#isOut) return;
    this.#flush();
    this.#isOut = true;
    const signOff = this.#membership.leave().catch(() => {});
    await within(LEAVE_TIMEOUT_MS, signOff);
    await this.#disconnect();
  }

  async #disconnect(): Promise<void> {
    clearInterval(this.#timer);
    await Promise.all([this.#control.nats.close(), this.#data.nats.close()]);
  }

  #expel(why: string): void {
    if (this.#isOut) return;
    this.#isOut = true;
    this.#membership.leave().catch(() => {});
    void this.#disconnect();
    this.#listener.onExpelled(new RuntimeStateError(`Node ${this.id} is out of the cluster: ${why}.`));
  }

  #peer(id: string): Peer {
    let peer = this.#peers.get(id);
    if (peer) return peer;
    const { nats, chunkBytes } = this.#control;
    const subject = `mobula.link.${id}.${this.id}`;
    const link = new Link({
      chunkBytes,
      publish: (packet) => void (nats.isClosed() || nats.publish(subject, packet)),
      deliver: (batch) => this.#deliver(id, batch),
    });
    this.#peers.set(id, (peer = { link, outbox: [], hasJoined: false }));
    this.#membership.expect(id);
    return peer;
  }

  #admit(id: string, profile: Profile): void {
    const peer = this.#peer(id);
    peer.hasJoined = true;
    peer.link.resynchronize();
    this.#listener.onJoined(id, profile);
  }

  #drop(id: string): void {
    this.#peers.delete(id);
    if (!this.#isOut) this.#listener.onDied(id);
    this.#bulk.interrupt(id);
  }

  #flush(): void {
    for (const peer of this.#unflushed) peer.link.send(encodeBatch(peer.outbox.splice(0)));
    this.#unflushed.clear();
  }

  /** What comes from a node that has not joined yet is asked for again when it has. */
  #receive(from: string, packet: Uint8Array): void {
    const peer = this.#peers.get(from);
    if (peer?.hasJoined && !this.#isOut && !peer.link.receive(packet)) this.#refuse(from, 'not a packet');
  }

  #deliver(from: string, batch: Buffer): void {
    let messages: unknown[] = [];
    try {
      messages = decodeBatch(batch);
    } catch (error) {
      this.#refuse(from, (error as Error).message);
    }
    for (const message of messages) {
      try {
        this.#listener.onMessage(from, message);
      } catch (error) {
        this.#refuse(from, (error as Error).message);
      }
    }
  }

  #refuse(from: string, why: string): void {
    if (performance.now() - this.#warnedAtMs < WARN_EVERY_MS) return;
    this.#warnedAtMs = performance.now();
    this.#listener.warn(`Dropped a malformed message from node ${from}: ${why.slice(0, 200)}`);
  }
}
