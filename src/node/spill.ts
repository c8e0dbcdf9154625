// Moves objects to disk and back.
import { InvalidArgumentError, ObjectLostError, ObjectStoreFullError } from '../common/errors.js';
import { formatSize, MB } from '../common/sizes.js';
import { setTimeout } from '../common/timers.js';
import type { NodeConfig } from '../protocol/messages.js';
import { DISK_THREADS, transfer, type Transfer } from '../store/disk.js';
import { formatId, HandleKind, Holding } from '../store/handles.js';
import { Charge, HoldKind, Outcome, Phase, Role, Survey, type EntryInfo, type Id } from '../store/native.js';
import { ObjectRef } from '../store/ref.js';
import type { Node } from './node.js';
import { SpillFiles, type Extent } from './spill-files.js';

/** Part of an object's bytes on disk. They stay after a restore, so that spilling it again costs nothing. */
interface Piece {
  /** Which thread writes it. */
  lane: number;
  offsetInObject: number;
  extent: Extent;
  checksum?: number;
}

interface Ends {
  inStore: Transfer['from'];
  onDisk: Transfer['to'];
  sizeBytes: number;
}

interface Victim {
  id: Id;
  pin: number;
  pieces: Piece[];
}

/** From this size an object is cut up, so that all threads share in writing and reading it. */
const SPLIT_BYTES = MB;
/** Each round frees at least this much of the store, since it begins with a collection. */
const BATCH_SHARE = 0.25;
const MAX_BATCH_BYTES = 256 * MB;
const MAX_BATCH_OBJECTS = 65_536;
/** A restored object is safe for this long, in which whoever asked for it reads it. */
const RESTORED_PIN_MS = 10;

export class Spill {
  /** Why the last round could not write all that it should. */
  obstacle: string | undefined;

  readonly #node: Node;
  readonly #directory: string;
  readonly #maxBytes: number;
  readonly #files: SpillFiles;
  readonly #copies = new Map<Id, Piece[]>();
  readonly #restoring = new Map<Id, Promise<void>>();
  #nextLane = 0;
  #round: Promise<void> | undefined;

  constructor(node: Node, { directory, maxBytes }: NonNullable<NodeConfig['spill']>) {
    this.#node = node;
    this.#directory = directory;
    this.#maxBytes = maxBytes;
    try {
      this.#files = new SpillFiles(directory);
    } catch (cause) {
      const reason = (cause as Error).message;
      throw new InvalidArgumentError(
        `init(): cannot spill to ${directory} (${reason}). Give "spill" another directory.`,
        { cause },
      );
    }
  }

  /** On disk. */
  get bytes(): number {
    return this.#files.usedBytes;
  }

  has(id: Id): boolean {
    return this.#copies.has(id);
  }

  /** Frees at least so many bytes if it can, least recently used first. */
  free(neededBytes: number): Promise<void> {
    return (this.#round ??= this.#free(neededBytes).finally(() => (this.#round = undefined)));
  }

  /**
   * Brings an object back. If the store has no room, as when the disk is full too, it resolves to a stand-in: the same
   * bytes outside the store's capacity, to be copied and released at once. So what was stored can always be read.
   */
  async restore(id: Id): Promise<ObjectRef | undefined> {
    const info = this.#node.native.describe(id);
    if (!info?.isAbsent) return undefined;
    const holding = this.#node.store.hold(id, HandleKind.Ref);
    try {
      if (!this.#restoring.has(id)) {
        this.#restoring.set(
          id,
          this.#restore(info).finally(() => this.#restoring.delete(id)),
        );
      }
      return void (await this.#restoring.get(id));
    } catch (error) {
      if (!(error instanceof ObjectStoreFullError)) throw error;
      return await this.#standIn(info);
    } finally {
      holding.release();
    }
  }

  forget(id: Id): void {
    this.#erase(this.#copies.get(id) ?? []);
    this.#copies.delete(id);
  }

  async #free(neededBytes: number): Promise<void> {
    const { native } = this.#node;
    let leftBytes = Math.max(
      neededBytes,
      Math.min(native.usage().capacityBytes * BATCH_SHARE, MAX_BATCH_BYTES),
    );
    const victims: Victim[] = [];
    this.obstacle = undefined;
    try {
      for (const id of native.survey(Survey.Spillable, 0, MAX_BATCH_OBJECTS)) {
        if (leftBytes <= 0) break;
        const sizeBytes = native.describe(id)?.sizeBytes;
        if (!sizeBytes) continue;
        if (this.#copies.has(id)) leftBytes -= native.evict(id) ? sizeBytes : 0;
        else if (this.bytes + sizeBytes > this.#maxBytes) {
          this.obstacle = `Spill has reached its maxBytes of ${formatSize(this.#maxBytes)}.`;
        } else {
          const pin = native.hold(id, HoldKind.Pin);
          if (!pin) continue;
          victims.push({ id, pin, pieces: [] });
          this.#place(victims.at(-1)!, sizeBytes);
          leftBytes -= sizeBytes;
        }
      }
    } catch (error) {
      this.#blame(error);
      // No file could be opened for the last one.
      if (victims.length > 0) this.#finish(victims.pop()!, false);
    }
    await Promise.all(Array.from({ length: DISK_THREADS }, (_, lane) => this.#write(victims, lane)));
    for (const victim of victims) {
      this.#finish(
        victim,
        victim.pieces.every(({ checksum }) => checksum !== undefined),
      );
    }
  }

  #place({ pieces }: Victim, sizeBytes: number): void {
    const pieceBytes = sizeBytes < SPLIT_BYTES ? sizeBytes : Math.ceil(sizeBytes / DISK_THREADS);
    for (let offsetInObject = 0; offsetInObject < sizeBytes; offsetInObject += pieceBytes) {
      const lane = this.#nextLane++ % DISK_THREADS;
      const extent = this.#files.take(Math.min(pieceBytes, sizeBytes - offsetInObject), lane);
      pieces.push({ lane, offsetInObject, extent, checksum: undefined });
    }
  }

  async #write(victims: Victim[], lane: number): Promise<void> {
    const own = victims.flatMap(({ id, pieces }) =>
      pieces.filter((piece) => piece.lane === lane).map((piece) => ({ piece, ...this.#endsOf(id, piece) })),
    );
    if (own.length === 0) return;
    const transfers = own.map(({ inStore, onDisk, sizeBytes }) => ({ from: inStore, to: onDisk, sizeBytes }));
    const checksums = await transfer(transfers).catch((error: unknown) => this.#blame(error));
    own.forEach(({ piece }, position) => (piece.checksum = checksums?.[position]));
  }

  #finish({ id, pin, pieces }: Victim, isWritten: boolean): void {
    const { native } = this.#node;
    native.release(pin);
    // Someone may have taken a view meanwhile, or let the object go.
    if (isWritten && native.evict(id)) this.#copies.set(id, pieces);
    else this.#erase(pieces);
  }

  #erase(pieces: Piece[]): void {
    for (const { extent } of pieces) this.#files.give(extent);
  }

  #endsOf(id: Id, { offsetInObject, extent }: Piece): Ends {
    const { native, store } = this.#node;
    return {
      inStore: { fd: store.fd, offset: native.fileOffset(id) + offsetInObject },
      onDisk: { fd: extent.file.fd, offset: extent.offset },
      sizeBytes: extent.sizeBytes,
    };
  }

  #blame(error: unknown): undefined {
    this.obstacle = `Spilling to ${this.#directory} failed (${(error as Error).message}).`;
  }

  async #restore(info: EntryInfo): Promise<void> {
    const { native } = this.#node;
    try {
      await this.#readBack(info, info.id);
    } catch (error) {
      native.evict(info.id);
      throw error;
    }
    native.publish(info.id, Outcome.Value);
    const pin = native.hold(info.id, HoldKind.Pin);
    setTimeout(() => native.release(pin), RESTORED_PIN_MS);
  }

  async #standIn(info: EntryInfo): Promise<ObjectRef> {
    const { native, store } = this.#node;
    const holding = new Holding(store, native.create(Role.Control, 0), HandleKind.Ref, 0);
    await store.writer.abandonIfFails(holding, this.#readBack(info, holding.id));
    const outcome = info.phase === Phase.Error ? Outcome.QuietError : Outcome.Value;
    native.publish(holding.id, outcome, native.mentions(info.id, false));
    return new ObjectRef(holding);
  }

  async #readBack({ id, sizeBytes, streamBytes }: EntryInfo, into: Id): Promise<void> {
    await this.#node.store.writer.allocate({ id: into, sizeBytes, charge: Charge.Pool }, streamBytes);
    // None rejects, since the block may be freed only when no thread writes to it.
    const reading = this.#copies.get(id)!.map((piece) => {
      const { inStore, onDisk, sizeBytes } = this.#endsOf(into, piece);
      return transfer([{ from: onDisk, to: inStore, sizeBytes }]).then(
        ([checksum]) => (checksum === piece.checksum ? undefined : 'its checksum is wrong'),
        (error: Error) => error.message,
      );
    });
    const fault = (await Promise.all(reading)).find((reason) => reason !== undefined);
    if (fault === undefined) return;
    throw new ObjectLostError(
      `The spilled object ${formatId(id)} cannot be read back from ${this.#directory}: ${fault}.`,
    );
  }
}
