// Deals one class of tasks out to the nodes. A call goes to a node that has room for it, by preference the one that has
// its arguments. While calls are short, some wait at each node as well; one that waits while another node is free is
// asked back.
import { WorkerCrashedError } from '../common/errors.js';
import { KB } from '../common/sizes.js';
import { nowMs } from '../common/timers.js';
import type { Tenant } from '../node/node.js';
import { calleeOf, type TaskSpec } from '../protocol/specs.js';
import { amountOf, toAmounts, type Amounts } from '../scheduler/resources.js';
import { MAX_RETRIES, Outcome, SubmitFlag, type Id } from '../store/native.js';
import { outcomeOf } from '../store/writer.js';
import type { Cluster } from './cluster.js';
import { Forwarder, MAX_DEPTH, type Call, type Flight, type Lane } from './forwarder.js';
import type { Body } from './messages.js';
import { Site, type Target } from './site.js';

/** A call that has been at a busy node for this long may be asked back. */
const RECALL_AFTER_MS = 50;
const LARGE_BYTES = 64 * KB;

export class Dispatcher extends Forwarder<TaskSpec> {
  readonly #request: Amounts;
  readonly #site: Site;
  readonly #slotsByNode = new Map<string, number>();

  constructor(cluster: Cluster, id: Id, spec: TaskSpec) {
    super(cluster, id, spec);
    this.#request = toAmounts(spec.resources);
    this.#site = new Site(cluster, spec);
    cluster.dispatchers.add(this);
  }

  get passesOn(): Tenant['passesOn'] {
    return { spec: this.spec, obstacle: this.#site.obstacle };
  }

  override receive(flight: Flight, result: Body<'result'>): void {
    const { at, contents, outcome } = result.parcel;
    if (at && !contents && outcome === Outcome.Value && (flight.call.flags & MAX_RETRIES) > 0) {
      this.cluster.lineage.record(flight.call, this.cluster.native.text(this.id));
    }
    super.receive(flight, result);
  }

  /** Asks back as many waiting calls as other nodes have room for. */
  rebalance(): void {
    if (this.flightCount === 0 || this.spec.placement !== undefined) return;
    const { native, roster } = this.cluster;
    if (native.backlog(this.id, false).waiting > 0) return;
    const idle = roster.view.nodes.filter((node) => roster.view.fits(node, this.#request, 'free'));
    const slotsOn = (node: string): number => slotsIn(roster.view.amounts(node, 'free'), this.#request);
    let wanted = idle.reduce((sum, node) => sum + slotsOn(node), 0);
    const beforeMs = nowMs() - RECALL_AFTER_MS;
    for (const { node, flights } of this.lanes.values()) {
      if (wanted === 0 || idle.includes(node)) continue;
      for (const flight of [...flights].reverse()) {
        if (wanted === 0 || flight.isRecalled || flight.sentAtMs > beforeMs) continue;
        wanted--;
        this.recall(flight);
      }
    }
  }

  nodeDrains(leaving: string): void {
    if (this.#site.isPinned) return;
    for (const flight of [...(this.lanes.get(leaving)?.flights ?? [])]) this.recall(flight);
  }

  override nodeDied(dead: string): void {
    super.nodeDied(dead);
    this.#slotsByNode.delete(dead);
  }

  protected pump(): void {
    const { native, node } = this.cluster;
    // The queue will signal its next call, unless some wait now.
    const { waiting, blocked } = native.backlog(this.id, true);
    this.#site.setInUse(waiting + blocked + this.flightCount > 0);
    const refusal = this.#site.refusal(waiting > 0);
    if (refusal) return void node.refuseAll(this.id, refusal, outcomeOf(refusal));
    if (waiting === 0) return;
    const seats = this.#site.seats();
    for (let target, call; (target = this.#choose(seats)) && (call = this.take());) {
      const favourites = seats ? [] : this.#holdersOfArguments(call);
      if (favourites.length > 0) target = this.#choose(seats, favourites)!;
      if (!target.part) this.cluster.roster.view.debit(target.node, this.#request);
      this.forward(call, this.#laneTo(target));
    }
  }

  protected override land(flight: Flight, stayMs: number): void {
    const { lane } = flight;
    super.land(flight, stayMs);
    if (lane.key === lane.node)
      this.cluster.roster.credit(lane.node, this.#request, lane.flights.size < this.#slotsOn(lane.node));
  }

  protected lossOf({ call, lane }: Flight, mayRetry: boolean): Error | undefined {
    if (mayRetry) return undefined;
    return new WorkerCrashedError(
      `Node ${lane.node} left the cluster while it had the call of ${calleeOf(this.cluster.store, call.name).name}, ` +
        'which has no retry left. Raise its "maxRetries".',
    );
  }

  protected override discarded(): void {
    this.cluster.dispatchers.delete(this);
    this.#site.setInUse(false);
  }

  #choose(seats: Target[] | undefined, favourites?: string[]): Target | undefined {
    if (seats) return seats.length > 1 ? this.#leastBusy(seats) : seats[0];
    const { view } = this.cluster.roster;
    const spread = this.spec.placement === 'spread';
    const accepts = (node: string): boolean => {
      const lane = this.lanes.get(node);
      return !lane || lane.flights.size < this.#slotsOn(node) + lane.depth;
    };
    const node =
      view.choose(this.#request, { spread, favourites }) ??
      view.choose(this.#request, { measure: 'total', spread, favourites, accepts });
    return node === undefined ? undefined : { node };
  }

  /** Among the parts of a placement group. */
  #leastBusy(seats: Target[]): Target | undefined {
    const room = ({ part, amounts }: Target): number => {
      const lane = this.lanes.get(part!);
      return slotsIn(amounts!, this.#request) + (lane ? lane.depth - lane.flights.size : 0);
    };
    const best = seats.reduce((a, b) => (room(b) > room(a) ? b : a));
    return room(best) > 0 ? best : undefined;
  }

  #slotsOn(node: string): number {
    let slots = this.#slotsByNode.get(node);
    if (slots === undefined) {
      slots = slotsIn(this.cluster.roster.view.amounts(node, 'total'), this.#request);
      this.#slotsByNode.set(node, slots);
    }
    return slots;
  }

  /** The nodes that have its large arguments, the one with the most bytes first. */
  #holdersOfArguments(call: Call): string[] {
    if ((call.flags & SubmitFlag.Consumer) === 0 || this.spec.placement === 'spread') return [];
    const { copies, native } = this.cluster;
    const bytes = new Map<string, number>();
    for (const id of native.mentions(call.id, true)) {
      const [node] = copies.addressOf(id);
      const { sizeBytes } = native.describe(id)!;
      if (sizeBytes >= LARGE_BYTES) bytes.set(node, (bytes.get(node) ?? 0) + sizeBytes);
    }
    return [...bytes].sort(([, a], [, b]) => b - a).map(([node]) => node);
  }

  #laneTo(target: Target): Lane {
    const key = target.part ?? target.node;
    return (
      this.lanes.get(key) ?? this.openLane(key, target.node, this.#site.specFor<TaskSpec>(target, 'tasks'))
    );
  }
}

/** How many such requests fit at once. */
function slotsIn(offered: Amounts, request: Amounts): number {
  const counts = [...request].map(([name, amount]) => Math.floor(amountOf(offered, name) / amount));
  return Math.max(0, Math.min(MAX_DEPTH, ...counts));
}
