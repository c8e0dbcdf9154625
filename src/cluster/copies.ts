// Objects whose bytes lie on another node: fetches them into the store on demand, and finds them again after a loss.
import { ObjectLostError } from '../common/errors.js';
import { setTimeout } from '../common/timers.js';
import { formatId, HandleKind, type Holding } from '../store/handles.js';
import { Charge, HoldKind, Outcome, type Id } from '../store/native.js';
import type { Cluster } from './cluster.js';
import type { Address } from './messages.js';

/** Where an object's bytes are. A result that was made again may have another size. */
export interface Location {
  at: Address;
  sizeBytes: number;
  streamBytes: number;
}

interface Fetch {
  done: Promise<void>;
  /** Resolves if the bytes are not where they were. */
  detour: Promise<'lost'>;
}

/** A fetched object is safe for this long, in which whoever asked for it reads it. */
const FETCHED_PIN_MS = 10;

export class Copies {
  readonly #cluster: Cluster;
  readonly #sources = new Map<Id, Address>();
  /** Those whose bytes are here as well, oldest first. */
  readonly #present = new Set<Id>();
  readonly #fetches = new Map<Id, Fetch>();
  /** The calls that made lost results again, and hold their bytes. */
  readonly #substitutes = new Map<Id, Holding>();
  readonly #rebuilds = new Map<Id, Promise<Location>>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  sourceOf(id: Id): Address | undefined {
    return this.#sources.get(id);
  }

  setSource(id: Id, source: Address): void {
    this.#sources.set(id, source);
  }

  addressOf(id: Id): Address {
    const source = this.#sources.get(id);
    return source && !(this.#cluster.isDead(source[0]) && this.#isHere(id))
      ? source
      : [this.#cluster.node.id, id];
  }

  /** The node that held the original for this one has died, so a copy here is the only one to count on. */
  orphan(id: Id, lender: string): void {
    if (!this.#sources.has(id) || this.#substitutes.has(id)) return;
    this.#sources.set(id, [lender, 0]);
  }

  forget(id: Id): void {
    this.#sources.delete(id);
    this.#present.delete(id);
    this.#substitutes.get(id)?.release();
    this.#substitutes.delete(id);
  }

  fetch(id: Id): Fetch {
    let fetch = this.#fetches.get(id);
    if (fetch) return fetch;
    let onDetour!: (value: 'lost') => void;
    const detour = new Promise<'lost'>((resolve) => (onDetour = resolve));
    const done = this.#fetch(id, () => onDetour('lost')).finally(() => this.#fetches.delete(id));
    this.#fetches.set(id, (fetch = { done, detour }));
    return fetch;
  }

  /** Where an object is, now that it is not on the node `lost`. Rejects with `ObjectLostError`. */
  async locate(id: Id, lost: string): Promise<Location> {
    const { loans, native, node, rpc } = this.#cluster;
    const info = native.describe(id);
    if (!info) throw lostError(id, lost);
    const sizes = { sizeBytes: info.sizeBytes, streamBytes: info.streamBytes };
    if (this.#isHere(id)) return { at: [node.id, id], ...sizes };
    const source = this.#sources.get(id);
    if (source && source[0] !== lost && !this.#cluster.isDead(source[0])) return { at: source, ...sizes };
    const home = loans.homeOf(id);
    if (home)
      return rpc
        .ask(home[0], 'locate', home[1], lost)
        .catch((cause) => Promise.reject(lostError(id, lost, cause)));
    if (!this.#rebuilds.has(id))
      this.#rebuilds.set(
        id,
        this.#rebuild(id, lost).finally(() => this.#rebuilds.delete(id)),
      );
    return this.#rebuilds.get(id)!;
  }

  /** Fetches what lies on a node that is about to leave, as far as there is room. */
  async evacuate(leaving: string): Promise<void> {
    const ids = [...this.#sources].filter(([, [node]]) => node === leaving).map(([id]) => id);
    for (const id of ids) await this.fetch(id).done.catch(() => {});
  }

  evict(neededBytes: number): void {
    const { native, roster } = this.#cluster;
    for (const id of this.#present) {
      if (neededBytes <= 0) return;
      const sizeBytes = native.describe(id)?.sizeBytes ?? 0;
      if (!roster.view.has(this.#sources.get(id)![0]) || !native.evict(id)) continue;
      this.#present.delete(id);
      neededBytes -= sizeBytes;
    }
  }

  #isHere(id: Id): boolean {
    const { native, node } = this.#cluster;
    return native.describe(id)?.isAbsent === false || node.spill?.has(id) === true;
  }

  async #fetch(id: Id, onDetour: () => void): Promise<void> {
    const { native, store } = this.#cluster;
    const info = native.describe(id);
    if (!info || this.#isHere(id)) return;
    const holding = store.hold(id, HandleKind.Ref);
    try {
      let location: Location = { ...info, at: this.#sources.get(id)! };
      for (const tried = new Set<string>(); !(await this.#pull(id, location));) {
        const [lost] = location.at;
        if (tried.has(location.at.join())) throw lostError(id, lost);
        tried.add(location.at.join());
        onDetour();
        location = await this.locate(id, lost);
        this.#sources.set(id, location.at);
      }
      native.publish(id, Outcome.Value);
      this.#present.add(id);
      const pin = native.hold(id, HoldKind.Pin);
      setTimeout(() => native.release(pin), FETCHED_PIN_MS);
    } finally {
      holding.release();
    }
  }

  async #pull(id: Id, { at: [from, block], sizeBytes, streamBytes }: Location): Promise<boolean> {
    const { mesh, native, store } = this.#cluster;
    const isWanted = (): boolean => !this.#cluster.isDead(from);
    if (!isWanted()) return false;
    await store.writer.allocate({ id, sizeBytes, charge: Charge.Pool }, streamBytes);
    const write = (offset: number, chunk: Uint8Array): void => native.write(id, offset, chunk);
    const isWhole = await mesh.bulk.pull({ from, block, sizeBytes, write, isWanted });
    if (!isWhole) native.evict(id);
    return isWhole;
  }

  async #rebuild(id: Id, lost: string): Promise<Location> {
    const { lineage, native } = this.#cluster;
    const substitute = await lineage.rebuild(id).catch((cause) => Promise.reject(lostError(id, lost, cause)));
    const { sizeBytes, streamBytes } = native.describe(substitute.id)!;
    const at = this.addressOf(substitute.id);
    this.#substitutes.get(id)?.release();
    this.#substitutes.set(id, substitute);
    this.#sources.set(id, at);
    if (!native.describe(id)) this.forget(id);
    return { at, sizeBytes, streamBytes };
  }
}

function lostError(id: Id, node: string, cause?: Error): Error {
  if (cause instanceof ObjectLostError) return cause;
  const why = cause ? ` ${cause.message}` : '';
  return new ObjectLostError(
    `The object ${formatId(id)} was lost with node ${node}.${why}`,
    cause && { cause },
  );
}
