// Ends what a dead worker leaves running. The node is a subreaper, so all of that becomes its own children.
import { allPids, ifVisible, statOf } from '../common/processes.js';
import { addon } from '../store/native.js';

/** A worker leads a process group, which has all its descendants but those that left it on purpose. */
export function killGroup(leader: number): void {
  try {
    process.kill(-leader, 'SIGKILL');
  } catch {
    // The group is empty.
  }
}

/** Ends every child but the node's own, and then the children that this passes on to it. */
export function endOrphans(own: ReadonlySet<number | undefined>): void {
  const tried = new Set(own);
  for (let countBefore = -1; countBefore < tried.size;) {
    countBefore = tried.size;
    for (const pid of allPids()) {
      if (tried.has(pid) || ifVisible(() => statOf(pid).parent) !== process.pid) continue;
      tried.add(pid);
      addon().endOrphan(pid);
    }
  }
}
