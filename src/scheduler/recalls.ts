// Getting resources back from task leases: for those who wait, for lenders who resume, and for large requests.

import type { Ledger } from './ledger.js';
import { type Claimant, compareRank, type Draft, type Lease, type Site, working } from './model.js';
import { amountOf } from './resources.js';

/** A lease is safe from its equals for this long. */
const SLICE_MS = 30;
/** How long lent CPUs lie unused before the lenders' own demand gets them; and how long an overdraft is borne. */
export const PATIENCE_MS = 50;
/** How long smaller requests may overtake one that does not fit. */
const OVERTAKING_MS = 100;
const FIRST_FENCE_MS = 1000;

/** Resources set aside in the current plan for a claimant that does not fit yet. */
export interface Fence {
  readonly claimant: Claimant;
  readonly site: Site;
  readonly missing: readonly string[];
  readonly up: boolean;
  /** Deeper calls pass, since the calls that the claimant waits for may be waiting for them. */
  readonly holderDepth: number;
}

export function holdsAny({ demand, lending }: Lease, names: readonly string[]): boolean {
  return names.some((name) => demand.request.amounts.has(name) && !(lending && name === 'cpus'));
}

/** Whether admitting the claimant would eat into what is set aside. */
export function isFencedOut(claimant: Claimant, site: Site, fences: readonly Fence[]): boolean {
  return fences.some((fence) => {
    if (!fence.up || fence.site !== site || claimant.depth > fence.holderDepth) return false;
    for (const [name, amount] of claimant.request.amounts) {
      const kept = amountOf(fence.claimant.request.amounts, name);
      if (kept > 0 && (fence.missing.includes(name) || amount > site.usable(name) - kept)) return true;
    }
    return false;
  });
}

/** Asks back the leases in a claimant's way: all once idle, and after their call those whose turn is over. */
export function recallFor(
  draft: Draft,
  claimant: Claimant,
  holders: readonly Lease[],
  mayTakeTurn: boolean,
): void {
  for (const lease of holders) {
    const { demand } = lease;
    if (demand === claimant) continue;
    const takesTurn =
      mayTakeTurn &&
      compareRank(claimant, demand) <= 0 &&
      working(demand) > working(claimant) &&
      draft.reached(lease.grantedAtMs + SLICE_MS);
    // A parent's children come and go quickly: taking their lease at each lull would cost an admission for each call.
    const isOwnChild = claimant.kind === 'tasks' && claimant.leases > 0 && demand.depth > claimant.depth;
    if (takesTurn) draft.recall(lease, 'next');
    else if (!isOwnChild || draft.reached(lease.grantedAtMs + PATIENCE_MS)) draft.recall(lease, 'idle');
  }
}

/**
 * A holder may run for hours, or wait for the very call that the fence keeps out. So a fence stands only half of the
 * time, in spells that double: no deadlock lasts, and some spell outlasts the calls of any stream.
 */
function isFenceUp(draft: Draft, startMs: number): boolean {
  for (let spellMs = FIRST_FENCE_MS; draft.reached(startMs); startMs += 2 * spellMs, spellMs *= 2) {
    if (!draft.reached(startMs + spellMs)) return true;
  }
  return false;
}

/**
 * Takes over from lower priorities for a claimant that is short of `missing`, and sets resources aside if
 * it has been overtaken for long enough. Returns whether task leases are all that stands in its way.
 */
export function pressClaim(
  draft: Draft,
  claimant: Claimant,
  site: Site,
  missing: readonly string[],
  holders: readonly Lease[],
  fences: Fence[],
  overdue: boolean,
): boolean {
  const isUnserved = working(claimant) === 0;
  const awaited = holders.filter(
    ({ demand }) =>
      demand.priority < claimant.priority ||
      (isUnserved && demand.priority === claimant.priority && demand !== claimant),
  );
  if (awaited.length === 0 || !site.without(awaited).fits(claimant.request)) return false;
  claimant.reachableSinceMs ??= draft.nowMs;
  const outranksAll = awaited.every(({ demand }) => demand.priority < claimant.priority);
  const isFirst = !fences.some(
    (fence) => fence.site === site && fence.missing.some((name) => missing.includes(name)),
  );
  const up = isFirst && isFenceUp(draft, claimant.reachableSinceMs + (outranksAll ? 0 : OVERTAKING_MS));
  if (isFirst) {
    const holderDepth = awaited.reduce((depth, lease) => Math.min(depth, lease.demand.depth), Infinity);
    fences.push({ claimant, site, missing, up, holderDepth });
  }
  for (const lease of awaited) {
    const isLower = lease.demand.priority < claimant.priority;
    // Without a fence, a lease that is too small to help would only be granted again.
    const isDue = isLower
      ? up || site.without([lease]).fits(claimant.request)
      : up &&
        (overdue || compareRank(claimant, lease.demand) <= 0) &&
        draft.reached(lease.grantedAtMs + SLICE_MS);
    if (isDue) draft.recall(lease, 'next');
  }
  return true;
}

/** Ends the leases that lent CPUs made possible, once their lenders are at work again. */
export function recallSurplus(draft: Draft, ledger: Ledger): void {
  const overdrawn = new Set<Site>();
  for (const lease of ledger.taskLeases) {
    // Not at once: a recall that overtook the worker's first call would end the lease with nothing done.
    if (lease.extra && (lease.lending || draft.reached(lease.grantedAtMs + SLICE_MS)))
      draft.recall(lease, 'next');
    const { site } = lease;
    if (site.usable('cpus') < 0) overdrawn.add(site);
    // Nothing announces that a lender resumes, so look again soon.
    else if (amountOf(site.free, 'cpus') < 0 && isBorrower(lease)) draft.reached(draft.nowMs + PATIENCE_MS);
  }
  for (const site of overdrawn) repay(draft, site);
}

function isBorrower(lease: Lease): boolean {
  return !lease.lending && lease.demand.request.cpus > 0 && lease.recalled !== 'next';
}

function repay(draft: Draft, site: Site): void {
  site.overdrawnSinceMs ??= draft.nowMs;
  let excess = -site.usable('cpus');
  for (const lease of site.taskLeases) {
    if (!lease.lending && lease.recalled === 'next') excess -= lease.demand.request.cpus;
  }
  const newestFirst = [...site.taskLeases].filter(isBorrower).reverse();
  for (const lease of newestFirst.sort((a, b) => a.demand.priority - b.demand.priority)) {
    if (excess <= 0) return;
    excess -= lease.demand.request.cpus;
    // A parent that waits for its children in a loop is about to lend again.
    const isDescendant = lease.demand.depth > site.reclaimerDepth;
    if (!isDescendant || draft.reached(site.overdrawnSinceMs + PATIENCE_MS)) draft.recall(lease, 'next');
  }
}
