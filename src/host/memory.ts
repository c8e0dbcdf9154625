// Measures memory as the kernel's out-of-memory killer will: against the machine, and against each group with a limit.
import { freemem, totalmem } from 'node:os';
import { findCgroups } from './cgroups.js';
import { field, parseLimit, readText } from './files.js';

export interface MemoryUsage {
  usedBytes: number;
  limitBytes: number;
}

// Shared memory counts in `file` and `cache`, but not in the two file lists: so those lists are what can be dropped.
const FILES = {
  1: {
    limits: ['memory.limit_in_bytes'],
    usage: 'memory.usage_in_bytes',
    reclaimable: ['total_active_file', 'total_inactive_file'],
  },
  2: {
    // Past memory.high a group is not killed, but it is throttled almost to a halt.
    limits: ['memory.max', 'memory.high'],
    usage: 'memory.current',
    reclaimable: ['active_file', 'inactive_file', 'slab_reclaimable'],
  },
};

/** Each call reads whichever of the machine and the limiting groups has the fewest bytes left, and so runs out first. */
export function memoryGauge(root = '/'): () => MemoryUsage {
  const readPools = memoryPools(root);
  const leftBytes = (pool: MemoryUsage): number => pool.limitBytes - pool.usedBytes;
  return () =>
    readPools().reduce((tightest, pool) => (leftBytes(pool) < leftBytes(tightest) ? pool : tightest));
}

/** Limits are read each time, because a running container can be resized. */
export function memoryPools(root: string): () => MemoryUsage[] {
  const { version, folders } = findCgroups(root, 'memory');
  const files = FILES[version];
  return () => {
    const machine = readMachine(root);
    const groups = folders.flatMap((folder) => {
      let limitBytes = Math.min(...files.limits.map((name) => parseLimit(readText(folder, name))));
      if (version === 1 && folder === folders.at(-1)) {
        // Version 1 also tells of limits on ancestors that a container cannot see.
        const inherited = field(readText(folder, 'memory.stat'), 'hierarchical_memory_limit');
        limitBytes = Math.min(limitBytes, parseLimit(inherited));
      }
      if (limitBytes >= machine.limitBytes) return [];
      const stat = readText(folder, 'memory.stat');
      const cacheBytes = files.reclaimable.reduce((sum, name) => sum + Number(field(stat, name) ?? 0), 0);
      return [{ usedBytes: Math.max(0, Number(readText(folder, files.usage)) - cacheBytes), limitBytes }];
    });
    return [machine, ...groups];
  };
}

function readMachine(root: string): MemoryUsage {
  const info = readText(root, 'proc/meminfo');
  const limitBytes = Number(field(info, 'MemTotal')) * 1024 || totalmem();
  const availableKb = field(info, 'MemAvailable');
  return { usedBytes: limitBytes - (availableKb ? Number(availableKb) * 1024 : freemem()), limitBytes };
}
