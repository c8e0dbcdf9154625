// Knows which nodes are alive. Each node probes its neighbours; a death becomes true when the registry records it,
// so every node learns of the same deaths, and a node that is itself cut off can condemn nobody.
import { RequestError } from '@nats-io/transport-node';
import * as v from 'valibot';
import { RuntimeStateError } from '../../common/errors.js';
import type { Connection } from './connection.js';
import { PROTOCOL_VERSION } from './link.js';
import type { Registry } from './registry.js';
import { nodeId, resources } from './schemas.js';

const PROBE_EVERY_MS = 200;
const PROBE_TIMEOUT_MS = 1000;
/** How many living successors on the ring of ids each node watches. */
const WATCHED_COUNT = 2;
/** A node without a connection is probed faster, and has this many probes to make a new one. */
const ABSENT_PROBE_EVERY_MS = 100;
const ABSENT_PROBE_LIMIT = 5;

const profileSchema = v.object({ hostname: v.string(), pid: v.number(), resources });
/** Every version must be able to read this much of every other's answer. */
const answerSchema = v.pipe(v.string(), v.parseJson(), v.looseObject({ protocol: v.number() }));

/** What a node says about itself. */
export type Profile = v.InferOutput<typeof profileSchema>;

export interface MembershipOptions {
  id: string;
  profile: Profile;
  /** How long a node may stay connected but silent, or take to return after the server did. */
  nodeTimeoutMs: number;
  onJoined(id: string, profile: Profile): void;
  /** Also for a node that was only heard of. */
  onDied(id: string): void;
  /** The others have declared this node dead. */
  onFenced(): void;
}

interface Member {
  /** Undefined until it first answers. */
  protocol?: number;
  absentProbes: number;
  silentMs: number;
  probe?: Promise<void>;
}

export class Membership {
  readonly #connection: Connection;
  readonly #registry: Registry;
  readonly #options: MembershipOptions;
  readonly #members = new Map<string, Member>();
  readonly #dead = new Set<string>();
  /** The others' ids, in order, starting after our own. */
  #ring?: string[];
  #timer?: NodeJS.Timeout;
  #lenientUntilMs = 0;
  #hasLeft = false;

  constructor(connection: Connection, registry: Registry, options: MembershipOptions) {
    this.#connection = connection;
    this.#registry = registry;
    this.#options = options;
    connection.onReconnect(() => {
      this.#lenientUntilMs = performance.now() + options.nodeTimeoutMs;
    });
  }

  /** Resolves once each member has answered, or failed to. */
  async join(): Promise<void> {
    const { id, profile } = this.#options;
    const answer = JSON.stringify({ protocol: PROTOCOL_VERSION, ...profile });
    this.#connection.nats.subscribe(`mobula.probe.${id}`, {
      callback: (error, message) => void (error ?? message.respond(answer)),
    });
    await this.#registry.claim(`node.${id}`, profile.hostname, 0);
    const observe = (key: string, isPresent: boolean): void =>
      this.#observe(key.slice('node.'.length), isPresent);
    for (const key of await this.#registry.watchNodes(observe)) this.expect(key.slice('node.'.length));
    await Promise.all([...this.#members.values()].map((member) => member.probe));

    for (const [other, { protocol = PROTOCOL_VERSION }] of this.#members) {
      if (protocol === PROTOCOL_VERSION) continue;
      throw new RuntimeStateError(
        `Node ${other} of this cluster speaks protocol version ${protocol}, and this node version ` +
          `${PROTOCOL_VERSION}. Install the same version of mobula on every machine.`,
      );
    }
    this.#timer = setInterval(() => this.#probeNeighbours(), PROBE_EVERY_MS);
  }

  async leave(): Promise<void> {
    this.#hasLeft = true;
    clearInterval(this.#timer);
    await this.#registry.release(`node.${this.#options.id}`);
  }

  isDead(id: string): boolean {
    return this.#dead.has(id);
  }

  /** Makes sure that `onJoined` or `onDied` is called for this id, unless one has been. */
  expect(id: string): void {
    if (id === this.#options.id || this.#members.has(id) || this.#dead.has(id) || !v.is(nodeId, id)) return;
    const member = { absentProbes: 0, silentMs: 0 };
    this.#members.set(id, member);
    this.#ring = undefined;
    this.#probe(id, member);
  }

  #observe(id: string, isPresent: boolean): void {
    if (this.#hasLeft) return;
    if (id === this.#options.id) {
      if (!isPresent) this.#options.onFenced();
    } else if (!isPresent) {
      this.#bury(id);
    } else if (this.#dead.has(id)) {
      // It has outlived its tombstone.
      this.#registry.delete(`node.${id}`).catch(() => {});
    } else {
      this.expect(id);
    }
  }

  #bury(id: string): void {
    this.#dead.add(id);
    if (!this.#members.delete(id)) return;
    this.#ring = undefined;
    this.#options.onDied(id);
  }

  #probeNeighbours(): void {
    const isAfterUs = (id: string): number => Number(id > this.#options.id);
    this.#ring ??= [...this.#members.keys()].sort().sort((a, b) => isAfterUs(b) - isAfterUs(a));
    let watched = 0;
    for (const id of this.#ring) {
      const member = this.#members.get(id)!;
      const isSuspect = member.protocol === undefined || member.absentProbes > 0 || member.silentMs > 0;
      if (isSuspect || watched++ < WATCHED_COUNT) this.#probe(id, member);
    }
  }

  #probe(id: string, member: Member): void {
    member.probe ??= this.#ask(id, member).then(() => {
      member.probe = undefined;
      if (member.absentProbes === 0 || !this.#members.has(id) || this.#hasLeft) return;
      setTimeout(() => this.#probe(id, member), ABSENT_PROBE_EVERY_MS).unref();
    });
  }

  async #ask(id: string, member: Member): Promise<void> {
    const { nats } = this.#connection;
    const { nodeTimeoutMs } = this.#options;
    const timeout = Math.min(PROBE_TIMEOUT_MS, nodeTimeoutMs / 2);
    const startMs = performance.now();
    const outcome = await nats.request(`mobula.probe.${id}`, '', { timeout }).then(
      (reply) => v.safeParse(answerSchema, reply.string()),
      (error) => (error instanceof RequestError && error.isNoResponders() ? 'absent' : 'silent'),
    );
    if (this.#hasLeft || !this.#members.has(id)) return;
    if (typeof outcome === 'object' && outcome.success) return this.#hear(id, member, outcome.output);

    // Silence says something about the other node only if the server answers us, and we were not frozen ourselves.
    const hasServer = await nats.flush().then(
      () => performance.now() - startMs < 2 * timeout,
      () => false,
    );
    if (!hasServer) {
      member.absentProbes = member.silentMs = 0;
    } else if (outcome !== 'absent') {
      member.silentMs += timeout;
    } else if (performance.now() > this.#lenientUntilMs) {
      member.absentProbes++;
    }
    if (member.absentProbes > ABSENT_PROBE_LIMIT || member.silentMs >= nodeTimeoutMs) {
      await this.#registry.delete(`node.${id}`).then(
        () => this.#bury(id),
        () => {},
      );
    }
  }

  #hear(id: string, member: Member, answer: { protocol: number }): void {
    member.absentProbes = member.silentMs = 0;
    if (member.protocol !== undefined) return;
    member.protocol = answer.protocol;
    const profile = v.safeParse(profileSchema, answer);
    if (answer.protocol === PROTOCOL_VERSION && profile.success) this.#options.onJoined(id, profile.output);
  }
}
