// Keeps checkpoints from the moment that a runner hands them over until they are recorded, and removes the dropped.
// A value waits in the object store, so a trial that resumes soon never reads the disk, and one that retention drops
// soon is never written.
import { get, type ObjectRef } from 'mobula';
import { ObjectStoreFullError, TuneError } from '../../common/errors.js';
import type { CheckpointRecord, TrialState } from '../core/state.js';
import type { Content } from '../trainable/checkpoint.js';
import { CheckpointFiles } from './checkpoint-files.js';
import { copyTree, localFiles, orIfMissing } from './files.js';
import type { Site } from './site.js';

const MIN_BACKLOG_COUNT = 2;
const MAX_BACKLOG_COUNT = 256;
/** Until a checkpoint has been written, each counts as this share of the backlog. */
const FIRST_SHARE = 1 / 4;

export interface Entry {
  readonly trial: TrialState;
  readonly files: CheckpointFiles;
  /** Its value, until that is on disk. */
  ref?: ObjectRef<unknown>;
  /** Resolves once a copy that is on its way has arrived. */
  arrival?: Promise<void>;
  /** Whether the saved state names it, or is about to. */
  isRecorded: boolean;
  isDropped: boolean;
  /** How many readers and writers need it to stay. */
  holds: number;
}

export interface VaultHost {
  /** Saves the state now, which empties the backlog. */
  commit(): Promise<void>;
  fail(error: unknown): void;
}

export class Vault {
  /** How much may wait to be written. */
  backlogLimitBytes = Infinity;
  readonly #site: Site;
  readonly #host: VaultHost;
  readonly #entries = new WeakMap<CheckpointRecord, Entry>();
  /** Not yet safe on disk. */
  readonly #backlog = new Set<Entry>();
  /** Dropped, but named by the saved state until the next commit. */
  readonly #obsolete: Entry[] = [];
  /** Copies and removals that are under way. */
  readonly #chores = new Set<Promise<void>>();
  readonly #roomWaiters: (() => void)[] = [];
  #comingCount = 0;
  #typicalBytes: number | undefined;

  constructor(site: Site, host: VaultHost) {
    this.#site = site;
    this.#host = host;
  }

  addValue(trial: TrialState, record: CheckpointRecord, ref: ObjectRef<unknown>): void {
    this.#add(trial, record).ref = ref;
  }

  async addDirectory(
    trial: TrialState,
    record: CheckpointRecord,
    fill: (to: string) => Promise<void>,
  ): Promise<void> {
    await new CheckpointFiles(this.#site, trial, record).create(fill);
    this.#add(trial, record);
  }

  copy(source: TrialState, original: CheckpointRecord, trial: TrialState, record: CheckpointRecord): void {
    const from = this.#entryOf(source, original);
    const entry = this.#add(trial, record);
    entry.ref = from.ref?.clone();
    if (entry.ref) return;
    const letGo = [this.hold(source, original), this.hold(trial, record)];
    // The copy of one that has gone missing is empty, which is found out as any other damage is.
    const fill = (to: string): Promise<void> =>
      orIfMissing(copyTree(localFiles, from.files.path, localFiles, to), undefined);
    entry.arrival = Promise.resolve(from.arrival)
      .then(() => from.files.fetch())
      .then(() => entry.files.create(fill))
      .finally(() => letGo.forEach((each) => each()));
    this.#track(entry.arrival);
  }

  discard(trial: TrialState, record: CheckpointRecord): void {
    const entry = this.#entryOf(trial, record);
    entry.isDropped = true;
    // Its files may still be read, but no commit will write them.
    if (!entry.isRecorded && !entry.ref) this.#leaveBacklog(entry);
    this.#clearIfUnused(entry);
  }

  /** It stays, even if it is dropped, until the returned function is called. */
  hold(trial: TrialState, record: CheckpointRecord): () => void {
    const entry = this.#entryOf(trial, record);
    entry.holds++;
    return () => {
      entry.holds--;
      this.#clearIfUnused(entry);
    };
  }

  /** Hold it for as long as its files are read. */
  async open(trial: TrialState, record: CheckpointRecord): Promise<Content> {
    const entry = this.#entryOf(trial, record);
    if (entry.ref) return { kind: 'value', ref: entry.ref.clone() };
    await entry.arrival;
    return this.#withStoreRoom(() => entry.files.open());
  }

  /** The value, as a copy that holds nothing in the store, or the directory's path. */
  async read(trial: TrialState, record: CheckpointRecord): Promise<unknown> {
    const { ref, arrival, files } = this.#entryOf(trial, record);
    const letGo = this.hold(trial, record);
    if (!ref)
      return Promise.resolve(arrival)
        .then(() => files.read())
        .finally(letGo);
    using own = ref.clone();
    return await get(own, { copy: true }).finally(letGo);
  }

  /** Has `receive` add a checkpoint, once the backlog has room for it. */
  async admit<T>(receive: () => Promise<T>): Promise<T> {
    if (this.#isFull) await this.#room();
    this.#comingCount++;
    return this.#withStoreRoom(receive).finally(() => this.#comingCount--);
  }

  async #room(): Promise<void> {
    await Promise.race([
      new Promise<void>((resolve) => this.#roomWaiters.push(resolve)),
      this.#host.commit(),
    ]);
  }

  /** If the store is too full for the work, and the backlog is part of the reason, writes that out and tries again. */
  async #withStoreRoom<T>(work: () => Promise<T>): Promise<T> {
    for (;;) {
      const hadBacklog = this.#backlog.size > 0;
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof ObjectStoreFullError) || !(hadBacklog || this.#backlog.size > 0)) throw error;
        await this.#host.commit();
      }
    }
  }

  /** Begins a commit. It must `write` the fresh ones before its transaction, and `remove` the obsolete after it. */
  claim(): { fresh: Entry[]; obsolete: Entry[] } {
    // One whose arrival the trial's state does not show yet belongs to the next commit.
    const fresh = [...this.#backlog].filter(
      (entry) => !entry.isDropped && entry.trial.saving !== entry.files.record,
    );
    for (const entry of fresh) {
      entry.isRecorded = true;
      entry.holds++;
    }
    return { fresh, obsolete: this.#obsolete.splice(0) };
  }

  async write(entry: Entry): Promise<void> {
    const { trial, files, ref } = entry;
    try {
      await (ref ? files.writeValue(ref) : entry.arrival);
      this.#typicalBytes = Math.max(await files.secure(), (this.#typicalBytes ?? 0) * 0.9);
    } catch (cause) {
      const problem = `Trial ${trial.id}'s ${files.record.name} cannot be written: ${(cause as Error).message}`;
      throw new TuneError(problem, { cause });
    }
    this.#leaveBacklog(entry);
    entry.holds--;
    this.#clearIfUnused(entry);
  }

  remove({ files }: Entry): void {
    this.#track(this.#site.remove(files.key));
  }

  get hasObsolete(): boolean {
    return this.#obsolete.length > 0;
  }

  /** Lets go of all that is still unwritten. */
  async close(): Promise<void> {
    for (const entry of this.#backlog) this.#leaveBacklog(entry);
    while (this.#chores.size > 0) await Promise.all(this.#chores);
  }

  #track(work: Promise<void>): void {
    const chore = work.catch((error) => this.#host.fail(error)).finally(() => this.#chores.delete(chore));
    this.#chores.add(chore);
  }

  get #isFull(): boolean {
    const fitting =
      this.#typicalBytes === undefined ? 1 / FIRST_SHARE : this.backlogLimitBytes / this.#typicalBytes;
    const limit = Math.min(MAX_BACKLOG_COUNT, Math.max(MIN_BACKLOG_COUNT, fitting));
    return this.#backlog.size > 0 && this.#backlog.size + this.#comingCount >= limit;
  }

  #add(trial: TrialState, record: CheckpointRecord): Entry {
    const entry = this.#entryOf(trial, record);
    entry.isRecorded = false;
    this.#backlog.add(entry);
    return entry;
  }

  /** One that is met for the first time comes from an earlier run. */
  #entryOf(trial: TrialState, record: CheckpointRecord): Entry {
    let entry = this.#entries.get(record);
    if (!entry) {
      const files = new CheckpointFiles(this.#site, trial, record);
      this.#entries.set(record, (entry = { trial, files, isRecorded: true, isDropped: false, holds: 0 }));
    }
    return entry;
  }

  #clearIfUnused(entry: Entry): void {
    if (!entry.isDropped || entry.holds > 0) return;
    if (entry.isRecorded) this.#obsolete.push(entry);
    else if (!entry.ref) this.remove(entry);
    this.#leaveBacklog(entry);
  }

  #leaveBacklog(entry: Entry): void {
    entry.ref?.release();
    entry.ref = undefined;
    if (this.#backlog.delete(entry)) this.#roomWaiters.shift()?.();
  }
}
