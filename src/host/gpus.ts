// Lists the NVIDIA devices that this process may use, without loading a driver or starting a process.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

/** Device ids as CUDA_VISIBLE_DEVICES spells them: indices, or the UUIDs that the variable gave. */
export function detectGpus(env: NodeJS.ProcessEnv, root = '/'): string[] {
  const count = countDevices(join(root, 'dev'));
  const visible = env.CUDA_VISIBLE_DEVICES;
  // CUDA numbers the devices that it can open from 0, whatever their files are called.
  if (visible === undefined) return Array.from({ length: count }, (_, index) => String(index));

  // Without device files (as under WSL) the variable is all that there is to go by.
  const exists = (id: string): boolean =>
    /^\d+$/.test(id) ? count === 0 || Number(id) < count : /^(GPU|MIG)-\S+$/.test(id);
  const ids = visible.split(',').map((id) => id.trim());
  // CUDA stops at the first id that names no device: that is how -1 hides them all.
  const end = ids.findIndex((id) => !exists(id));
  return [...new Set(end === -1 ? ids : ids.slice(0, end))];
}

/** A container has files only for the devices that it was given, whereas /proc/driver/nvidia lists all the host's. */
function countDevices(folder: string): number {
  return existsSync(folder) ? readdirSync(folder).filter((name) => /^nvidia\d+$/.test(name)).length : 0;
}
