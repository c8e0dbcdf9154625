// Reads the kernel's small text files, any of which a given kernel or container may lack or hide.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Empty when the file cannot be read. */
export function readText(folder: string, name: string): string {
  try {
    return readFileSync(join(folder, name), 'utf8').trim();
  } catch {
    return '';
  }
}

/** The kernel spells "no limit" as `max`, as -1 or by having no such file. */
export function parseLimit(text: string | undefined): number {
  const limit = Number(text);
  return limit > 0 ? limit : Infinity;
}

/** The first word after `name` in a file of `name value` or `name: value` lines. */
export function field(text: string, name: string): string | undefined {
  return new RegExp(`^${name}:?[ \\t]+(\\S+)`, 'm').exec(text)?.[1];
}
