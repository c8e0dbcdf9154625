// The actors, and the parts of placement groups, that this node hosts for their homes.
import { ActorDiedError, TaskCancelledError } from '../common/errors.js';
import type { Actor } from '../node/actor.js';
import type { Group } from '../node/group.js';
import { groupPlacementOf, type GroupSpec } from '../protocol/specs.js';
import { HandleKind, HOLDING, type Handle, type Holding } from '../store/handles.js';
import type { Cluster } from './cluster.js';
import { parseSpec, type ActorSeat } from './messages.js';
import type { Questions } from './questions.js';

interface Hosted<Tenant> {
  home: string;
  holding: Holding;
  tenant: Tenant;
}

interface HostedActor extends Hosted<Actor> {
  /** A detached actor's handle itself: its holding alone would be released when the handle is collected. */
  handle: Handle | undefined;
  /** It has had a worker here. */
  hasStarted: boolean;
  isWithdrawn: boolean;
}

export class Hosting {
  readonly #cluster: Cluster;
  /** By the `hosted` of their specs. */
  readonly #actors = new Map<string, HostedActor>();
  readonly #parts = new Map<string, Hosted<Group>>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async hostActor(
    home: string,
    ...[text, job, handle, args, awaited, restarts]: Parameters<Questions['hostActor']>
  ): Promise<boolean> {
    const { jobs, native, node, store } = this.#cluster;
    parseSpec(text);
    jobs.add(job);
    const holding = store.queue(text, HandleKind.Actor, true);
    const tenant = node.tenant(holding.id) as Actor;
    const hosted = {
      home,
      holding,
      tenant,
      handle,
      hasStarted: false,
      isWithdrawn: false,
    };
    this.#actors.set(tenant.spec.hosted!, hosted);
    tenant.restarts = restarts;
    const started = new Promise<boolean>(
      (resolve) => (tenant.onChange = () => this.#changed(hosted, resolve)),
    );

    await this.#cluster.settled(args[HOLDING].id);
    const mentions = native.mentions(args[HOLDING].id, false);
    if (tenant.death) args.release();
    else
      tenant.create(
        args,
        awaited.flatMap((position) => mentions[position] ?? []),
      );
    return started;
  }

  withdrawActor({ hosted: key }: ActorSeat): boolean {
    const hosted = this.#actors.get(key);
    if (!hosted) return true;
    const obstacle = this.#cluster.node.planner.scheduler.obstacle(hosted.tenant.subject);
    if (hosted.hasStarted || !obstacle || obstacle.isStarting) return false;
    hosted.isWithdrawn = true;
    void hosted.tenant.kill();
    this.unhost(key);
    return true;
  }

  async awaitActor({ hosted: key }: ActorSeat): Promise<void> {
    const actor = this.#actors.get(key)?.tenant;
    if (!actor)
      throw new ActorDiedError('The actor has ended.', { cause: new Error('Its node no longer has it.') });
    await actor.ready();
  }

  async killActor({ hosted: key }: ActorSeat): Promise<void> {
    await this.#actors.get(key)?.tenant.kill();
  }

  /** Whether this node hosts the detached actor with this key. */
  keepsAlive(key: string): boolean {
    return [...this.#actors.values()].some(
      ({ tenant: { spec, death } }) => spec.key === key && spec.detached && !death,
    );
  }

  async hostPart(home: string, text: string): Promise<boolean> {
    const { node, store } = this.#cluster;
    parseSpec(text);
    const holding = store.queue(text, HandleKind.Group, true);
    const tenant = node.tenant(holding.id) as Group;
    this.#parts.set(tenant.spec.key, { home, holding, tenant });
    return tenant.ready().then(
      () => true,
      (error) => (error instanceof TaskCancelledError ? false : Promise.reject(error)),
    );
  }

  async removePart(part: string): Promise<void> {
    const removed = this.#parts.get(part)?.tenant.remove();
    this.unhost(part);
    await removed;
  }

  /** The whole of a group of which a part lies here. */
  groupOf(key: string): GroupSpec['hosted'] {
    return [...this.#cluster.node.groupsByKey.values()].findLast(({ spec }) => spec.hosted?.group === key)
      ?.spec.hosted;
  }

  unhost(key: string): void {
    (this.#actors.get(key) ?? this.#parts.get(key))?.holding.release();
    this.#actors.delete(key);
    this.#parts.delete(key);
  }

  nodeDied(dead: string): void {
    for (const [part, { home }] of this.#parts) if (home === dead) void this.removePart(part);
    for (const [key, { home, tenant, hasStarted }] of this.#actors) {
      if (home !== dead || (tenant.spec.detached && !tenant.death && hasStarted)) continue;
      void tenant.kill();
      this.unhost(key);
    }
  }

  #changed(hosted: HostedActor, answer: (hasStarted: boolean) => void): void {
    const { actors, node, rpc } = this.#cluster;
    const { spec, state, restarts, death } = hosted.tenant;
    if (state === 'starting' && !hosted.hasStarted) {
      hosted.hasStarted = true;
      // Its home may be gone before it can say so.
      if (spec.detached && hosted.home !== node.id)
        actors.get(spec.key)?.change({ seat: this.#seatOf(spec) });
      return answer(true);
    }
    if (!hosted.isWithdrawn && (death || hosted.hasStarted))
      rpc.tell(hosted.home, 'hostedActorChanged', spec.key, restarts, death);
    if (!death) return;
    // Nobody can have asked here about an actor that never started, so its home reports that death.
    if (!hosted.hasStarted) hosted.tenant.ready().catch(() => {});
    answer(false);
    hosted.handle?.[HOLDING].release();
    if (this.#cluster.isDead(hosted.home)) this.unhost(spec.hosted!);
  }

  #seatOf(spec: Actor['spec']): ActorSeat {
    return { node: this.#cluster.node.id, hosted: spec.hosted!, part: groupPlacementOf(spec)?.part };
  }
}
