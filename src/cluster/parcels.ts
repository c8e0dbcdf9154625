// Describes a settled entry to another node, and settles an entry with such a description. Values are never decoded.
import { KB } from '../common/sizes.js';
import { Charge, Out, Outcome, Phase, Refusal, type Id } from '../store/native.js';
import type { Cluster } from './cluster.js';
import type { Address, Packed, Parcel } from './messages.js';

/** Arguments and results up to this size travel with their call. Larger ones stay until they are read. */
const INLINE_BYTES = 64 * KB;

export class Parcels {
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** The caller sees to it that the entry is held for the receiver. */
  pack(id: Id, to: string, inlineBytes: number): Packed {
    const { copies, loans, native } = this.#cluster;
    let outcome: Outcome = Outcome.Value;
    if (native.phase(id) === Phase.Error) {
      outcome = native.describe(id)!.isUnseen ? Outcome.Error : Outcome.QuietError;
      native.silence(id);
    }
    const { sizeBytes, streamBytes, bytes } = this.read(id, inlineBytes);
    const parcel: Parcel = { sizeBytes, streamBytes, outcome };
    const contents = native.mentions(id, false);
    if (contents.length > 0) parcel.contents = contents.map((content) => loans.export(content, to));
    if (!bytes) parcel.at = copies.addressOf(id);
    return { parcel, bytes };
  }

  /** For a call's arguments or result, which is lent only if its bytes stay behind. */
  give(id: Id, to: string): Packed {
    const packed = this.pack(id, to, INLINE_BYTES);
    if (!packed.bytes && this.#cluster.loans.lend(id, to)) packed.parcel.loan = id;
    return packed;
  }

  /** Its bytes too, if they are here and no more than the limit. */
  read(id: Id, limitBytes: number): { sizeBytes: number; streamBytes: number; bytes?: Buffer } {
    const { native, store } = this.#cluster;
    const length = native.read(id);
    const pin = store.out[Out.Hold];
    if (length > 0 && length <= limitBytes && pin === 0) {
      return { sizeBytes: length, streamBytes: length, bytes: store.reader.saveInlineArguments(length) };
    }
    const { sizeBytes, streamBytes } = native.describe(id)!;
    const bytes = pin !== 0 && sizeBytes <= limitBytes ? Buffer.allocUnsafe(sizeBytes) : undefined;
    if (bytes) native.copy(id, 0, bytes);
    if (pin !== 0) native.release(pin);
    return { sizeBytes, streamBytes, bytes };
  }

  /** Settles a claimed entry. Without room, it waits for some, unless the bytes can be had from `original` later. */
  unpack(id: Id, from: string, { parcel, bytes }: Packed, original?: Address): void {
    const { copies, loans, native, store } = this.#cluster;
    const { sizeBytes, streamBytes, outcome } = parcel;
    const contents = parcel.contents?.map((wire) => loans.import(wire, from));
    const release = (): void => contents?.forEach((holding) => holding.release());
    const publish = (present?: Uint8Array): void => {
      if (present) native.write(id, 0, present);
      native.publish(
        id,
        outcome,
        contents?.map((holding) => holding.id),
      );
      release();
    };
    const charge = outcome !== Outcome.Value && sizeBytes <= INLINE_BYTES ? Charge.Overdraft : Charge.Pool;
    if (bytes && native.allocate(id, sizeBytes, streamBytes, charge) === Refusal.None) return publish(bytes);

    const source = parcel.at ?? original;
    if (source) {
      if (parcel.loan) loans.owe(id, [from, parcel.loan], true);
      copies.setSource(id, source);
      native.markAbsent(id, sizeBytes, streamBytes);
      return publish();
    }
    store.writer.allocate({ id, sizeBytes, charge }, streamBytes).then(
      () => publish(bytes),
      (error: unknown) => {
        store.writer.fail([id], error, Outcome.Error);
        release();
      },
    );
  }
}
