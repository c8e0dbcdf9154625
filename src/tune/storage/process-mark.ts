// Names this process in a way that lets another tell whether it still runs.
import { createHash } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { statOf } from '../../common/processes.js';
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
function startTicks(pid: number): string | undefined {
  try {
    const stat = statOf(pid);
    return stat.state === 'Z' ? undefined : stat.startTicks;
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
  return { pid, fate: startTicks(Number(pid)) === ticks ? 'running' : 'ended' };
}
