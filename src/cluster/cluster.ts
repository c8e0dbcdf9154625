// A node's part in a cluster: joins it, hands each message to the part that it concerns, and tells all of a death.
import { hostname } from 'node:os';
import { nowMs, setImmediate, sleep, within } from '../common/timers.js';
import type { ClusterSeam, Node, Tenant } from '../node/node.js';
import type { NodeConfig } from '../protocol/messages.js';
import type { ResourceTotals } from '../protocol/records.js';
import type { QueueSpec } from '../protocol/specs.js';
import { Phase, Role, type Id, type Native } from '../store/native.js';
import type { Store } from '../store/store.js';
import { ActorStub } from './actor-stub.js';
import { Chunks } from './chunks.js';
import { Copies } from './copies.js';
import { Dispatcher } from './dispatcher.js';
import type { Flight, Forwarder } from './forwarder.js';
import { GroupStub } from './group-stub.js';
import { Guests } from './guests.js';
import { Hosting } from './hosting.js';
import { Jobs } from './jobs.js';
import { Lineage } from './lineage.js';
import { Loans } from './loans.js';
import { checkMessage, type ActorSeat, type Message } from './messages.js';
import { Names } from './names.js';
import { Mesh } from './net/mesh.js';
import { Parcels } from './parcels.js';
import type { How } from './questions.js';
import { takeOverRequests } from './requests.js';
import { Roster } from './roster.js';
import { Rpc } from './rpc.js';
import { watchForStandstill } from './standstill.js';
import { StreamStub } from './stream-stub.js';

const DRAIN_POLL_MS = 10;

export async function joinCluster(node: Node, settings: NonNullable<NodeConfig['cluster']>): Promise<void> {
  const profile = { hostname: hostname(), pid: process.pid, resources: node.config.resources };
  const cluster = new Cluster(node, await Mesh.connect({ ...settings, id: node.id, profile }));
  const { infeasibleTimeoutMs } = settings;
  for (const job of node.jobs.values())
    cluster.jobs.add({ ...job, driverNode: node.id, infeasibleTimeoutMs });
  node.cluster = cluster;
  takeOverRequests(cluster);
  const chunks = new Chunks(node);
  const joined = cluster.mesh.join({
    onJoined(id, other) {
      cluster.roster.add(id, other);
      if (cluster.isDraining) cluster.send(id, { type: 'draining' });
    },
    onDied: (id) => cluster.nodeDied(id),
    onMessage(from, message) {
      checkMessage(message);
      cluster.receive(from, message);
    },
    readChunk: (...part) => chunks.read(...part),
    // The others have given its work to other nodes, so none of it may go on here.
    onExpelled(reason) {
      console.error(`mobula: ${reason.message}`);
      void node.stop().then(() => process.exit(1));
    },
    warn: (text) => console.error(`mobula: ${text}`),
  });
  cluster.roster.add(node.id, profile);
  await joined;
  if (node.driver !== undefined) void watchForStandstill(cluster);
}

export class Cluster implements ClusterSeam {
  readonly node: Node;
  readonly mesh: Mesh;
  readonly store: Store;
  readonly native: Native;
  readonly roster = new Roster(this);
  readonly rpc = new Rpc(this);
  readonly jobs = new Jobs(this);
  readonly loans = new Loans(this);
  readonly parcels = new Parcels(this);
  readonly copies = new Copies(this);
  readonly lineage = new Lineage(this);
  readonly guests = new Guests(this);
  readonly hosting = new Hosting(this);
  readonly names = new Names(this);
  readonly forwarders = new Set<Forwarder>();
  readonly dispatchers = new Set<Dispatcher>();
  readonly flights = new Map<Id, Flight>();
  /** By key. */
  readonly actors = new Map<string, ActorStub>();
  readonly groups = new Map<string, GroupStub>();
  routeCount = 0;
  isDraining = false;

  constructor(node: Node, mesh: Mesh) {
    this.node = node;
    this.mesh = mesh;
    this.store = node.store;
    this.native = node.native;
  }

  get isBusy(): boolean {
    return this.flights.size > 0;
  }

  /** Whether a call that was made here is unfinished, or an actor that was made here looks for a node. */
  get hasOpenWork(): boolean {
    return (
      [...this.forwarders].some(({ id }) => this.native.load(id) > 0) ||
      [...this.actors.values()].some(({ keeper, state }) => keeper && !state.seat && !state.death)
    );
  }

  totals(): ResourceTotals {
    return this.roster.totals();
  }

  isDead(node: string): boolean {
    return this.mesh.isDead(node);
  }

  /** To this node too. */
  send(to: string, message: Message): void {
    if (to === this.node.id) setImmediate(() => this.receive(to, message));
    else this.mesh.send(to, message);
  }

  /** The caller holds the entry meanwhile. */
  settled(id: Id): Promise<void> {
    return new Promise((resolve) => {
      if (this.store.waits.listen(id, { heard: () => resolve() }) !== Phase.Pending) resolve();
    });
  }

  isSettledObject(id: Id): boolean {
    const { phase, role } = this.native.describe(id)!;
    return phase !== Phase.Pending && role !== Role.Queue;
  }

  admit(id: Id, spec: QueueSpec): Tenant | undefined {
    if ('hosted' in spec || spec.kind === 'control' || spec.kind === 'stream') return undefined;
    return spec.kind === 'tasks' ? new Dispatcher(this, id, spec) : this.adopt(id, spec, this.node.id);
  }

  /** Makes the stub of an actor, a placement group or another node's stream. */
  adopt(id: Id, spec: QueueSpec, home: string, seat?: ActorSeat): Tenant {
    let stub;
    if (spec.kind === 'actor') stub = new ActorStub(this, id, spec, home, seat);
    else if (spec.kind === 'group') stub = new GroupStub(this, id, spec, home);
    else if (spec.kind === 'stream') stub = new StreamStub(this, id, spec, home);
    else throw new RangeError('a handle to no actor, group or stream');
    this.loans.stubs.set(id, stub);
    this.node.tenants.set(id, stub);
    return stub;
  }

  async cancel(id: Id, how: How, error: Error): Promise<void> {
    const flight = this.flights.get(id);
    const home = this.loans.homeOf(id);
    if (flight) await flight.owner.cancel(flight, how, error);
    else if (home) await this.rpc.ask(home[0], 'cancelOwn', home[1], how, error).catch(() => {});
  }

  evictCopies(neededBytes: number): void {
    this.copies.evict(neededBytes);
  }

  forget(id: Id): void {
    this.loans.forget(id);
    this.copies.forget(id);
    this.lineage.forget(id);
  }

  async drain(timeoutMs: number): Promise<void> {
    const endMs = nowMs() + timeoutMs;
    const askAll = (question: 'ping' | 'evacuate'): Promise<unknown> => {
      const others = this.roster.living().filter((id) => id !== this.node.id);
      return within(endMs - nowMs(), Promise.allSettled(others.map((id) => this.rpc.ask(id, question))));
    };
    this.isDraining = true;
    for (const id of this.roster.living()) this.send(id, { type: 'draining' });
    // Behind each answer comes no more work.
    await askAll('ping');
    while (this.guests.count + this.flights.size > 0 && nowMs() < endMs) await sleep(DRAIN_POLL_MS);
    await askAll('evacuate');
  }

  leave(): Promise<void> {
    return this.mesh.leave();
  }

  nodeDied(dead: string): void {
    this.roster.bury(dead);
    this.rpc.nodeDied(dead);
    this.guests.nodeDied(dead);
    this.hosting.nodeDied(dead);
    this.loans.nodeDied(dead);
    for (const group of this.groups.values()) group.review();
    for (const forwarder of this.forwarders) forwarder.nodeDied(dead);
  }

  receive(from: string, message: Message): void {
    const { guests, loans, roster, rpc } = this;
    // A short call ends, and its caller makes the next, in less time than it takes to sleep and be woken.
    if (message.type === 'call' || message.type === 'result') this.store.pump.anticipate();
    switch (message.type) {
      case 'call':
        roster.noteWork();
        return guests.call(from, message);
      case 'result':
      case 'returned': {
        const flight = this.flights.get(message.call);
        if (flight?.lane.node !== from) throw new RangeError('about a call that it does not have');
        return message.type === 'result'
          ? flight.owner.receive(flight, message)
          : flight.owner.takeBack(flight);
      }
      case 'load':
        return roster.report(from, message.free);
      case 'draining':
        roster.retire(from);
        return this.dispatchers.forEach((dispatcher) => dispatcher.nodeDrains(from));
      case 'route':
        return guests.route(from, message);
      case 'unroute':
        return guests.unroute(from, message.route);
      case 'callee':
        return guests.learnCallee(from, message);
      case 'recall':
        return guests.recall(from, message.call);
      case 'follow':
        return loans.followed(from, message.id);
      case 'settled':
        return loans.settled(from, message);
      case 'missing':
        return loans.missing(from, message.id);
      case 'release':
        return loans.released(from, message.id);
      case 'ask':
        return void rpc.answer(from, message);
      case 'answer':
        return rpc.answered(from, message);
    }
  }
}
