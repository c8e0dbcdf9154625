// A placement group as every node that holds it sees it. The node that made it lays the bundles out, has each node
// reserve its part, and finds new nodes for the bundles of one that dies.
import { TaskCancelledError } from '../common/errors.js';
import type { Tenant } from '../node/node.js';
import { Waiters } from '../node/waiters.js';
import { uniqueKey, type GroupSpec } from '../protocol/specs.js';
import { placeGroup } from '../scheduler/cluster-groups.js';
import { formatAmounts, toAmounts, type Amounts } from '../scheduler/resources.js';
import type { Id } from '../store/native.js';
import type { Cluster } from './cluster.js';
import { InfeasibleTimer } from './infeasible.js';
import type { Stub } from './loans.js';
import type { GroupSeat } from './messages.js';
import { falseIfGone } from './rpc.js';
import { seek } from './seek.js';

export interface GroupState {
  /** By bundle, once all are reserved. */
  seats?: GroupSeat[];
  failure?: Error;
}

export class GroupStub implements Tenant, Stub {
  readonly id: Id;
  readonly spec: GroupSpec;
  readonly home: string;
  readonly bundles: Amounts[];
  state: GroupState = {};
  /** At home: it looks for nodes. */
  isPlacing = false;
  readonly #cluster: Cluster;
  readonly #changes = new Waiters();
  /** At home: the node of each part that is reserved or applied for. */
  readonly #parts = new Map<string, string>();

  constructor(cluster: Cluster, id: Id, spec: GroupSpec, home: string) {
    this.#cluster = cluster;
    this.id = id;
    this.spec = spec;
    this.home = home;
    this.bundles = spec.bundles.map(toAmounts);
    cluster.groups.set(spec.key, this);
    this.review();
  }

  get #isHome(): boolean {
    return this.home === this.#cluster.node.id;
  }

  attend(): void {
    const { groups, loans, node, rpc } = this.#cluster;
    // A call that names it may be waiting to take its hold.
    for (const dispatcher of this.#cluster.dispatchers) dispatcher.attend();
    if (!node.discard(this.id)) return;
    groups.delete(this.spec.key);
    loans.forget(this.id);
    this.state = { failure: groupRemovedError() };
    for (const [part, host] of this.#parts) rpc.tell(host, 'unhost', part);
  }

  change(state: GroupState): void {
    if (this.state.failure) return;
    this.state = state;
    if (this.#isHome) for (const node of this.#cluster.loans.borrowersOf(this.id)) this.followedBy(node);
    this.#changes.resolve();
    this.#cluster.roster.changed();
  }

  followedBy(node: string): void {
    this.#cluster.rpc.tell(node, 'groupChanged', this.spec.key, this.state);
  }

  async ready(): Promise<void> {
    while (!this.state.failure && !this.#isWhole()) await this.#changes.next();
    if (this.state.failure) throw this.state.failure;
  }

  async remove(failure: Error = groupRemovedError()): Promise<void> {
    if (!this.#isHome) return this.#cluster.rpc.ask(this.home, 'removeAtHome', this.spec.key).catch(() => {});
    this.change({ failure });
    await this.#removeParts([...this.#parts.keys()]);
  }

  /** At first, and after each death of a node. */
  review(): void {
    if (this.#isHome) void this.#place();
    else if (this.#cluster.isDead(this.home)) this.change({ failure: groupRemovedError() });
  }

  #isWhole(): boolean {
    return this.state.seats?.every(({ node }) => !this.#cluster.isDead(node)) ?? false;
  }

  async #place(): Promise<void> {
    if (this.isPlacing) return;
    this.isPlacing = true;
    try {
      while (!this.state.failure && !this.#isWhole()) {
        const seats = await this.#seek();
        if (seats) this.change({ seats });
      }
    } catch (error) {
      await this.remove(error as Error);
    }
    this.isPlacing = false;
  }

  #seek(): Promise<GroupSeat[] | undefined> {
    const { view } = this.#cluster.roster;
    const { strategy, job } = this.spec;
    const kept = (this.state.seats ?? []).map((seat) => (this.#cluster.isDead(seat.node) ? undefined : seat));
    const keptNodes = kept.map((seat) => seat?.node);
    const fresh = (seats: GroupSeat[]): GroupSeat[] => [
      ...new Set(seats.filter((_, bundle) => !kept[bundle])),
    ];
    const infeasible = new InfeasibleTimer(this.#cluster, job);
    return seek<GroupSeat[]>(this.#cluster, {
      isOver: () => this.state.failure !== undefined,
      refusal: () =>
        infeasible.check(
          placeGroup(view, this.bundles, strategy, 'total', keptNodes) ? undefined : this.#problem(),
        ),
      choose: (measure) => {
        const nodes = placeGroup(view, this.bundles, strategy, measure, keptNodes);
        const seats = new Map(nodes?.map((node) => [node, { node, part: uniqueKey() }]));
        return nodes?.map((node, bundle) => kept[bundle] ?? seats.get(node)!);
      },
      nodesOf: (seats) => fresh(seats).map(({ node }) => node),
      apply: (seats) =>
        new Promise((resolve, reject) => {
          const parts = fresh(seats).map(
            async (seat) => (await this.#reserve(seat, seats)) || resolve(false),
          );
          Promise.all(parts).then(
            () => resolve(fresh(seats).every(({ part }) => this.#parts.has(part))),
            reject,
          );
        }),
      withdraw: (seats) => this.#removeParts(fresh(seats).map(({ part }) => part)).then(() => true),
    });
  }

  #problem(): string {
    const { view } = this.#cluster.roster;
    const tooLarge = this.bundles.map((bundle) => view.infeasible(bundle)).find(Boolean);
    const shown = this.bundles.slice(0, 5).map((bundle) => `[${formatAmounts(bundle)}]`);
    return (
      tooLarge ??
      `Insufficient cluster resources: the nodes cannot hold these ${this.bundles.length} bundles as '${this.spec.strategy}' ` +
        `asks: ${shown.join(', ')}${this.bundles.length > 5 ? ', …' : ''}. Ask for less, or start more nodes with \`mobula node\`.`
    );
  }

  /** The part has an empty bundle in the place of each that lies elsewhere, so that all keep their numbers. */
  #reserve({ node, part }: GroupSeat, seats: GroupSeat[]): Promise<boolean> {
    const { roster, rpc } = this.#cluster;
    const { key, bundles } = this.spec;
    const own = bundles.map((bundle, index) => (seats[index].part === part ? bundle : {}));
    const spec: GroupSpec = {
      ...this.spec,
      key: part,
      bundles: own,
      strategy: 'pack',
      hosted: { group: key, bundles, seats },
    };
    for (const bundle of own) roster.view.debit(node, toAmounts(bundle));
    this.#parts.set(part, node);
    return rpc.ask(node, 'hostPart', JSON.stringify(spec)).catch(falseIfGone);
  }

  async #removeParts(parts: string[]): Promise<void> {
    const remove = async (part: string): Promise<void> => {
      const node = this.#parts.get(part);
      if (this.#parts.delete(part)) await this.#cluster.rpc.ask(node!, 'removePart', part).catch(() => {});
    };
    await Promise.all(parts.map(remove));
  }
}

export const groupRemovedError = (): Error => new TaskCancelledError('The placement group was removed.');
