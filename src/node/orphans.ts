// Ends what a dead worker leaves running. The node is a subreaper, so all of that becomes its own children.
import { readdirSync, readFileSync } from 'node:fs';
import { addon } from '../store/native.js';

/** A worker leads a process group, which has all its descendants but those that left it on purpose. */
export function killGroup(leader: number): void {
  try {
    process.kill(-leader, 'SIGKILL');
  } catch {
    // The group is empty.
  }
}

function parentOf(pid: string): number | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    // The command's name comes before these fields, and may hold anything.
    return Number(stat.slice(stat.lastIndexOf(')')).split(' ')[2]);
  } catch {
    return undefined;
  }
}

/** Ends every child but the node's own, and then the children that this passes on to it. */
export function endOrphans(own: ReadonlySet<number | undefined>): void {
  const tried = new Set(own);
  for (let countBefore = -1; countBefore < tried.size;) {
    countBefore = tried.size;
    for (const pid of readdirSync('/proc')) {
      if (!/^\d+$/.test(pid) || tried.has(Number(pid)) || parentOf(pid) !== process.pid) continue;
      tried.add(Number(pid));
      addon().endOrphan(Number(pid));
    }
  }
}
