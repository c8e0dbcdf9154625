// A queue that the node drains as if it were a worker: it passes each call on to a queue that some node serves, and
// settles the call with what comes back.
import { nowMs } from '../common/timers.js';
import { cancelCall } from '../node/cancel.js';
import type { Tenant } from '../node/node.js';
import type { QueueSpec } from '../protocol/specs.js';
import type { Holding } from '../store/handles.js';
import { hasRetries, Out, Outcome, SubmitFlag, type Id } from '../store/native.js';
import type { Listener } from '../store/waits.js';
import type { Cluster } from './cluster.js';
import type { Body, Message } from './messages.js';
import type { How } from './questions.js';

/** A claimed call. */
export interface Call {
  id: Id;
  name: number;
  flags: number;
  timeoutMs: number;
  /** Its arguments, unless they are an object of their own. */
  bytes: Uint8Array | undefined;
}

/** The way to one queue on one node. */
export interface Lane {
  key: string;
  node: string;
  route: number;
  /** The queue itself, if it is on this node. */
  local: Holding | undefined;
  /** Oldest first. */
  flights: Set<Flight>;
  /** How many calls may wait there beyond those that can run. */
  depth: number;
}

/** A call that is with some node. */
export interface Flight {
  call: Call;
  lane: Lane;
  owner: Forwarder;
  sentAtMs: number;
  isRecalled: boolean;
  cancellation: Error | undefined;
}

/** A lane grows deeper while its calls leave their node within this. */
const PROMPT_MS = 100;
export const MAX_DEPTH = 4096;

export abstract class Forwarder<Spec extends QueueSpec = QueueSpec> implements Tenant {
  readonly id: Id;
  readonly spec: Spec;
  flightCount = 0;
  protected readonly cluster: Cluster;
  protected readonly lanes = new Map<string, Lane>();
  #isDue = false;
  #isGone = false;
  /** Of calls that were moved to a queue of this node. */
  readonly #listener: Listener = {
    heard: (id) => {
      const flight = this.cluster.flights.get(id);
      if (flight?.owner === this) this.land(flight, nowMs() - flight.sentAtMs);
    },
  };

  constructor(cluster: Cluster, id: Id, spec: Spec) {
    this.cluster = cluster;
    this.id = id;
    this.spec = spec;
    cluster.forwarders.add(this);
  }

  /** Passes on, or fails, what it can of the calls that wait. */
  protected abstract pump(): void;
  /** What a call gets whose node has died. Undefined to try it again. */
  protected abstract lossOf(flight: Flight, mayRetry: boolean): Error | undefined;
  /** Nothing holds or uses it any more. */
  protected discarded(): void {}

  attend(): void {
    this.#isDue = false;
    if (this.#isGone) return;
    this.pump();
    // Each call that was taken has been counted, though some may have failed instead.
    this.cluster.native.setForwarded(this.id, this.flightCount);
    if (this.flightCount > 0 || !this.cluster.node.discard(this.id)) return;
    this.#isGone = true;
    this.cluster.forwarders.delete(this);
    for (const lane of this.lanes.values()) this.#close(lane);
    this.cluster.loans.forget(this.id);
    this.discarded();
  }

  /** Attends once, after all that is happening now. */
  wake(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => this.attend());
  }

  /** It may have been let go while calls were under way. */
  tick(): void {
    this.wake();
  }

  receive(flight: Flight, result: Body<'result'>): void {
    this.land(flight, result.stayMs);
    this.cluster.parcels.unpack(flight.call.id, flight.lane.node, result);
  }

  /** Its node has given it back unstarted. */
  takeBack(flight: Flight): void {
    const { native, store } = this.cluster;
    this.#end(flight);
    if (flight.cancellation) store.writer.fail([flight.call.id], flight.cancellation, Outcome.QuietError);
    else native.move(flight.call.id, this.id);
  }

  async cancel(flight: Flight, how: How, error: Error): Promise<void> {
    const { flights, node, rpc } = this.cluster;
    const { id } = flight.call;
    if (how !== 'queued') flight.cancellation = error;
    await rpc.ask(flight.lane.node, 'cancelGuest', id, how, error).catch(() => {});
    // It may have come back meanwhile.
    if (flights.get(id) !== flight) await cancelCall(node, id, how, error);
  }

  nodeDied(dead: string): void {
    const { native, store } = this.cluster;
    for (const lane of this.lanes.values()) {
      if (lane.node !== dead) continue;
      this.lanes.delete(lane.key);
      // Each retry goes to the front.
      for (const flight of [...lane.flights].reverse()) {
        const { id } = flight.call;
        const error = flight.cancellation ?? this.lossOf(flight, hasRetries(native.describe(id)!));
        this.#end(flight);
        if (error) store.writer.fail([id], error, flight.cancellation ? Outcome.QuietError : Outcome.Error);
        else native.retry(id, this.id);
      }
    }
    this.wake();
  }

  protected take(): Call | undefined {
    const { native, store } = this.cluster;
    const id = native.take(this.id, false);
    if (id === 0) return undefined;
    const { out } = store;
    const length = out[Out.ArgumentBytes];
    const bytes = length > 0 ? store.reader.saveInlineArguments(length) : undefined;
    return { id, name: out[Out.Name], flags: out[Out.SubmitFlags], timeoutMs: out[Out.TimeoutMs], bytes };
  }

  protected openLane(key: string, node: string, spec: QueueSpec): Lane {
    const { guests, jobs } = this.cluster;
    const text = JSON.stringify(spec);
    const job = 'job' in spec ? jobs.get(spec.job) : undefined;
    const route = ++this.cluster.routeCount;
    const local = node === this.cluster.node.id ? guests.open(text, job) : undefined;
    if (!local) this.cluster.send(node, { type: 'route', route, text, job });
    const lane = { key, node, route, local, flights: new Set<Flight>(), depth: 0 };
    this.lanes.set(key, lane);
    return lane;
  }

  protected forward(call: Call, lane: Lane): void {
    const { flights, native, store } = this.cluster;
    const flight = { call, lane, owner: this, sentAtMs: nowMs(), isRecalled: false, cancellation: undefined };
    flights.set(call.id, flight);
    lane.flights.add(flight);
    native.setForwarded(this.id, ++this.flightCount);
    if (!lane.local) return this.cluster.send(lane.node, this.#describe(call, lane));
    this.cluster.roster.noteWork();
    store.waits.listen(call.id, this.#listener);
    native.move(call.id, lane.local.id);
  }

  protected recall(flight: Flight): void {
    const { call, lane } = flight;
    flight.isRecalled = true;
    if (!lane.local) return this.cluster.send(lane.node, { type: 'recall', call: call.id });
    if (!this.cluster.native.withdraw(call.id)) return;
    this.cluster.store.waits.unlisten(call.id, this.#listener);
    this.takeBack(flight);
  }

  /** The call has run, after so long at its node. */
  protected land(flight: Flight, stayMs: number): void {
    const { lane } = flight;
    // In each round trip, the depth doubles or halves.
    lane.depth = stayMs < PROMPT_MS ? Math.min(MAX_DEPTH, lane.depth + 1) : Math.max(0, lane.depth - 0.5);
    this.#end(flight);
  }

  #end(flight: Flight): void {
    this.cluster.flights.delete(flight.call.id);
    flight.lane.flights.delete(flight);
    this.cluster.native.setForwarded(this.id, --this.flightCount);
    this.wake();
  }

  #close({ node, route, local }: Lane): void {
    if (local) local.release();
    else this.cluster.send(node, { type: 'unroute', route });
  }

  #describe({ id, name, flags, timeoutMs, bytes }: Call, { node, route }: Lane): Message {
    const { loans, native, parcels, roster } = this.cluster;
    const isControl = (flags & SubmitFlag.Control) !== 0;
    if (!isControl && roster.isNewTo(node, name))
      this.cluster.send(node, { type: 'callee', name, text: native.text(name) });
    const message: Message = { type: 'call', call: id, route, name, flags, timeoutMs, bytes };
    const mentions = native.mentions(id, true);
    if (!bytes) Object.assign(message, parcels.give(mentions.shift()!, node));
    if (mentions.length === 0) return message;
    message.mentions = mentions.map((mention) => loans.export(mention, node));
    // A stream's items must not be held up: its consumer takes the generator's end for the end of the items.
    if (!isControl)
      message.awaited = [...mentions.keys()].filter((at) => this.cluster.isSettledObject(mentions[at]));
    return message;
  }
}
