// References across nodes. A handle that leaves a node is a loan: the node holds the entry for the borrower, who has an
// entry of its own in its place and gives the loan back when nothing holds that. A borrower who got a handle from a
// third node takes a loan at the entry's home before it gives that node's back, so the entry is held all the while.
import { ObjectLostError } from '../common/errors.js';
import { KB } from '../common/sizes.js';
import { HandleKind, type Holding } from '../store/handles.js';
import { HoldKind, Outcome, Phase, Role, type Id } from '../store/native.js';
import type { Cluster } from './cluster.js';
import { parseSpec, type ActorSeat, type Address, type Body, type Wire } from './messages.js';

/** What stands in for a handle to a queue: an actor, a placement group or a stream. */
export interface Stub {
  readonly id: Id;
  /** The node that decides about it. */
  home: string;
  seat?: ActorSeat;
  /** At home: another node has come to hold it. */
  followedBy?(node: string): void;
}

interface Debt {
  to: Address;
  /** The entry is this node's own, a call or its arguments, and only its bytes are the lender's. */
  isOwn: boolean;
}

/** An object up to this size comes along with the news that it has settled. */
const INLINE_BYTES = KB;
/** And up to this size, with its handle. */
const TINY_BYTES = 128;

export class Loans {
  readonly stubs = new Map<Id, Stub>();
  readonly #cluster: Cluster;
  /** By borrower. */
  readonly #lent = new Map<string, Map<Id, { hold: number; count: number }>>();
  readonly #debts = new Map<Id, Debt>();
  readonly #byAddress = new Map<string, Id>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** False if the entry is gone. */
  lend(id: Id, to: string): boolean {
    if (this.#cluster.isDead(to)) return true;
    const loans = this.#lent.get(to) ?? this.#lent.set(to, new Map()).get(to)!;
    const loan = loans.get(id) ?? { hold: this.#cluster.native.hold(id, HoldKind.Handle), count: 0 };
    if (loan.hold === 0) return false;
    if (loan.count++ === 0) loans.set(id, loan);
    return true;
  }

  released(by: string, id: Id): void {
    const loans = this.#lent.get(by);
    const loan = loans?.get(id);
    if (!loan || --loan.count > 0) return;
    loans!.delete(id);
    this.#cluster.native.release(loan.hold);
  }

  borrowersOf(id: Id): string[] {
    return [...this.#lent].filter(([, loans]) => loans.has(id)).map(([node]) => node);
  }

  /** Undefined for an entry of this node's own. */
  homeOf(id: Id): Address | undefined {
    const debt = this.#debts.get(id);
    return debt?.isOwn ? undefined : debt?.to;
  }

  /** Lends an entry that the caller holds. */
  export(id: Id, to: string): Wire {
    const { copies, native, node, parcels } = this.#cluster;
    this.lend(id, to);
    const source = copies.sourceOf(id);
    // Where the bytes are, no second entry is needed.
    const home = source?.[0] === to ? source : (this.homeOf(id) ?? [node.id, id]);
    const { role, phase, sizeBytes } = native.describe(id)!;
    if (role !== Role.Queue) {
      const isTiny = home[0] === node.id && phase === Phase.Value && sizeBytes <= TINY_BYTES;
      const bytes =
        isTiny && native.mentions(id, false).length === 0 ? parcels.read(id, TINY_BYTES).bytes : undefined;
      return { home, via: id, value: bytes?.toString('base64') };
    }
    const stub = this.stubs.get(id);
    return {
      home: stub && this.#cluster.isDead(stub.home) ? [stub.home, 0] : home,
      via: id,
      text: native.text(id),
      seat: stub?.seat,
    };
  }

  /** The entry that stands for a handle here. The caller releases it. */
  import(wire: Wire, from: string): Holding {
    const { node, rpc, store } = this.#cluster;
    const [home, homeId] = wire.home;
    const known = home === node.id ? homeId : this.#byAddress.get(wire.home.join());
    const release = (): void => this.#cluster.send(from, { type: 'release', id: wire.via });
    if (known !== undefined && store.native.phase(known) !== Phase.Gone) {
      release();
      return store.hold(known, HandleKind.Ref);
    }
    const holding = wire.text === undefined ? this.#standIn(home) : this.#stub(wire, wire.text);
    if (wire.value !== undefined && wire.text === undefined && home === from) {
      // The loan that it came with is the one at its home.
      const bytes = Buffer.from(wire.value, 'base64');
      const parcel = { sizeBytes: bytes.length, streamBytes: bytes.length, outcome: Outcome.Value };
      this.owe(holding.id, wire.home, false);
      this.#cluster.parcels.unpack(holding.id, from, { parcel, bytes }, wire.home);
      return holding;
    }
    const isFollowed = home !== node.id && !this.#cluster.isDead(home);
    if (isFollowed) {
      this.owe(holding.id, wire.home, false);
      this.#cluster.send(home, { type: 'follow', id: homeId });
    }
    if (isFollowed && home !== from) void rpc.ask(home, 'ping').then(release, release);
    else release();
    return holding;
  }

  owe(id: Id, to: Address, isOwn: boolean): void {
    this.#debts.set(id, { to, isOwn });
    this.#byAddress.set(to.join(), id);
  }

  /** The entry has been freed here. */
  forget(id: Id): void {
    this.stubs.delete(id);
    const debt = this.#debts.get(id);
    if (!debt) return;
    this.#debts.delete(id);
    this.#byAddress.delete(debt.to.join());
    this.#cluster.send(debt.to[0], { type: 'release', id: debt.to[1] });
  }

  followed(by: string, id: Id): void {
    const { native, parcels, store } = this.#cluster;
    if (!this.lend(id, by)) return this.#cluster.send(by, { type: 'missing', id });
    if (native.describe(id)!.role === Role.Queue) return this.stubs.get(id)?.followedBy?.(by);
    const heard = (): void => {
      if (!this.#lent.get(by)?.has(id)) return;
      const packed = parcels.pack(id, by, INLINE_BYTES);
      // A failure is reported where its call was made, or not at all.
      if (packed.parcel.outcome === Outcome.Error) packed.parcel.outcome = Outcome.QuietError;
      this.#cluster.send(by, { type: 'settled', id, ...packed });
    };
    if (store.waits.listen(id, { heard }) !== Phase.Pending) heard();
  }

  settled(home: string, { id: homeId, parcel, bytes }: Body<'settled'>): void {
    const id = this.#pendingFor([home, homeId]);
    if (id) this.#cluster.parcels.unpack(id, home, { parcel, bytes }, [home, homeId]);
  }

  missing(home: string, homeId: Id): void {
    const id = this.#pendingFor([home, homeId]);
    if (id) this.#lose(id, home);
  }

  nodeDied(dead: string): void {
    const { native } = this.#cluster;
    for (const { hold } of this.#lent.get(dead)?.values() ?? []) native.release(hold);
    this.#lent.delete(dead);
    for (const [id, { to, isOwn }] of this.#debts) {
      if (to[0] !== dead) continue;
      this.#debts.delete(id);
      this.#byAddress.delete(to.join());
      this.#cluster.copies.orphan(id, dead);
      if (!isOwn && native.phase(id) === Phase.Pending) this.#lose(id, dead);
    }
  }

  #pendingFor(address: Address): Id | undefined {
    const id = this.#byAddress.get(address.join());
    return id !== undefined && this.#cluster.native.phase(id) === Phase.Pending ? id : undefined;
  }

  #standIn(home: string): Holding {
    const { native, node, store } = this.#cluster;
    const id = native.create(Role.Object, 0);
    const holding = store.hold(id, HandleKind.Ref);
    native.keep(id);
    native.disown(id);
    if (home === node.id || this.#cluster.isDead(home)) this.#lose(id, home);
    return holding;
  }

  #stub({ home: [home], seat }: Wire, text: string): Holding {
    const { node, store } = this.#cluster;
    const spec = parseSpec(text);
    const holding = store.queue(text, HandleKind.Queue, true);
    if (!node.tenants.has(holding.id)) this.#cluster.adopt(holding.id, spec, home, seat);
    return holding;
  }

  #lose(id: Id, home: string): void {
    const error = new ObjectLostError(
      `This object belonged to node ${home}, which has left the cluster or lost it. Make it again.`,
    );
    this.#cluster.store.writer.fail([id], error, Outcome.QuietError);
  }
}
