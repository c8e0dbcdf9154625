// Carries batches of bytes to one other node in order and exactly once, over a transport that loses packets.
// It has no clock and does no I/O: its owner publishes what it emits and calls `tick`.

/** Nodes that differ in this refuse each other. Raise it whenever a message or a stored frame changes. */
export const PROTOCOL_VERSION = 1;

// A packet: version (1 byte), flags (1), its number (6), the number that its sender expects next (6), data.
const HEADER_BYTES = 14;
const DATA = 1;
/** Ends a batch. */
const LAST = 2;
/** Asks for an answer, so that a lost packet is noticed even when none follows it. */
const POLL = 4;
/** Asks for everything again from the expected number on. */
const REWIND = 8;

/** NATS cuts off a subscriber that is 64 MB behind. */
const WINDOW_BYTES = 4 * 1024 * 1024;

export interface LinkEnds {
  chunkBytes: number;
  publish(packet: Uint8Array): void;
  deliver(batch: Buffer): void;
}

export class Link {
  readonly #ends: LinkEnds;
  /** Packets by number, from `#acknowledged` up to `#numbered`. Those below `#transmitted` have been published. */
  readonly #outbox = new Map<number, Buffer>();
  #acknowledged = 0;
  #transmitted = 0;
  #numbered = 0;
  #inFlightBytes = 0;
  #acknowledgedAtTick = -1;

  #expected = 0;
  #parts: Uint8Array[] = [];
  #unacknowledgedBytes = 0;
  #rewoundAt = -1;

  constructor(ends: LinkEnds) {
    this.#ends = ends;
  }

  /** Whether the other node has everything that was sent. */
  get isSettled(): boolean {
    return this.#outbox.size === 0;
  }

  send(batch: Buffer): void {
    const { chunkBytes } = this.#ends;
    for (let start = 0; start < batch.length; start += chunkBytes) {
      const end = Math.min(start + chunkBytes, batch.length);
      const packet = newPacket(end === batch.length ? DATA | LAST : DATA, this.#numbered, end - start);
      batch.copy(packet, HEADER_BYTES, start, end);
      this.#outbox.set(this.#numbered++, packet);
    }
    this.#transmit();
  }

  /** False for what is not a packet of this link. */
  receive(data: Uint8Array): boolean {
    if (data.length < HEADER_BYTES || data[0] !== PROTOCOL_VERSION) return false;
    const packet = Buffer.from(data.buffer, data.byteOffset, data.length);
    const flags = packet[1];
    const number = packet.readUIntLE(2, 6);
    const acknowledged = packet.readUIntLE(8, 6);
    if (acknowledged > this.#transmitted) return false;

    this.#forget(acknowledged);
    if (flags & REWIND) {
      for (let n = this.#acknowledged; n < this.#transmitted; n++) this.#publish(this.#outbox.get(n)!);
    }
    this.#transmit();

    if (flags & DATA && number === this.#expected) {
      this.#accept(packet.subarray(HEADER_BYTES), (flags & LAST) !== 0);
    } else if (number > this.#expected && (flags & POLL || this.#rewoundAt !== this.#expected)) {
      this.#rewoundAt = this.#expected;
      this.#signal(REWIND);
    } else if (flags & POLL) {
      this.#signal(0);
    }
    return true;
  }

  /** After either side may have missed packets: a reconnection, or the start. */
  resynchronize(): void {
    this.#signal(POLL | REWIND);
  }

  /** Call a few times a second. A silent peer is polled, never flooded with copies. */
  tick(): void {
    const isStuck = !this.isSettled && this.#acknowledged === this.#acknowledgedAtTick;
    this.#acknowledgedAtTick = this.isSettled ? -1 : this.#acknowledged;
    if (isStuck) this.#signal(POLL);
    else if (this.#unacknowledgedBytes > 0) this.#signal(0);
  }

  #accept(part: Buffer, isLast: boolean): void {
    this.#expected++;
    this.#unacknowledgedBytes += HEADER_BYTES + part.length;
    if (this.#unacknowledgedBytes >= WINDOW_BYTES / 4) this.#signal(0);
    this.#parts.push(part);
    if (!isLast) return;
    const batch = this.#parts.length === 1 ? part : Buffer.concat(this.#parts);
    this.#parts = [];
    this.#ends.deliver(batch);
  }

  #forget(upTo: number): void {
    for (; this.#acknowledged < upTo; this.#acknowledged++) {
      this.#inFlightBytes -= this.#outbox.get(this.#acknowledged)!.length;
      this.#outbox.delete(this.#acknowledged);
    }
  }

  #transmit(): void {
    while (this.#transmitted < this.#numbered && this.#inFlightBytes < WINDOW_BYTES) {
      const packet = this.#outbox.get(this.#transmitted++)!;
      this.#inFlightBytes += packet.length;
      this.#publish(packet);
    }
  }

  #signal(flags: number): void {
    this.#publish(newPacket(flags, this.#transmitted, 0));
  }

  #publish(packet: Buffer): void {
    packet.writeUIntLE(this.#expected, 8, 6);
    this.#unacknowledgedBytes = 0;
    this.#ends.publish(packet);
  }
}

function newPacket(flags: number, number: number, dataBytes: number): Buffer {
  const packet = Buffer.allocUnsafe(HEADER_BYTES + dataBytes);
  packet[0] = PROTOCOL_VERSION;
  packet[1] = flags;
  packet.writeUIntLE(number, 2, 6);
  return packet;
}
