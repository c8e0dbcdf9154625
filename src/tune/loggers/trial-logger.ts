// What the file loggers share: results wait in memory until a flush, and no file stays open.
import { mkdirSync, renameSync, truncateSync, writeFileSync } from 'node:fs';
import type { Logger, Result, Trial } from '../types.js';

/** One trial's files in one format. A new one replaces whatever the files held. */
export interface TrialLog {
  add(result: Result): void;
  /** Brings the files up to date with the results and the trial. After a failure it can be called again. */
  write(): void;
}

/** `load` imports the format's libraries, and returns what makes a trial's log. */
export function trialLogger(load: () => Promise<(trial: Trial) => TrialLog>): Logger {
  let createLog: (trial: Trial) => TrialLog;
  // Keyed by the trial itself, so that one logger can serve experiments that run side by side.
  const logs = new WeakMap<Trial, TrialLog>();
  const changed = new Set<Trial>();
  const withDirectory = new WeakSet<Trial>();

  function touch(trial: Trial): TrialLog {
    changed.add(trial);
    if (!logs.has(trial)) logs.set(trial, createLog(trial));
    return logs.get(trial)!;
  }

  function flush(): void {
    for (const trial of changed) {
      if (!withDirectory.has(trial)) mkdirSync(trial.directory, { recursive: true });
      withDirectory.add(trial);
      logs.get(trial)!.write();
      changed.delete(trial);
    }
  }

  return {
    onStart: async () => void (createLog = await load()),
    onTrialStart: (trial) => void touch(trial),
    onTrialResult: (trial, result) => touch(trial).add(result),
    onTrialError: (trial) => void touch(trial),
    onTrialComplete: (trial) => void touch(trial),
    rewind(trial, history) {
      logs.delete(trial);
      const log = touch(trial);
      for (const result of history) log.add(result);
    },
    flush,
  };
}

/** A file that grows at its end. An append that fails, as on a full disk, can be repeated without doubling anything. */
export class GrowingFile {
  readonly path: string;
  sizeBytes = 0;
  #mayBeTorn = false;

  constructor(path: string) {
    this.path = path;
  }

  /** The first append replaces what the file held. */
  append(data: string | Uint8Array): void {
    if (this.sizeBytes > 0 && data.length === 0) return;
    if (this.sizeBytes > 0 && this.#mayBeTorn) truncateSync(this.path, this.sizeBytes);
    this.#mayBeTorn = true;
    writeFileSync(this.path, data, { flag: this.sizeBytes > 0 ? 'a' : 'w' });
    this.#mayBeTorn = false;
    this.sizeBytes += Buffer.byteLength(data);
  }

  /** A reader sees the old content or the new, never a part. */
  replace(data: Uint8Array): void {
    writeFileSync(`${this.path}.tmp`, data);
    renameSync(`${this.path}.tmp`, this.path);
    this.sizeBytes = data.length;
  }
}
