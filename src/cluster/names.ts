// The names of actors. The registry orders the claims to a name; whether a claim still stands, its actor's nodes know.
import { createHash } from 'node:crypto';
import { Handle, HandleKind, HOLDING } from '../store/handles.js';
import type { Cluster } from './cluster.js';

const keyOf = (name: string): string => `actor.${createHash('sha256').update(name).digest('hex')}`;

export class Names {
  readonly #cluster: Cluster;
  /** The key of the actor for which this node has taken each name. */
  readonly #taken = new Map<string, string>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** False if a living actor has it. */
  async claim(name: string, actor: string): Promise<boolean> {
    const { registry } = this.#cluster.mesh;
    // Of this node's own actors, the first made goes first.
    const rivals = [...this.#cluster.actors.values()].filter(
      ({ spec }) => spec.name === name && spec.key !== actor,
    );
    await Promise.all(rivals.map(({ keeper }) => keeper?.named));
    for (;;) {
      const { value, revision } = await registry.read(keyOf(name));
      // With no claim on record, a detached actor may still have it: it outlives the node that renewed its claim.
      const holder = await this.#askAll(name, value);
      if (holder instanceof Handle) holder[HOLDING].release();
      if (holder) return false;
      if (await registry.claim(keyOf(name), actor, revision)) break;
    }
    this.#taken.set(name, actor);
    return true;
  }

  async release(name: string, actor: string): Promise<void> {
    if (this.#taken.get(name) !== actor) return;
    this.#taken.delete(name);
    await this.#cluster.mesh.registry.release(keyOf(name)).catch(() => {});
  }

  async find(name: string): Promise<Handle | undefined> {
    await Promise.all(
      [...this.#cluster.actors.values()].map(({ spec, keeper }) => spec.name === name && keeper?.named),
    );
    return ((await this.#askAll(name, undefined)) || undefined) as Handle | undefined;
  }

  answer(name: string, key: string | undefined): Handle | boolean {
    const { actors, hosting, native, store } = this.#cluster;
    const living = [...actors.values()].filter(
      (stub) =>
        stub.spec.name === name &&
        !stub.state.death &&
        native.describe(stub.id)!.isReferenced &&
        (stub.keeper || hosting.keepsAlive(stub.spec.key)),
    );
    if (key !== undefined) return living.some(({ spec }) => spec.key === key);
    const stub = living.find(({ keeper, spec }) => !keeper || this.#taken.get(name) === spec.key);
    return stub !== undefined && new Handle(store.hold(stub.id, HandleKind.Actor));
  }

  /** The first answer that is not no. */
  #askAll(name: string, key: string | undefined): Promise<Handle | boolean> {
    const { roster, rpc } = this.#cluster;
    return new Promise((resolve) => {
      let isFound = false;
      const answers = roster.living().map(async (node) => {
        const answer = await rpc.ask(node, 'findActor', name, key).catch(() => false);
        if (isFound && answer instanceof Handle) answer[HOLDING].release();
        if (isFound || !answer) return;
        isFound = true;
        resolve(answer);
      });
      void Promise.all(answers).then(() => resolve(false));
    });
  }
}
