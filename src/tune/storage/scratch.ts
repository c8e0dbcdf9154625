// Temporary directories that last as long as their process. What a killed process leaves, the next clears away.
import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { processMark, readMark } from './process-mark.js';

const PREFIX = `mobula-tune-${process.getuid?.()}-`;
const WHOLE = { recursive: true, force: true };

const scratches = new Set<string>();
let sweep: Promise<void> | undefined;

export const scratchPath = (): string =>
  join(tmpdir(), `${PREFIX}${processMark()}-${randomBytes(8).toString('hex')}`);

export async function createScratch(path = scratchPath()): Promise<string> {
  await (sweep ??= beginSweeping());
  await mkdir(path, { mode: 0o700 });
  scratches.add(path);
  return path;
}

export async function removeScratch(path: string): Promise<void> {
  await rm(path, WHOLE);
  scratches.delete(path);
}

async function beginSweeping(): Promise<void> {
  process.once('exit', () => scratches.forEach((path) => rmSync(path, WHOLE)));
  const isAbandoned = (name: string): boolean =>
    name.startsWith(PREFIX) && readMark(name.slice(PREFIX.length)).fate === 'ended';
  const abandoned = (await readdir(tmpdir())).filter(isAbandoned);
  // Another process may be at the same work, or another user may have taken such a name.
  await Promise.allSettled(abandoned.map((name) => rm(join(tmpdir(), name), WHOLE)));
}
