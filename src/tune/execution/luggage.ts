// Moves a trial's checkpoints and files between the driver and a runner, which may be on another machine.
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { get, put, type ObjectRef } from 'mobula';
import { copyTree, localFiles, type Files } from '../storage/files.js';
import { isTunesOwn } from '../storage/names.js';
import type { Content } from '../trainable/checkpoint.js';
import type { RunnerHandle } from '../trainable/runner.js';

const isTrialsOwn = (name: string): boolean => !isTunesOwn(name);

export interface Porter {
  /** Where the runner finds the trial's directory and its checkpoint. */
  bring(
    directory: string,
    checkpoint: Content | undefined,
  ): Promise<{ directory: string; checkpoint?: Content }>;
  /** Takes over the ref, and gives one whose value does not end with the runner's machine. */
  keepValue(ref: ObjectRef<unknown>): Promise<ObjectRef<unknown>>;
  keepDirectory(from: string, to: string): Promise<void>;
  /** Fetches what the trial has written into its directory. */
  bringBack(): Promise<void>;
}

export const localPorter: Porter = {
  bring: async (directory, checkpoint) => ({ directory, checkpoint }),
  keepValue: async (ref) => ref,
  keepDirectory: (from, to) => copyTree(localFiles, from, localFiles, to),
  bringBack: async () => {},
};

export function remotePorter(runner: RunnerHandle): Porter {
  const remoteFiles: Files = {
    list: async (directory, wanted = () => true) =>
      (await runner.list.run(directory)).filter(({ path }) => wanted(path.split('/')[0])),
    read: (path, offset) => runner.read.run(path, offset),
    write: (root, entry, offset, bytes) => runner.write.run(root, entry, offset, bytes),
  };
  let trialDirectory: { here: string; there: string } | undefined;

  return {
    async bring(here, checkpoint) {
      const there = await runner.createScratch.run();
      trialDirectory = { here, there };
      if (existsSync(here)) await copyTree(localFiles, here, remoteFiles, there, isTrialsOwn);
      if (checkpoint?.kind !== 'directory') return { directory: there, checkpoint };
      const path = await runner.createScratch.run();
      await copyTree(localFiles, checkpoint.path, remoteFiles, path);
      return { directory: there, checkpoint: { kind: 'directory', path } };
    },
    async keepValue(ref) {
      try {
        return await put(await get(ref), { quota: false });
      } finally {
        ref.release();
      }
    },
    keepDirectory: (from, to) => copyTree(remoteFiles, from, localFiles, to),
    async bringBack() {
      if (!trialDirectory) return;
      await mkdir(trialDirectory.here, { recursive: true });
      await copyTree(remoteFiles, trialDirectory.there, localFiles, trialDirectory.here, isTrialsOwn);
      await runner.removeScratch.run();
    },
  };
}
