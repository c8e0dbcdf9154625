// Moves objects to disk and back. The files have no names, so only this user can read them, and no crash leaves one.
import { closeSync, mkdirSync, openSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { InvalidArgumentError, ObjectLostError } from '../common/errors.js';
import { formatSize, GB, MB } from '../common/sizes.js';
import { setTimeout } from '../common/timers.js';
import type { NodeConfig } from '../protocol/messages.js';
import { uniqueKey } from '../protocol/specs.js';
import { DISK_THREADS, transfer } from '../store/disk.js';
import { formatId, HandleKind } from '../store/handles.js';
import { addon, Charge, HoldKind, Outcome, Survey, type Id } from '../store/native.js';
import type { Node } from './node.js';

interface SpillFile {
  fd: number;
  endOffset: number;
  copyCount: number;
}

/** An object's bytes on disk. They stay after a restore, so that spilling it again costs nothing. */
interface Copy {
  file: SpillFile;
  offset: number;
  sizeBytes: number;
  checksum: number;
}

/** A file is appended to until it is this large, and closed when its last copy goes. */
const FILE_BYTES = GB;
/** Each round frees at least this much of the store, since it begins with a collection. */
const BATCH_SHARE = 0.25;
const MAX_BATCH_BYTES = 256 * MB;
const MAX_BATCH_OBJECTS = 65_536;
/** A restored object is safe for this long, in which whoever asked for it reads it. */
const RESTORED_PIN_MS = 10;

export class Spill {
  /** On disk. */
  bytes = 0;
  /** Why the last round could not write all that it should. */
  obstacle: string | undefined;

  readonly #node: Node;
  readonly #directory: string;
  readonly #maxBytes: number;
  readonly #copies = new Map<Id, Copy>();
  readonly #restoring = new Map<Id, Promise<void>>();
  #file: SpillFile | undefined;
  #round: Promise<void> | undefined;

  constructor(node: Node, { directory, maxBytes }: NonNullable<NodeConfig['spill']>) {
    this.#node = node;
    this.#directory = directory;
    this.#maxBytes = maxBytes;
    try {
      closeSync(this.#openFile().fd);
    } catch (cause) {
      const reason = (cause as Error).message;
      throw new InvalidArgumentError(
        `init(): cannot spill to ${directory} (${reason}). Give "spill" another directory.`,
        { cause },
      );
    }
  }

  /** Frees at least so many bytes if it can, least recently used first. */
  free(neededBytes: number): Promise<void> {
    return (this.#round ??= this.#free(neededBytes).finally(() => (this.#round = undefined)));
  }

  restore(id: Id): Promise<void> {
    let restoring = this.#restoring.get(id);
    if (!restoring)
      this.#restoring.set(id, (restoring = this.#restore(id).finally(() => this.#restoring.delete(id))));
    return restoring;
  }

  forget(id: Id): void {
    const copy = this.#copies.get(id);
    if (this.#copies.delete(id)) this.#erase(copy!);
  }

  async #free(neededBytes: number): Promise<void> {
    const { native } = this.#node;
    let leftBytes = Math.max(
      neededBytes,
      Math.min(native.usage().capacityBytes * BATCH_SHARE, MAX_BATCH_BYTES),
    );
    const batches: { id: Id; pin: number; copy: Copy }[][] = Array.from({ length: DISK_THREADS }, () => []);
    this.obstacle = undefined;
    try {
      for (const [position, id] of native.survey(Survey.Spillable, 0, MAX_BATCH_OBJECTS).entries()) {
        if (leftBytes <= 0) break;
        const sizeBytes = native.describe(id)?.sizeBytes ?? 0;
        if (this.#copies.has(id)) leftBytes -= native.evict(id) ? sizeBytes : 0;
        else if (this.bytes + sizeBytes > this.#maxBytes) {
          this.obstacle = `Spill has reached its maxBytes of ${formatSize(this.#maxBytes)}.`;
        } else {
          const copy = this.#place(sizeBytes);
          const pin = native.hold(id, HoldKind.Pin);
          if (pin) batches[position % DISK_THREADS].push({ id, pin, copy });
          else this.#erase(copy);
          leftBytes -= sizeBytes;
        }
      }
    } catch (error) {
      this.#blame(error);
    }
    await Promise.all(batches.filter((batch) => batch.length > 0).map((batch) => this.#write(batch)));
  }

  async #write(batch: { id: Id; pin: number; copy: Copy }[]): Promise<void> {
    const { native, store } = this.#node;
    const transfers = batch.map(({ id, copy: { file, offset, sizeBytes } }) => ({
      from: { fd: store.fd, offset: native.fileOffset(id) },
      to: { fd: file.fd, offset },
      sizeBytes,
    }));
    const checksums = await transfer(transfers).catch((error: unknown) => this.#blame(error));
    for (const [position, { id, pin, copy }] of batch.entries()) {
      native.release(pin);
      // Someone may have taken a view meanwhile, or let the object go.
      if (checksums && native.evict(id)) this.#copies.set(id, { ...copy, checksum: checksums[position] });
      else this.#erase(copy);
    }
  }

  #blame(error: unknown): undefined {
    this.obstacle = `Spilling to ${this.#directory} failed (${(error as Error).message}).`;
  }

  async #restore(id: Id): Promise<void> {
    const { native, store } = this.#node;
    const info = native.describe(id);
    if (!info?.isAbsent) return;
    const holding = store.hold(id, HandleKind.Ref);
    try {
      const { file, offset, sizeBytes, checksum } = this.#copies.get(id)!;
      await store.writer.allocate({ id, sizeBytes, charge: Charge.Pool }, info.streamBytes);
      const to = { fd: store.fd, offset: native.fileOffset(id) };
      const found = await transfer([{ from: { fd: file.fd, offset }, to, sizeBytes }]).catch(
        (error: Error) => error,
      );
      if (found instanceof Error || found[0] !== checksum) {
        native.evict(id);
        const reason = found instanceof Error ? found.message : 'its checksum is wrong';
        throw new ObjectLostError(
          `The spilled object ${formatId(id)} cannot be read back from ${this.#directory}: ${reason}.`,
        );
      }
      native.publish(id, Outcome.Value);
      const pin = native.hold(id, HoldKind.Pin);
      setTimeout(() => native.release(pin), RESTORED_PIN_MS);
    } finally {
      holding.release();
    }
  }

  #openFile(): SpillFile {
    mkdirSync(this.#directory, { recursive: true });
    const path = join(this.#directory, `mobula-spill-${uniqueKey()}`);
    const fd = openSync(path, 'wx+', 0o600);
    unlinkSync(path);
    return { fd, endOffset: 0, copyCount: 0 };
  }

  #place(sizeBytes: number): Copy {
    if (!this.#file || this.#file.endOffset >= FILE_BYTES) this.#file = this.#openFile();
    const file = this.#file;
    const offset = file.endOffset;
    file.endOffset += sizeBytes;
    file.copyCount++;
    this.bytes += sizeBytes;
    return { file, offset, sizeBytes, checksum: 0 };
  }

  #erase({ file, offset, sizeBytes }: Copy): void {
    this.bytes -= sizeBytes;
    if (--file.copyCount > 0) return addon().punchPages(file.fd, offset, offset + sizeBytes);
    closeSync(file.fd);
    if (this.#file === file) this.#file = undefined;
  }
}
