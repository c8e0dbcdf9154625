// What the node that made an actor does for it: takes its name, finds it a node, and another when that one dies.
import { killedError, nameTakenError } from '../node/refusals.js';
import { uniqueKey, type ActorSpec } from '../protocol/specs.js';
import type { Measure } from '../scheduler/cluster-view.js';
import { toAmounts } from '../scheduler/resources.js';
import { Handle, HandleKind, HOLDING, type Holding } from '../store/handles.js';
import type { Id } from '../store/native.js';
import type { ObjectRef } from '../store/ref.js';
import type { ActorStub } from './actor-stub.js';
import type { Cluster } from './cluster.js';
import type { ActorSeat } from './messages.js';
import { falseIfGone } from './rpc.js';
import { seek } from './seek.js';
import type { Target } from './site.js';

export class ActorHome {
  restarts = 0;
  /** Resolves once it has its name, or has died for want of it. */
  readonly named: Promise<void>;
  readonly #cluster: Cluster;
  readonly #stub: ActorStub;
  readonly #args: ObjectRef;
  /** Which of the handles in the arguments must be ready first. */
  #awaited: number[] = [];
  /** A detached actor holds itself. */
  readonly #self: Holding | undefined;
  /** Where it runs, or has applied. */
  #seat: ActorSeat | undefined;
  #turn = 0;
  #isDiscarded = false;

  constructor(cluster: Cluster, stub: ActorStub, args: ObjectRef, dependencies: Id[]) {
    this.#cluster = cluster;
    this.#stub = stub;
    this.#args = args;
    this.#self = stub.spec.detached ? cluster.store.hold(stub.id, HandleKind.Actor) : undefined;
    stub.site.setInUse(true);
    this.named = this.#takeName();
    void this.#start(dependencies);
  }

  get hasHost(): boolean {
    return this.#seat !== undefined && !this.#cluster.isDead(this.#seat.node);
  }

  get #isOver(): boolean {
    return this.#isDiscarded || this.#stub.state.death !== undefined;
  }

  async kill(): Promise<void> {
    const seat = this.#seat;
    const killed = seat && this.#cluster.rpc.ask(seat.node, 'killActor', seat);
    this.#die(killedError(this.#stub.spec), true);
    await killed?.catch(() => {});
  }

  /** The host has restarted it, or says why it has died. */
  hear(from: string, restarts: number, death: Error | undefined): void {
    if (from !== this.#seat?.node) return;
    this.restarts = restarts;
    // Once it has started, the host reports a death that nobody has seen.
    this.#stub.isDeathSeen ||= death !== undefined && this.#stub.seat !== undefined;
    if (death) this.#die(death, false);
  }

  hostDied(node: string): void {
    if (this.restarts >= this.#stub.spec.maxRestarts) {
      return this.#die(this.#stub.diedWith(node), false);
    }
    this.restarts++;
    void this.#place();
  }

  reportUnseenDeath(): void {
    const { state, isDeathSeen, label, spec } = this.#stub;
    if (state.death && !state.isQuiet && !isDeathSeen)
      this.#cluster.node.unseen.print(`the ${label} at ${spec.site}`, state.death);
    this.#stub.isDeathSeen = true;
  }

  discarded(): void {
    this.#isDiscarded = true;
    this.reportUnseenDeath();
    this.#letGo();
    if (this.#seat) this.#cluster.rpc.tell(this.#seat.node, 'unhost', this.#seat.hosted);
  }

  async #takeName(): Promise<void> {
    const { name, key } = this.#stub.spec;
    if (name === undefined || (await this.#cluster.names.claim(name, key))) return;
    this.#die(nameTakenError(this.#stub.spec), false);
  }

  /** It takes no resources until its arguments are ready. */
  async #start(dependencies: Id[]): Promise<void> {
    const box = this.#args[HOLDING].borrow();
    await this.#cluster.settled(box.id);
    const mentions = this.#cluster.native.mentions(box.id, false);
    this.#awaited = dependencies.map((id) => mentions.indexOf(id)).filter((position) => position >= 0);
    for (const position of this.#awaited) await this.#cluster.settled(mentions[position]);
    box.giveBack();
    await this.named;
    await this.#place();
  }

  async #place(): Promise<void> {
    const { rpc } = this.#cluster;
    const { site, spec } = this.#stub;
    try {
      const seat = await seek<ActorSeat>(this.#cluster, {
        isOver: () => this.#isOver,
        refusal: () => site.refusal(true),
        choose: (measure) => {
          const target = this.#choose(measure);
          return target && { node: target.node, part: target.part, hosted: uniqueKey() };
        },
        nodesOf: ({ node }) => [node],
        apply: (seat) => this.#apply(seat),
        withdraw: (seat) => rpc.ask(seat.node, 'withdrawActor', seat).catch(() => true),
      });
      if (!seat || this.#isOver) return;
      this.#stub.change({ seat });
      if (this.restarts >= spec.maxRestarts) this.#args.release();
      if (this.#cluster.isDead(seat.node)) this.#stub.nodeDied(seat.node);
    } catch (error) {
      this.#die(error as Error, false);
    }
  }

  #choose(measure: Measure): Target | undefined {
    const { site, spec } = this.#stub;
    const seats = site.seats();
    // Only a part's own node knows what is free in it, so they are tried in turn.
    if (seats) return seats[(this.#cluster.actors.size + this.#turn) % seats.length];
    const request = toAmounts(spec.resources);
    const spread = spec.placement === 'spread' || request.size === 0;
    const node = this.#cluster.roster.view.choose(request, { measure, spread });
    return node === undefined ? undefined : { node };
  }

  async #apply(seat: ActorSeat): Promise<boolean> {
    const { jobs, roster, rpc, store } = this.#cluster;
    const { id, site, spec } = this.#stub;
    this.#seat = seat;
    this.#turn++;
    if (!seat.part) roster.view.debit(seat.node, toAmounts(spec.resources));
    const text = JSON.stringify(site.specFor<ActorSpec>(seat, seat.hosted));
    // The host of a detached actor holds it, so that it can still be found when this node has gone.
    const handle = spec.detached ? new Handle(store.hold(id, HandleKind.Actor)) : undefined;
    const asked = rpc.ask(
      seat.node,
      'hostActor',
      text,
      jobs.get(spec.job)!,
      handle,
      this.#args,
      this.#awaited,
      this.restarts,
    );
    handle?.[HOLDING].release();
    return asked.catch(falseIfGone);
  }

  #die(death: Error, isQuiet: boolean): void {
    if (this.#isOver) return;
    this.#stub.change({ death, isQuiet });
    this.#letGo();
  }

  #letGo(): void {
    const { name, key } = this.#stub.spec;
    this.#args.release();
    this.#self?.release();
    this.#stub.site.setInUse(false);
    if (name !== undefined) void this.named.then(() => this.#cluster.names.release(name, key));
  }
}
