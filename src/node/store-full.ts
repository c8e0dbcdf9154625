// Words the error for an object that has no room: what is short, who holds the rest, and what to do.
import { ObjectStoreFullError } from '../common/errors.js';
import { formatSize } from '../common/sizes.js';
import type { HolderKind } from '../protocol/records.js';
import type { Slot } from '../store/native.js';
import type { Need } from '../store/writer.js';
import { processLabel, slotLabel } from './labels.js';
import { HOLDER_KINDS, listObjects } from './listings.js';
import type { Node } from './node.js';

export interface Shortage {
  bytes: number;
  isQuota: boolean;
  limitBytes: number;
  usedBytes: number;
}

const LINES_PER_LIST = 5;

/** For one hold, and for several. */
const HOLD_WORDS: Record<HolderKind, [string, string]> = {
  handle: ['ref in', 'refs in'],
  read: ['read under way in', 'reads under way in'],
  view: ['view (an array from get) in', 'views (arrays from get) in'],
  wait: ['wait in', 'waits in'],
  object: ['ref inside another object', 'refs inside other objects'],
  call: ['argument of a pending call', 'arguments of pending calls'],
};

/** `busy` are the processes that did not collect in time. */
export function storeFullError(node: Node, { sizeBytes }: Need, shortage: Shortage, busy: Slot[]): Error {
  const busyLabels = busy.map((slot) => slotLabel(node, slot));
  const lines = [
    `Failed to put an object of ${formatSize(sizeBytes)}: ${describeShortage(node, shortage)}`,
    ...describeHolders(node),
    ...(busy.length > 0 ? [`Too busy to collect their garbage: ${busyLabels.join(', ')}.`] : []),
    remedyFor(node, sizeBytes, shortage),
  ];
  const error = new ObjectStoreFullError(lines.join('\n'));
  return Object.assign(error, { requestedBytes: sizeBytes, limitBytes: shortage.limitBytes });
}

function describeShortage({ native, spill }: Node, { isQuota, limitBytes, usedBytes }: Shortage): string {
  const use = `${formatSize(limitBytes)}, of which ${formatSize(usedBytes)} is in use`;
  if (isQuota) return `the caller's objectStoreMemory quota is ${use}.`;
  const { reservedBytes } = native.usage();
  const reserved =
    reservedBytes > 0
      ? `, and ${formatSize(reservedBytes)} more is reserved by objectStoreMemory requests`
      : '';
  return `the object store holds ${use}${reserved}.${spill?.obstacle ? ` ${spill.obstacle}` : ''}`;
}

function describeHolders(node: Node): string[] {
  const totals = node.native.holdTotals().sort((a, b) => b.bytes - a.bytes);
  if (totals.length === 0) return [];
  const holders = totals.slice(0, LINES_PER_LIST).map(({ pid, kind, count, bytes }) => {
    const where = pid === 0 ? '' : ` ${processLabel(node, pid)}`;
    return `  ${formatSize(bytes)} by ${count} ${HOLD_WORDS[HOLDER_KINDS[kind]][Number(count > 1)]}${where}`;
  });
  const objects = listObjects(node, LINES_PER_LIST).map(({ sizeBytes, creator, site, holders: own }) => {
    const kinds = [...new Set(own.map(({ kind }) => kind))].join(', ');
    return `  ${formatSize(sizeBytes)}, ${creator}${site ? ` at ${site}` : ''}, held by: ${kinds}`;
  });
  return ['Largest holders:', ...holders, 'Largest objects:', ...objects];
}

function remedyFor({ driver, spill }: Node, sizeBytes: number, { isQuota, limitBytes }: Shortage): string {
  const setting =
    driver === undefined ? 'the --object-store-memory of that `mobula node`' : 'objectStoreMemory in init()';
  const raise = `raise ${isQuota ? 'the objectStoreMemory request' : setting}`;
  if (sizeBytes > limitBytes) return `Split the value, or ${raise}.`;
  const orSpill = isQuota || spill ? '' : ', or turn on spill';
  return `Release refs that are done with; get(ref, { copy: true }) for arrays that are kept; or ${raise}${orSpill}.`;
}
