// Finds nodes for an actor or a placement group. Each node is the authority for its own resources, so a choice is only
// an application. If none has room, it waits in line at a busy node, and moves when another comes free.
import { nowMs, within } from '../common/timers.js';
import type { Measure } from '../scheduler/cluster-view.js';
import type { Cluster } from './cluster.js';

export interface Search<Layout> {
  /** The outcome no longer matters. */
  isOver(): boolean;
  /** Why it is to fail now. */
  refusal(): Error | undefined;
  choose(measure: Measure): Layout | undefined;
  nodesOf(layout: Layout): string[];
  /** Resolves to whether the nodes have reserved all of it. */
  apply(layout: Layout): Promise<boolean>;
  /** Resolves to false if it is too late for that. */
  withdraw(layout: Layout): Promise<boolean>;
}

/** An application is left alone for this long. */
const GRACE_MS = 100;
/** Two groups may each hold a node that the other waits for, so both let go after about this long. */
const PARTIAL_HOLD_MS = 2000;

/** Undefined if the search was given up. Rejects with its refusal. */
export async function seek<Layout>({ roster }: Cluster, search: Search<Layout>): Promise<Layout | undefined> {
  while (!search.isOver()) {
    const refusal = search.refusal();
    if (refusal) throw refusal;
    const layout = search.choose('free') ?? search.choose('total');
    if (layout === undefined) {
      await roster.nextChange();
      continue;
    }
    const nodes = search.nodesOf(layout);
    const giveUpAtMs = nodes.length > 1 ? nowMs() + PARTIAL_HOLD_MS * (0.5 + Math.random()) : Infinity;
    const shouldMove = (): boolean => {
      if (search.isOver() || nowMs() > giveUpAtMs || !nodes.every((node) => roster.view.has(node)))
        return true;
      const other = search.choose('free');
      return other !== undefined && search.nodesOf(other).some((node) => !nodes.includes(node));
    };
    let isReserved: boolean | undefined;
    const outcome = search.apply(layout).then((value) => (isReserved = value));
    await within(GRACE_MS, outcome);
    while (isReserved === undefined && !(shouldMove() && (await search.withdraw(layout)))) {
      await Promise.race([outcome, roster.nextChange()]);
    }
    if (await outcome) return layout;
    await search.withdraw(layout);
  }
  return undefined;
}
