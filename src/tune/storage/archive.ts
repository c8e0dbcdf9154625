// Saves a running experiment in commits. Each takes the state of one moment, puts that moment's checkpoints and
// result files on disk, writes the state in one transaction, and only then removes what the state no longer names.
import { join } from 'node:path';
import { serialize } from 'mobula';
import pMap from 'p-map';
import { TuneError } from '../../common/errors.js';
import type { AdviserDeltas } from '../core/advisers.js';
import type { CheckpointRecord, TrialRecord, TrialState } from '../core/state.js';
import type { Result } from '../types.js';
import { Database, type Row } from './database.js';
import { isDiskFull, PARALLEL, sync } from './files.js';
import { Lease } from './lease.js';
import { isCheckpointName } from './names.js';
import { Placeholders } from './placeholders.js';
import { configsRow, historyOf, packResult, packTrial } from './records.js';
import type { ExperimentRecord, SavedResult } from './records.js';
import type { Site } from './site.js';
import { Vault } from './vault.js';

/** Between commits it rests for this many times as long as the last took, within bounds. */
const REST_FACTOR = 4;
const MIN_REST_MS = 100;
const MIN_BUCKET_REST_MS = 2000;
const MAX_REST_MS = 5000;

/** What has changed since the last commit. */
export interface Changes {
  experiment: Omit<ExperimentRecord, 'commitCount'>;
  trials: TrialState[];
  advice: AdviserDeltas | undefined;
}

export interface ArchiveHost {
  takeChanges(): Changes;
  flushLoggers(): Promise<unknown>;
  onCheckpoint(trial: TrialState, checkpoint: CheckpointRecord): void;
  fail(error: unknown): void;
}

type Pages = Map<TrialRecord, SavedResult[]>;

export class Archive {
  readonly vault: Vault;
  readonly placeholders = new Placeholders();
  readonly #site: Site;
  readonly #host: ArchiveHost;
  readonly #lease: Lease;
  readonly #savedConfigCounts = new WeakMap<TrialRecord, number>();
  #database: Database | undefined;
  #commitCount = 0;
  #unsaved: Pages = new Map();
  #beingSaved: Pages = new Map();
  /** The newest commit. Once one has failed, or `freeze` was called, so do all that follow. */
  #latest: Promise<void> = Promise.resolve();
  #isLatestWaiting = false;
  #isFrozen = false;
  #timer: NodeJS.Timeout | undefined;
  #restUntilMs = 0;
  #isBusy = false;
  #isStale = false;

  constructor(site: Site, host: ArchiveHost) {
    this.#site = site;
    this.#host = host;
    this.#lease = new Lease(site.shelf, site.address);
    this.vault = new Vault(site, {
      commit: () => this.commit(),
      fail: (error) => host.fail(this.explain(error)),
    });
  }

  /** Takes the experiment for this process. */
  async open(): Promise<Database> {
    try {
      await this.#lease.take();
      await this.#site.fetchState();
      this.#database = await Database.open(this.#site);
    } catch (error) {
      throw this.explain(error);
    }
    this.#commitCount = this.#database.read<ExperimentRecord>('experiment')[0]?.commitCount ?? 0;
    this.#rest(0);
    return this.#database;
  }

  record(trial: TrialRecord, result: Result): void {
    const page = this.#unsaved.get(trial);
    if (page) page.push(packResult(trial, result));
    else this.#unsaved.set(trial, [packResult(trial, result)]);
  }

  /** The trial's first `length` results, saved or not. Undefined unless the archive is open. */
  history(trial: TrialRecord, length?: number): Result[] | undefined {
    const pages = this.#database?.read<SavedResult[]>('results', trial.index);
    pages?.push(this.#beingSaved.get(trial) ?? [], this.#unsaved.get(trial) ?? []);
    return pages && historyOf(trial, pages, length);
  }

  /** Something has changed, and is to be saved soon. */
  touch(): void {
    this.#isStale = true;
    if (this.#timer || this.#isBusy || this.#isFrozen || !this.#database) return;
    this.#timer = setTimeout(() => this.commit(), Math.max(0, this.#restUntilMs - performance.now()));
  }

  /** Resolves once all that has happened so far is saved. */
  commit(): Promise<void> {
    if (this.#isLatestWaiting) return this.#latest;
    this.#isLatestWaiting = true;
    this.#latest = this.#latest.then(() =>
      this.#commit().catch((error) => Promise.reject(this.explain(error))),
    );
    this.#latest.catch((error) => this.#host.fail(error));
    return this.#latest;
  }

  /** The state in memory can no longer be trusted, so the last commit stands. */
  freeze(): void {
    this.#isFrozen = true;
    clearTimeout(this.#timer);
  }

  async close(): Promise<void> {
    this.freeze();
    await this.#latest.catch(() => {});
    await this.vault.close();
    const database = this.#database;
    this.#database = undefined;
    await database?.close();
    await this.#lease.release();
  }

  /** A failure of the storage, as an error that says what to do. */
  explain(cause: unknown): unknown {
    const { address } = this.#site;
    const remedy = 'What was saved before is intact: continue with "resume: true".';
    if (isDiskFull(cause))
      return new TuneError(`The disk of ${address} is full. Free some of it. ${remedy}`, { cause });
    if (cause instanceof TuneError) return cause;
    return new TuneError(`The experiment ${address} cannot be saved: ${String(cause)}`, { cause });
  }

  async #commit(): Promise<void> {
    this.#isLatestWaiting = false;
    if (this.#isFrozen) throw new TuneError('The experiment has ended.');
    clearTimeout(this.#timer);
    [this.#timer, this.#isBusy, this.#isStale] = [undefined, true, false];
    const startMs = performance.now();

    const { trials, ...changes } = this.#host.takeChanges();
    const rows = this.#takeRows(trials, changes);
    const packed = trials.map((trial) => packTrial(trial, this.placeholders));
    const { fresh, obsolete } = this.vault.claim();
    await this.#lease.confirm();
    await this.#host.flushLoggers();
    await pMap(fresh, (entry) => this.vault.write(entry), { ...PARALLEL, stopOnError: false }).catch(
      (all: AggregateError) => Promise.reject(all.errors[0]),
    );
    await this.#secureDirectories(trials, fresh.length > 0);
    for (const trial of packed) rows.push([['trial', trial.index], serialize(trial)]);
    await this.#database!.write(rows);
    await this.#site.publishState();

    this.#beingSaved = new Map();
    for (const entry of obsolete) this.vault.remove(entry);
    for (const { trial, files } of fresh) this.#host.onCheckpoint(trial, files.record);
    this.#isBusy = false;
    this.#rest(performance.now() - startMs);
    if (this.#isStale || this.vault.hasObsolete) this.touch();
  }

  #takeRows(trials: readonly TrialState[], { experiment, advice }: Omit<Changes, 'trials'>): Row[] {
    const commitCount = ++this.#commitCount;
    const rows: Row[] = [[['experiment'], serialize({ ...experiment, commitCount })]];
    if (advice) rows.push([['advice', commitCount], serialize(advice)]);
    for (const trial of trials) {
      if (this.#savedConfigCounts.get(trial) !== trial.configs.length)
        rows.push(configsRow(trial, this.placeholders));
      this.#savedConfigCounts.set(trial, trial.configs.length);
    }
    [this.#beingSaved, this.#unsaved] = [this.#unsaved, new Map()];
    for (const [trial, page] of this.#beingSaved)
      rows.push([['results', trial.index, commitCount], serialize(page)]);
    return rows;
  }

  async #secureDirectories(trials: readonly TrialState[], haveCheckpoints: boolean): Promise<void> {
    const { bucket, directory } = this.#site;
    if (!bucket) return haveCheckpoints ? sync(directory) : undefined;
    const push = ({ directoryName }: TrialState): Promise<void> =>
      bucket.push(directoryName, join(directory, directoryName), (name) => !isCheckpointName(name));
    await pMap(trials, push, PARALLEL);
  }

  #rest(workedMs: number): void {
    const leastMs = this.#site.bucket ? MIN_BUCKET_REST_MS : MIN_REST_MS;
    this.#restUntilMs = performance.now() + Math.min(MAX_REST_MS, Math.max(leastMs, REST_FACTOR * workedMs));
  }
}
