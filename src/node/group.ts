// One placement group.
import { InsufficientResourcesError, TaskCancelledError } from '../common/errors.js';
import type { GroupSpec } from '../protocol/specs.js';
import type { Subject } from '../scheduler/types.js';
import type { Id } from '../store/native.js';
import type { Node, Tenant } from './node.js';
import { Waiters } from './waiters.js';
import { TaskQueue } from './task-queue.js';
import type { Work } from './work.js';

export class Group implements Tenant {
  readonly id: Id;
  readonly spec: GroupSpec;
  readonly subject: Subject;
  readonly members = new Set<Work>();
  readonly #node: Node;
  readonly #readiness = new Waiters();
  #isReady = false;
  #failure: Error | undefined;

  constructor(node: Node, id: Id, spec: GroupSpec) {
    this.#node = node;
    this.id = id;
    this.spec = spec;
    this.subject = { group: id };
    node.groupsByKey.set(spec.key, this);
    if (spec.strategy === 'strict-spread' && spec.bundles.length > 1) {
      this.refused(
        `Insufficient cluster resources: 'strict-spread' needs ${spec.bundles.length} nodes, and there is 1. Use 'spread'.`,
      );
    } else node.planner.apply({ type: 'groupAdded', group: id, bundles: spec.bundles });
  }

  /** Why its members cannot run, if that is not that it was removed. */
  get refusal(): Error | undefined {
    return this.#failure instanceof InsufficientResourcesError ? this.#failure : undefined;
  }

  ready(): Promise<void> {
    if (this.#failure) return Promise.reject(this.#failure);
    return this.#isReady ? Promise.resolve() : this.#readiness.next();
  }

  reserved(): void {
    this.#isReady = true;
    this.#readiness.resolve();
  }

  refused(message: string): void {
    this.#readiness.reject((this.#failure = new InsufficientResourcesError(message)));
  }

  /** Resolves when its resources are free. */
  async remove(): Promise<void> {
    if (this.#failure) return;
    const { planner, workers } = this.#node;
    this.#readiness.reject((this.#failure = new TaskCancelledError('The placement group was removed.')));
    const own =
      this.members.size > 0 ? [...workers.all.values()].filter(({ work }) => work?.group === this) : [];
    // An idle task worker need not die with the group.
    for (const worker of own) if (worker.work instanceof TaskQueue) planner.recall(worker, 'next');
    planner.apply({ type: 'groupRemoved', group: this.id });
    await Promise.all(own.filter(({ work }) => work).map(({ exited }) => exited));
  }

  attend(): void {
    if ([...this.members].some(({ isInUse }) => isInUse) || !this.#node.discard(this.id)) return;
    this.#node.groupsByKey.delete(this.spec.key);
    void this.remove();
  }

  tick(): void {
    this.attend();
  }
}
