// Finds nats-server, or unpacks Debian's package of it into the user's cache, which needs no root.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { RuntimeStateError } from '../common/errors.js';

const NAME = 'nats-server';
const FETCH_TIMEOUT_MS = 120_000;

export async function natsServerPath(env: NodeJS.ProcessEnv = process.env): Promise<string> {
  if (env.MOBULA_NATS_SERVER) return env.MOBULA_NATS_SERVER;
  const cache = join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'mobula');
  const folders = [...(env.PATH ?? '').split(delimiter).filter(Boolean), '/usr/sbin', cache];
  const installed = folders.map((folder) => join(folder, NAME)).find((path) => existsSync(path));
  if (installed) return installed;
  try {
    return await fetchInto(cache, env);
  } catch (cause) {
    throw new RuntimeStateError(
      `${NAME} is not installed, and fetching it with apt-get failed. Install version 2.9 or later (the ${NAME} ` +
        'package of your distribution, or a release from https://nats.io/download) on the PATH, or set ' +
        'MOBULA_NATS_SERVER to its path.',
      { cause },
    );
  }
}

async function fetchInto(cache: string, env: NodeJS.ProcessEnv): Promise<string> {
  await mkdir(cache, { recursive: true });
  const cwd = await mkdtemp(join(cache, 'fetch-'));
  const run = (command: string, ...args: string[]): Promise<unknown> =>
    promisify(execFile)(command, args, { cwd, env, timeout: FETCH_TIMEOUT_MS });
  try {
    // A fresh container has no package lists, and only root may update the system's.
    await mkdir(join(cwd, 'lists/partial'), { recursive: true });
    const ownLists = ['-o', `Dir::State::Lists=${cwd}/lists`, '-o', `Dir::Cache=${cwd}`];
    await run('apt-get', ...ownLists, 'update');
    await run('apt-get', ...ownLists, 'download', NAME);
    const archive = (await readdir(cwd)).find((file) => file.endsWith('.deb'))!;
    await run('dpkg', '-x', archive, 'unpacked');
    await rename(join(cwd, 'unpacked/usr/sbin', NAME), join(cache, NAME));
    return join(cache, NAME);
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}
