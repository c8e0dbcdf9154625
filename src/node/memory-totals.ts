// Totals the store's objects by the line that made them and by who holds them.
import type { HolderTotal, LineTotal, MemoryTotals } from '../protocol/reports.js';
import { HoldKind, type ObjectGroup } from '../store/native.js';
import { Labels } from './labels.js';
import { HOLDER_KINDS } from './listings.js';
import type { Node } from './node.js';

const largestFirst = <Total extends { bytes: number }>(totals: Total[]): Total[] =>
  totals.sort((a, b) => b.bytes - a.bytes);

export function memoryTotals(node: Node): MemoryTotals {
  const groups = node.native.objectTotals();
  const labels = new Labels(node);
  const likelySite = siteGuesser(groups);
  const lines = new Map<string, LineTotal>();
  const holders: HolderTotal[] = [];
  for (const group of groups) {
    const { kind, holderPid, count, bytes } = group;
    const name = group.site || likelySite(group);
    const site = name ? node.native.text(name) : undefined;
    const creator = labels.creator(group);
    const key = `${name} ${creator}`;
    const zeros = { objectCount: 0, inferredCount: 0, bytes: 0, spilledBytes: 0 };
    const line = lines.get(key) ?? { site, creator, ...zeros, holders: [] };
    lines.set(key, line);
    if (kind === 0) {
      line.objectCount += count;
      line.bytes += bytes;
      if (name !== group.site) line.inferredCount += count;
      if (group.isAbsent) line.spilledBytes += bytes;
      continue;
    }
    const byEntries = kind === HoldKind.Content ? 'other objects' : 'pending calls';
    const who = holderPid ? { by: labels.process(holderPid), pid: holderPid } : { by: byEntries };
    for (const list of [line.holders, holders])
      addTo(list, { kind: HOLDER_KINDS[kind], ...who, objectCount: count, bytes });
  }
  for (const line of lines.values()) largestFirst(line.holders);
  return { lines: largestFirst([...lines.values()]), holders: largestFirst(holders) };
}

function addTo(totals: HolderTotal[], more: HolderTotal): void {
  const total = totals.find(({ kind, by }) => kind === more.kind && by === more.by);
  if (!total) return void totals.push(more);
  total.objectCount += more.objectCount;
  total.bytes += more.bytes;
}

/** For objects without a line: the one that most sampled objects of their maker and size have, or 0. */
function siteGuesser(groups: ObjectGroup[]): (group: ObjectGroup) => number {
  const likeness = ({ role, name, creatorPid, sizeBits }: ObjectGroup): string =>
    [role, name, creatorPid, sizeBits].join();
  const sampled = groups.filter(({ kind, site }) => kind === 0 && site).sort((a, b) => a.count - b.count);
  const commonest = new Map(sampled.map((group) => [likeness(group), group.site]));
  return (group) => commonest.get(likeness(group)) ?? 0;
}
