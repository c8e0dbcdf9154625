// Counts the CPUs that this process can use. On Node 20, os.availableParallelism() knows nothing of quotas.
import { availableParallelism } from 'node:os';
import { findCgroups } from './cgroups.js';
import { field, parseLimit, readText } from './files.js';

export function detectCpus(root: string): number {
  return Math.max(1, Math.min(allowedCpus(root), quotaCpus(root)));
}

/** The CPUs that are online, in the affinity mask and in every cpuset. The mask alone may list absent ones. */
function allowedCpus(root: string): number {
  const { version, folders } = findCgroups(root, 'cpuset');
  const lists = [
    readText(root, 'sys/devices/system/cpu/online'),
    field(readText(root, 'proc/self/status'), 'Cpus_allowed_list') ?? '',
    ...folders.map((folder) => readText(folder, version === 2 ? 'cpuset.cpus.effective' : 'cpuset.cpus')),
  ];
  const [first, ...others] = lists.map(parseCpuList).filter((cpus) => cpus.size > 0);
  if (!first) return availableParallelism();
  return [...first].filter((cpu) => others.every((cpus) => cpus.has(cpu))).length;
}

/** Reads a list such as `0-3,8`. */
function parseCpuList(list: string): Set<number> {
  const cpus = new Set<number>();
  for (const [, from, to = from] of list.matchAll(/(\d+)(?:-(\d+))?/g)) {
    for (let cpu = Number(from); cpu <= Number(to); cpu++) cpus.add(cpu);
  }
  return cpus;
}

function quotaCpus(root: string): number {
  const { version, folders } = findCgroups(root, 'cpu');
  const quotas = folders.map((folder) => {
    const [quotaUs, periodUs] =
      version === 2
        ? readText(folder, 'cpu.max').split(' ')
        : [readText(folder, 'cpu.cfs_quota_us'), readText(folder, 'cpu.cfs_period_us')];
    return Number(periodUs) > 0 ? parseLimit(quotaUs) / Number(periodUs) : Infinity;
  });
  return Math.min(...quotas);
}
