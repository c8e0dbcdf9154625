// What /proc says of the machine's processes, any of which may end while it is looked at.
import { readdirSync, readFileSync } from 'node:fs';

export const allPids = (): number[] => readdirSync('/proc').map(Number).filter(Number.isInteger);

/** Throws if the process has gone, or is hidden from this user. */
export function statOf(pid: number): { state: string; parent: number; startTicks: string } {
  const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
  // The command's name comes before these fields, and may hold anything.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return { state: fields[0], parent: Number(fields[1]), startTicks: fields[19] };
}

/** Undefined if the process that `read` looks at has gone, or is hidden from this user. */
export function ifVisible<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Resident memory that no file or shared segment backs; 0 if the process has gone. */
export function privateBytesOf(pid: number | undefined): number {
  const status = ifVisible(() => readFileSync(`/proc/${pid}/status`, 'latin1')) ?? '';
  return 1024 * Number(/^RssAnon:\s*(\d+)/m.exec(status)?.[1] ?? 0);
}
