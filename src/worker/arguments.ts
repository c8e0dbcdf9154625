// Turns a call's stored arguments into values: each ref that is a whole argument becomes what it refers to.
import { ObjectStoreFullError } from '../common/errors.js';
import { formatSize } from '../common/sizes.js';
import type { Client } from '../protocol/client.js';
import { Dependency } from '../store/handles.js';
import { addon, type Id } from '../store/native.js';
import { ABSENT, type Viewer } from '../store/reader.js';
import type { Call } from './call.js';

export class ArgumentReader {
  /** Set in a task worker. */
  views: ViewCache | undefined;
  readonly #client: Client;

  constructor(client: Client) {
    this.#client = client;
  }

  /** Returns a promise only if something must first be brought into the store. */
  read({ id, argumentBytes, box }: Call, saved: Buffer | undefined): unknown[] | Promise<unknown[]> {
    const { reader } = this.#client.store;
    if (argumentBytes === 0) return this.readBox(box);
    return this.#resolve(reader.readInlineArguments(id, argumentBytes, saved));
  }

  readBox(box: Id): unknown[] | Promise<unknown[]> {
    const { reader } = this.#client.store;
    const args = reader.read(box, reader.view);
    if (args !== ABSENT) return this.#resolve(args as unknown[]);
    return this.#client.fetch(box, reader.view).then(({ value }) => this.#resolve(value as unknown[]));
  }

  #resolve(args: unknown[]): unknown[] | Promise<unknown[]> {
    const { reader } = this.#client.store;
    const viewer = this.views?.view ?? reader.view;
    let absent: number[] | undefined;
    let ids: Id[] | undefined;
    for (let position = 0; position < args.length; position++) {
      const argument = args[position];
      if (!(argument instanceof Dependency)) continue;
      (ids ??= []).push(argument.id);
      const value = reader.read(argument.id, viewer);
      if (value === ABSENT) (absent ??= []).push(position);
      else args[position] = value;
    }
    return absent ? this.#fetch(args, absent, ids!, viewer) : args;
  }

  async #fetch(args: unknown[], positions: number[], ids: Id[], viewer: Viewer): Promise<unknown[]> {
    this.#checkFit(ids);
    const fetchOne = async (position: number): Promise<void> => {
      args[position] = (await this.#client.fetch((args[position] as Dependency).id, viewer)).value;
    };
    await Promise.all(positions.map(fetchOne));
    return args;
  }

  #checkFit(ids: Id[]): void {
    const { native } = this.#client.store;
    const { capacityBytes } = native.usage();
    const infos = [...new Set(ids)].map((id) => native.describe(id)!);
    // Only arrays stay in the store once they are read.
    const neededBytes = infos.reduce((sum, { sizeBytes, streamBytes }) => sum + sizeBytes - streamBytes, 0);
    if (neededBytes <= capacityBytes) return;
    const message =
      `Failed to put a call's arguments in the store together: they take ${formatSize(neededBytes)}, and it holds ` +
      `${formatSize(capacityBytes)}. Pass the refs inside an array and get() them one at a time, or raise objectStoreMemory.`;
    throw Object.assign(new ObjectStoreFullError(message), {
      requestedBytes: neededBytes,
      limitBytes: capacityBytes,
    });
  }
}

interface CachedView {
  buffer: WeakRef<ArrayBuffer>;
  /** While the process's count of page faults stays at this, nothing can have written to it. */
  cleanAtFaults: number;
  lentTo: number;
}

const CACHED_VIEWS = 64;

/** Hands a task the views that an earlier one left unwritten: touching a new mapping's pages costs far more than a call. */
export class ViewCache {
  readonly #views = new Map<string, CachedView>();
  readonly #make: Viewer;
  #callNumber = 0;

  constructor(make: Viewer) {
    this.#make = make;
  }

  nextCall(): void {
    this.#callNumber++;
  }

  readonly view: Viewer = (id, offset, sizeBytes) => {
    const key = `${id}:${offset}`;
    const faults = addon().pageFaultCount();
    const cached = this.#views.get(key);
    const kept = cached && cached.lentTo !== this.#callNumber && cached.buffer.deref();
    if (
      kept &&
      kept.byteLength === sizeBytes &&
      (cached.cleanAtFaults === faults || addon().isUnwritten(kept))
    ) {
      cached.cleanAtFaults = faults;
      cached.lentTo = this.#callNumber;
      return kept;
    }
    const buffer = this.#make(id, offset, sizeBytes);
    if (this.#views.size === CACHED_VIEWS && !cached) this.#views.clear();
    if (buffer)
      this.#views.set(key, { buffer: new WeakRef(buffer), cleanAtFaults: faults, lentTo: this.#callNumber });
    return buffer;
  };
}
