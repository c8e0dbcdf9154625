// The runners of one trial, and the resources that they hold.
import { kill, placementGroup, ready, runtimeContext, type PlacementGroup } from 'mobula';
import { within } from '../../common/timers.js';
import type { Layout } from '../resources.js';
import type { RunnerHandle, RunnerIdentity } from '../trainable/runner.js';
import type { Recipe } from '../trainable/trainable.js';

/** A rank that takes longer to answer is computing, and so does not wait in `allReduce`. */
const CATCH_UP_MS = 500;

export class Crew {
  readonly layout: Layout;
  /** By rank. */
  readonly runners: RunnerHandle[] = [];
  readonly ready: Promise<void>;
  identities: RunnerIdentity[] = [];
  /** A trial's own actors may outlive it in their bundles, and only the end of the group is sure to end them. */
  readonly isReusable: boolean;
  isUsed = false;
  idleSinceMs = 0;
  #group: PlacementGroup | undefined;
  #dismissal: Promise<unknown> | undefined;

  constructor(recipe: Recipe, layout: Layout) {
    this.layout = layout;
    this.isReusable = layout.bundles.length === layout.runnerCount;
    this.ready = this.#assemble(recipe, layout);
  }

  /** Whether this rank's runner sees the driver's disk. */
  isLocal(rank: number): boolean {
    return this.identities[rank].nodeId === runtimeContext().nodeId;
  }

  get isDismissed(): boolean {
    return this.#dismissal !== undefined;
  }

  /** Lets each rank read what its `allReduce` has failed with. If it were killed first, that would be printed as unread. */
  async catchUp(): Promise<void> {
    if (this.runners.length === 1) return;
    await within(CATCH_UP_MS, Promise.allSettled(this.runners.map((runner) => runner.identify.run())));
  }

  /** Never rejects: what cannot be ended has ended already. */
  dismiss(): Promise<unknown> {
    return (this.#dismissal ??= Promise.allSettled(
      this.runners.map(async (runner) => kill(runner).finally(() => runner[Symbol.dispose]())),
    )
      .then(() => this.#group?.remove())
      .catch(() => {}));
  }

  async #assemble({ runner }: Recipe, { bundles, runnerCount, isGroup }: Layout): Promise<void> {
    const group = (this.#group = isGroup ? placementGroup(bundles) : undefined);
    if (group) await group.ready();
    for (let bundle = 0; bundle < runnerCount && !this.#dismissal; bundle++) {
      const placement = group && { group, bundle, inherit: true };
      this.runners.push(runner.options({ ...bundles[bundle], placement }).remote());
    }
    await Promise.all(this.runners.map((each) => ready(each)));
    this.identities = await Promise.all(this.runners.map((each) => each.identify.run()));
  }
}
