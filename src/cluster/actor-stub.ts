// An actor as every node that holds it sees it: a queue whose calls go straight to the node that hosts the actor.
import type { Tenant } from '../node/node.js';
import { Waiters } from '../node/waiters.js';
import { actorLabel, diedOf } from '../node/refusals.js';
import type { ActorSpec } from '../protocol/specs.js';
import { Outcome, type Id } from '../store/native.js';
import type { ActorHome } from './actor-home.js';
import type { Cluster } from './cluster.js';
import { Forwarder, type Flight } from './forwarder.js';
import type { Stub } from './loans.js';
import type { ActorSeat } from './messages.js';
import { falseIfGone } from './rpc.js';
import { Site } from './site.js';

/** Neither is set while it looks for a node. */
export interface ActorState {
  seat?: ActorSeat;
  death?: Error;
  /** Its calls' failures are not to be reported. */
  isQuiet?: boolean;
}

export class ActorStub extends Forwarder<ActorSpec> implements Stub {
  readonly home: string;
  readonly site: Site;
  state: ActorState = {};
  /** Set on the node that made it. */
  keeper: ActorHome | undefined;
  isDeathSeen = false;
  readonly #changes = new Waiters();

  constructor(cluster: Cluster, id: Id, spec: ActorSpec, home: string, seat?: ActorSeat) {
    super(cluster, id, spec);
    this.home = home;
    this.site = new Site(cluster, spec);
    this.state = { seat };
    cluster.actors.set(spec.key, this);
    this.#checkOrphaned();
  }

  get seat(): ActorSeat | undefined {
    return this.state.seat;
  }

  reportUnseenDeath(): void {
    this.keeper?.reportUnseenDeath();
  }

  get label(): string {
    return actorLabel(this.spec);
  }

  get passesOn(): Tenant['passesOn'] {
    return { spec: this.spec, obstacle: `its actor, which waits for ${this.site.obstacle}` };
  }

  change(state: ActorState): void {
    const { loans, native } = this.cluster;
    if (this.state.death) return;
    this.state = state;
    if (state.death) native.markDead(this.id);
    if (this.keeper) for (const node of loans.borrowersOf(this.id)) this.followedBy(node);
    this.#changes.resolve();
    this.wake();
  }

  followedBy(node: string): void {
    this.cluster.rpc.tell(node, 'actorChanged', this.spec.key, this.state);
  }

  async ready(): Promise<void> {
    for (this.isDeathSeen = true; !this.state.death;) {
      const { seat } = this;
      const changed = this.#changes.next();
      const asked = seat && this.cluster.rpc.ask(seat.node, 'awaitActor', seat).then(() => true);
      if (await asked?.catch(falseIfGone)) return;
      await changed;
    }
    throw this.state.death;
  }

  async kill(): Promise<void> {
    const { rpc } = this.cluster;
    if (this.keeper) return this.keeper.kill();
    await rpc.ask(this.home, 'killAtHome', this.spec.key).catch(async () => {
      if (this.seat) await rpc.ask(this.seat.node, 'killActor', this.seat).catch(() => {});
    });
  }

  diedWith(host: string): Error {
    return diedOf(this.spec, new Error(`Its node ${host} has left the cluster.`));
  }

  override nodeDied(dead: string): void {
    super.nodeDied(dead);
    if (this.seat?.node === dead && !this.state.death) {
      this.change({});
      this.keeper?.hostDied(dead);
    }
    this.#checkOrphaned();
  }

  protected pump(): void {
    const { node, roster } = this.cluster;
    const { seat, death, isQuiet } = this.state;
    if (death) {
      if (node.refuseAll(this.id, death, isQuiet ? Outcome.QuietError : Outcome.Error) > 0)
        this.isDeathSeen = true;
      return;
    }
    // On a node that is leaving, it only finishes what it has.
    if (!seat || !roster.view.has(seat.node)) return;
    for (let call; (call = this.take());) {
      const lane =
        this.lanes.get(seat.hosted) ??
        this.openLane(seat.hosted, seat.node, this.site.specFor<ActorSpec>(seat, seat.hosted));
      this.forward(call, lane);
    }
  }

  protected lossOf({ lane }: Flight, mayRetry: boolean): Error | undefined {
    this.isDeathSeen = true;
    return mayRetry ? undefined : this.diedWith(lane.node);
  }

  protected override discarded(): void {
    this.cluster.actors.delete(this.spec.key);
    this.keeper?.discarded();
  }

  /** Without its home, only a detached actor lives on, and only where it is. */
  #checkOrphaned(): void {
    const hasHost = this.seat !== undefined && !this.cluster.isDead(this.seat.node);
    if (!this.cluster.isDead(this.home) || (this.spec.detached && hasHost)) return;
    this.change({
      death: diedOf(this.spec, new Error(`Node ${this.home}, which made it, has left the cluster.`)),
    });
  }
}
