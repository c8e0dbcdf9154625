// Names this process in a way that lets another tell whether it still runs.
import { createHash } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hasCode } from './files.js';

let machine: string | undefined;

/** Equal for two processes exactly when a pid means the same to both. */
function machineId(): string {
  machine ??= createHash('sha256')
    .update(readFileSync('/proc/sys/kernel/random/boot_id'))
    .update(readlinkSync('/proc/self/ns/pid'))
    .digest('hex')
    .slice(0, 12);
  return machine;
}

/** Tells a process from a later one with its pid. Undefined once it has ended. */
function startTicks(pid: number | string): string | undefined {
  try {
    const status = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = status.slice(status.lastIndexOf(')') + 2).split(' ');
    return fields[0] === 'Z' ? undefined : fields[19];
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH')) return undefined;
    throw error;
  }
}

/** Fit for a file's name, where more may follow after a hyphen. */
export const processMark = (): string => `${machineId()}-${process.pid}-${startTicks(process.pid)}`;

export function readMark(mark: string): { pid: string; fate: 'running' | 'ended' | 'elsewhere' } {
  const [itsMachine, pid, ticks] = mark.split('-');
  if (itsMachine !== machineId()) return { pid, fate: 'elsewhere' };
  return { pid, fate: startTicks(pid) === ticks ? 'running' : 'ended' };
}
