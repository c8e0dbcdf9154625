// Words for why a request can never run, and for what it is waiting.

import type { State } from './admission.js';
import type { Claimant, Group, Site } from './model.js';
import type { Pool, Request } from './pool.js';
import { holdsAny } from './recalls.js';
import {
  amountOf,
  formatAmount,
  formatInsufficient,
  formatQuantity,
  lacking,
  nodeRemedy,
} from './resources.js';
import type { Obstacle } from './types.js';

export function tooLargeForNode(node: Pool, request: Request): string | undefined {
  const names = node.neverEnough(request);
  if (names.length === 0) return undefined;
  return formatInsufficient(names, request.amounts, node.total, 'this node', nodeRemedy(names));
}

/** The indexes of the bundles that could ever hold the request, or why there is none. */
export function bundlesFor(group: Group, bundle: number | undefined, request: Request): number[] | string {
  const { parts } = group;
  if (bundle !== undefined && !parts[bundle]) {
    return `Insufficient cluster resources: asked for bundle ${bundle}, but the placement group has ${parts.length} in total, numbered from 0. Name one of those.`;
  }
  const indexes = bundle === undefined ? [...parts.keys()] : [bundle];
  const shortOf = (index: number): string[] => lacking(request.amounts, parts[index].amounts);
  const fitting = indexes.filter((index) => shortOf(index).length === 0);
  if (fitting.length > 0) return fitting;
  const closest = indexes.reduce((best, index) =>
    shortOf(index).length < shortOf(best).length ? index : best,
  );
  const owner = `bundle ${closest} of its placement group`;
  const remedy = `${indexes.length > 1 ? 'No other bundle holds it either. ' : ''}Ask for less, or reserve a larger bundle.`;
  return formatInsufficient(shortOf(closest), request.amounts, parts[closest].amounts, owner, remedy);
}

function describeShortage({ ledger }: State, site: Site, request: Request, name: string): string {
  const free = formatQuantity(name, Math.max(0, site.usable(name)));
  const total = formatQuantity(name, amountOf(site.total, name));
  const split = amountOf(request.amounts, name) <= site.usable(name) ? ', but not on one device' : '';
  const grouped = ledger.heldByGroups(site, name);
  const groups = grouped > 0 ? `; placement groups hold ${formatQuantity(name, grouped)}` : '';
  return `${formatAmount(name, amountOf(request.amounts, name))} (${free} free of ${total}${split}${groups})`;
}

function describeDelay({ ledger, pressure }: State, claimant: Claimant): string {
  if (claimant.kind === 'group') return 'its turn';
  if (pressure) return 'the machine to have memory to spare';
  if (ledger.isCapped(claimant))
    return `one of the ${ledger.processCap} workers that calls of one depth may have`;
  const tier = ledger.tier(claimant.depth);
  if (claimant.kind === 'tasks' && tier.held >= tier.limit)
    return `some of the ${tier.held} calls of its depth to end`;
  return ledger.reservations.length > 0 ? 'other workers to start' : 'its turn';
}

export function holdersOf(site: Site, names: readonly string[]): number[] {
  return [...site.taskLeases, ...site.actorLeases]
    .filter((lease) => holdsAny(lease, names))
    .map(({ worker }) => worker);
}

export function obstacleOf(state: State, claimant: Claimant): Obstacle | undefined {
  const { sinceMs, line, request } = claimant;
  if (sinceMs === undefined) return undefined;
  if (!line) return { waitingFor: 'its placement group to be ready', holders: [], sinceMs };
  if (claimant.kind !== 'group' && claimant.reserved > 0)
    return { waitingFor: 'a worker to start', holders: [], sinceMs, isStarting: true };
  const shortages = line.sites.map((site) => ({ site, missing: site.missing(request) }));
  if (shortages.some(({ missing }) => missing.length === 0)) {
    return { waitingFor: describeDelay(state, claimant), holders: [], sinceMs };
  }
  const [{ site, missing }] = shortages;
  const where = site === state.ledger.node ? '' : ' in its placement group';
  return {
    waitingFor: missing.map((name) => describeShortage(state, site, request, name)).join(' and ') + where,
    holders: shortages.flatMap(({ site, missing }) => holdersOf(site, missing)),
    sinceMs,
  };
}
