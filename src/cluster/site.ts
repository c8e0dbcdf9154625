// Where a class of tasks or an actor is allowed to run, by its `placement`, and why it cannot run anywhere.
import { InsufficientResourcesError } from '../common/errors.js';
import { nowMs } from '../common/timers.js';
import { noSuchNodeError } from '../node/refusals.js';
import { groupPlacementOf, type GroupPlacement, type WorkSpec } from '../protocol/specs.js';
import {
  addAmounts,
  formatAmounts,
  formatInsufficient,
  lacking,
  toAmounts,
  type Amounts,
} from '../scheduler/resources.js';
import { HandleKind, type Holding } from '../store/handles.js';
import type { Cluster } from './cluster.js';
import { groupRemovedError, type GroupState } from './group-stub.js';
import { InfeasibleTimer } from './infeasible.js';

export interface Target {
  node: string;
  /** In a placement group: its part on that node, and the sum of that part's bundles which suit. */
  part?: string;
  amounts?: Amounts;
}

/** A node that was named may have joined so lately that this one has not heard of it. */
const UNKNOWN_NODE_MS = 1000;

export class Site {
  readonly #cluster: Cluster;
  readonly #spec: WorkSpec;
  readonly #request: Amounts;
  readonly #inGroup: GroupPlacement | undefined;
  readonly #nodeId: string | undefined;
  readonly #infeasible: InfeasibleTimer;
  readonly #madeAtMs = nowMs();
  #group: Holding | undefined;

  constructor(cluster: Cluster, spec: WorkSpec) {
    const { placement } = spec;
    this.#cluster = cluster;
    this.#spec = spec;
    this.#request = toAmounts(spec.resources);
    this.#inGroup = groupPlacementOf(spec);
    this.#nodeId = typeof placement === 'object' && 'nodeId' in placement ? placement.nodeId : undefined;
    this.#infeasible = new InfeasibleTimer(cluster, spec.job);
  }

  get isPinned(): boolean {
    return (this.#inGroup ?? this.#nodeId) !== undefined;
  }

  get obstacle(): string {
    if (this.seats()?.length === 0 && this.#inGroup) return 'its placement group to be ready';
    const isFeasible = this.isPinned || !this.#cluster.roster.view.infeasible(this.#request);
    return `a node ${isFeasible ? 'to have free' : 'to join that has'} ${formatAmounts(this.#request)}`;
  }

  /** A placement group lasts while anything runs or waits in it. */
  setInUse(isInUse: boolean): void {
    if (!this.#inGroup || isInUse === (this.#group !== undefined)) return;
    const stub = isInUse ? this.#cluster.groups.get(this.#inGroup.group) : undefined;
    this.#group?.release();
    this.#group = stub && this.#cluster.store.hold(stub.id, HandleKind.Group);
  }

  /** The only places that will do, of which there may be none yet. Undefined if any node will. */
  seats(): Target[] | undefined {
    const { roster } = this.#cluster;
    if (this.#nodeId !== undefined) return roster.view.has(this.#nodeId) ? [{ node: this.#nodeId }] : [];
    if (!this.#inGroup) return undefined;
    const { seats = [], bundles } = this.#groupState();
    const named = this.#inGroup.bundle === undefined ? [...seats.keys()] : [this.#inGroup.bundle];
    const fitting = named.filter(
      (bundle) => bundle < bundles.length && lacking(this.#request, bundles[bundle]).length === 0,
    );
    const parts = new Map<string, Target & { amounts: Map<string, number> }>();
    // If none fits, any part will say why.
    for (const bundle of fitting.length > 0 ? fitting : named.slice(0, 1)) {
      const seat = seats[bundle];
      if (!seat || !roster.view.has(seat.node)) continue;
      if (!parts.has(seat.part)) parts.set(seat.part, { ...seat, amounts: new Map() });
      addAmounts(parts.get(seat.part)!.amounts, bundles[bundle]);
    }
    return [...parts.values()];
  }

  /** Why it is to fail now. What no node can hold first waits for one that can. */
  refusal(isWaiting: boolean): Error | undefined {
    const { roster } = this.#cluster;
    if (this.#inGroup) return this.#groupState().failure;
    if (this.#nodeId === undefined)
      return this.#infeasible.check(isWaiting ? roster.view.infeasible(this.#request) : undefined);
    if (roster.view.has(this.#nodeId)) return isWaiting ? this.#tooLargeFor(this.#nodeId) : undefined;
    const mayCome = !this.#cluster.isDead(this.#nodeId) && nowMs() - this.#madeAtMs < UNKNOWN_NODE_MS;
    return mayCome ? undefined : noSuchNodeError(this.#nodeId);
  }

  /** The spec of the queue that the target serves. */
  specFor<Spec extends WorkSpec>({ part }: Target, hosted: string): Spec {
    return { ...this.#spec, placement: this.#inGroup && { ...this.#inGroup, part }, hosted } as Spec;
  }

  /** The node would refuse it too, but in words that are meant for its own driver. */
  #tooLargeFor(node: string): Error | undefined {
    const total = this.#cluster.roster.view.amounts(node, 'total');
    const names = lacking(this.#request, total);
    if (names.length === 0) return undefined;
    const remedy = 'Ask for less, or place it on another node.';
    return new InsufficientResourcesError(
      formatInsufficient(names, this.#request, total, `node ${node}`, remedy),
    );
  }

  /** A node that has no handle to the group knows it by the part that it hosts. */
  #groupState(): GroupState & { bundles: Amounts[] } {
    const { groups, hosting } = this.#cluster;
    const stub = groups.get(this.#inGroup!.group);
    if (stub) return { ...stub.state, bundles: stub.bundles };
    const whole = hosting.groupOf(this.#inGroup!.group);
    if (whole) return { seats: whole.seats, bundles: whole.bundles.map(toAmounts) };
    return { failure: groupRemovedError(), bundles: [] };
  }
}
