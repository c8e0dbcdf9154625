// Moves objects to disk and back.
import { InvalidArgumentError, ObjectLostError, ObjectStoreFullError } from '../common/errors.js';
import { formatSize, MB } from '../common/sizes.js';
import { setTimeout } from '../common/timers.js';
import type { NodeConfig } from '../protocol/messages.js';
import { DISK_THREADS, transfer } from '../store/disk.js';
import { formatId, HandleKind, Holding } from '../store/handles.js';
import { Charge, HoldKind, Outcome, Phase, Role, Survey, type EntryInfo, type Id } from '../store/native.js';
import { ObjectRef } from '../store/ref.js';
import type { Node } from './node.js';
import { SpillFiles, type Extent } from './spill-files.js';

/** An object's bytes on disk. They stay after a restore, so that spilling it again costs nothing. */
interface Copy {
  extent: Extent;
  checksum: number;
}

interface Victim {
  id: Id;
  pin: number;
  extent: Extent;
}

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
  readonly #copies = new Map<Id, Copy>();
  readonly #restoring = new Map<Id, Promise<void>>();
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
    const copy = this.#copies.get(id);
    if (this.#copies.delete(id)) this.#files.give(copy!.extent);
  }

  async #free(neededBytes: number): Promise<void> {
    const { native } = this.#node;
    let leftBytes = Math.max(
      neededBytes,
      Math.min(native.usage().capacityBytes * BATCH_SHARE, MAX_BATCH_BYTES),
    );
    const batches: Victim[][] = Array.from({ length: DISK_THREADS }, () => []);
    this.obstacle = undefined;
    try {
      for (const [position, id] of native.survey(Survey.Spillable, 0, MAX_BATCH_OBJECTS).entries()) {
        if (leftBytes <= 0) break;
        const sizeBytes = native.describe(id)?.sizeBytes;
        if (!sizeBytes) continue;
        if (this.#copies.has(id)) leftBytes -= native.evict(id) ? sizeBytes : 0;
        else if (this.bytes + sizeBytes > this.#maxBytes) {
          this.obstacle = `Spill has reached its maxBytes of ${formatSize(this.#maxBytes)}.`;
        } else {
          const extent = this.#files.take(sizeBytes);
          const pin = native.hold(id, HoldKind.Pin);
          if (pin) batches[position % DISK_THREADS].push({ id, pin, extent });
          else this.#files.give(extent);
          leftBytes -= sizeBytes;
        }
      }
    } catch (error) {
      this.#blame(error);
    }
    await Promise.all(batches.filter((batch) => batch.length > 0).map((batch) => this.#write(batch)));
  }

  async #write(batch: Victim[]): Promise<void> {
    const { native, store } = this.#node;
    const transfers = batch.map(({ id, extent: { file, offset, sizeBytes } }) => ({
      from: { fd: store.fd, offset: native.fileOffset(id) },
      to: { fd: file.fd, offset },
      sizeBytes,
    }));
    const checksums = await transfer(transfers).catch((error: unknown) => this.#blame(error));
    for (const [position, { id, pin, extent }] of batch.entries()) {
      native.release(pin);
      // Someone may have taken a view meanwhile, or let the object go.
      if (checksums && native.evict(id)) this.#copies.set(id, { extent, checksum: checksums[position] });
      else this.#files.give(extent);
    }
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

  async #readBack({ id, streamBytes }: EntryInfo, into: Id): Promise<void> {
    const { native, store } = this.#node;
    const { extent, checksum } = this.#copies.get(id)!;
    const { file, offset, sizeBytes } = extent;
    const lost = (reason: string): Error =>
      new ObjectLostError(
        `The spilled object ${formatId(id)} cannot be read back from ${this.#directory}: ${reason}.`,
      );
    await store.writer.allocate({ id: into, sizeBytes, charge: Charge.Pool }, streamBytes);
    const to = { fd: store.fd, offset: native.fileOffset(into) };
    const [found] = await transfer([{ from: { fd: file.fd, offset }, to, sizeBytes }]).catch((error: Error) =>
      Promise.reject(lost(error.message)),
    );
    if (found !== checksum) throw lost('its checksum is wrong');
  }
}
