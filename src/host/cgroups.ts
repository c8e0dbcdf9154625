// Finds the control groups that hold this process. Node's own calls look only at the innermost, and miss a parent's limit.
import { dirname, join, relative } from 'node:path';
import { readText } from './files.js';

export interface Cgroups {
  version: 1 | 2;
  /** This process's group, then each ancestor that is visible from here. */
  folders: string[];
}

interface Mount {
  /** The group that appears at `folder`. */
  group: string;
  folder: string;
  type: string;
  options: string[];
}

export function findCgroups(root: string, controller: 'cpu' | 'cpuset' | 'memory'): Cgroups {
  const memberships = [...readText(root, 'proc/self/cgroup').matchAll(/^\d+:([^:\n]*):(.*)$/gm)];
  // Where both versions are mounted, a controller that version 1 lists belongs to it.
  const legacy = memberships.find(([, controllers]) => controllers.split(',').includes(controller));
  const group = (legacy ?? memberships.find(([, controllers]) => controllers === ''))?.[2];
  const version = legacy ? 1 : 2;
  const mounts = readMounts(root).filter(({ type, options }) =>
    legacy ? type === 'cgroup' && options.includes(controller) : type === 'cgroup2',
  );
  if (group === undefined || mounts.length === 0) return { version, folders: [] };

  const holder = mounts.findLast((mount) => !/^\.\.(\/|$)/.test(relative(mount.group, group)));
  // A container may be told its group by the host's name for it, while that group is all that it has mounted.
  if (!holder) return { version, folders: [join(root, mounts[0].folder)] };
  const folders = [];
  for (let path = relative(holder.group, group) || '.'; ; path = dirname(path)) {
    folders.push(join(root, holder.folder, path));
    if (path === '.') return { version, folders };
  }
}

function readMounts(root: string): Mount[] {
  const lines = readText(root, 'proc/self/mountinfo').matchAll(
    /^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S* (\S+)$/gm,
  );
  return [...lines].map(([, group, folder, type, options]) => ({
    group: unescapeOctal(group),
    folder: unescapeOctal(folder),
    type,
    options: options.split(','),
  }));
}

function unescapeOctal(text: string): string {
  return text.replace(/\\([0-7]{3})/g, (_, digits: string) => String.fromCharCode(parseInt(digits, 8)));
}
