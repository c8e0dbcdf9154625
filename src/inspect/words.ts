// Words that the terminal and the dashboard's page have in common.
import prettyMs from 'pretty-ms';
import { formatSize } from '../common/sizes.js';
import type { HolderKind } from '../protocol/records.js';
import type { CallSummary, HolderTotal, Overview } from '../protocol/reports.js';

const HOLD_WORDS: Record<HolderKind, string> = {
  handle: 'refs in',
  view: 'arrays from get in',
  read: 'reads under way in',
  wait: 'waits in',
  object: 'refs inside',
  call: 'arguments of',
};

const numbers = new Intl.NumberFormat('en-US', { maximumFractionDigits: 4 });

export const formatCount = (count: number): string => numbers.format(count);
export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
export const formatDuration = (ms: number | undefined): string =>
  ms === undefined ? '' : prettyMs(ms, { unitCount: 2 });

export const formatResource = (name: string, amount: number): string =>
  name === 'memory' || name === 'objectStoreMemory' ? formatSize(amount) : formatCount(amount);

export const formatResources = (resources: Record<string, number>): string =>
  Object.entries(resources)
    .filter(([, amount]) => amount > 0)
    .map(([name, amount]) => `${name} ${formatResource(name, amount)}`)
    .join(', ');

export const formatSite = (site: string | undefined, directory: string): string =>
  site?.startsWith(`${directory}/`) ? site.slice(directory.length + 1) : (site ?? '(not sampled)');

export const formatHolder = ({ kind, by }: Pick<HolderTotal, 'kind' | 'by'>): string =>
  `${HOLD_WORDS[kind]} ${by}`;

/** The first, and how many follow. */
export const formatHolders = ([first, ...rest]: Pick<HolderTotal, 'kind' | 'by'>[]): string =>
  (first ? formatHolder(first) : '') + (rest.length > 0 ? `, and ${rest.length} more` : '');

export const countCalls = (calls: CallSummary[], wanted: CallSummary['state']): number =>
  calls.reduce((sum, { state, count }) => sum + (state === wanted ? count : 0), 0);

export interface Waiter {
  what: string;
  site?: string;
  waitingFor?: string;
}

/** All that waits in a node: calls, actors, placement groups, and processes that want to store something. */
export function waitsOf({ calls, actors, waitingGroups, waitingForRoom }: Overview): Waiter[] {
  const waits = ({ state }: { state: string }): boolean => state === 'waiting';
  return [
    ...waitingForRoom.map((what) => ({ what, waitingFor: 'room in the object store' })),
    ...waitingGroups.map(({ bundles, waitingFor }) => ({
      what: `a placement group of ${counted(bundles.length, 'bundle')}`,
      waitingFor,
    })),
    ...actors
      .filter(waits)
      .map(({ className, site, waitingFor }) => ({ what: `actor ${className}`, site, waitingFor })),
    ...calls.filter(waits).map(({ count, name, site, waitingFor }) => ({
      what: `${counted(count, 'call')} of ${name}`,
      site,
      waitingFor,
    })),
  ];
}
