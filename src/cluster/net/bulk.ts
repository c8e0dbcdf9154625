// Moves large blocks between nodes on a connection of their own, so that they never delay a probe or a call.
// The receiver asks for each chunk, so it sets the pace, and asking again after a loss does no harm.
import pLimit from 'p-limit';
import * as v from 'valibot';
import { sleep } from '../../common/timers.js';
import type { Connection } from './connection.js';
import { giveHeadroom } from './headroom.js';
import { whole } from './schemas.js';

/** For all transfers into this node together. */
const CHUNKS_IN_FLIGHT = 6;
const FIRST_TIMEOUT_MS = 2000;
const LAST_TIMEOUT_MS = 30_000;
const RETRY_PAUSE_MS = 50;

const requestSchema = v.pipe(v.string(), v.parseJson(), v.strictTuple([whole, whole, whole]));

/** Part of a block that this node offers, or undefined when it has no such part. */
export type ReadChunk = (
  block: number,
  offset: number,
  lengthBytes: number,
) => Uint8Array | undefined | Promise<Uint8Array | undefined>;

export interface Pull {
  from: string;
  block: number;
  sizeBytes: number;
  /** Chunks come in any order. None comes after `pull` has settled. */
  write(offset: number, chunk: Uint8Array): void;
  /** Asked before each request; the only way in which a transfer from a silent node ends. */
  isWanted(): boolean;
}

export class Bulk {
  readonly #connection: Connection;
  readonly #inFlight = pLimit(CHUNKS_IN_FLIGHT);
  /** Ends the waits for the answers that are outstanding from each node. */
  readonly #interrupts = new Map<() => void, string>();

  constructor(connection: Connection, id: string, read: ReadChunk) {
    this.#connection = connection;
    connection.onReconnect(() => this.interrupt());
    connection.nats.subscribe(`mobula.bulk.${id}`, {
      callback: (error, message) => {
        const request = v.safeParse(requestSchema, error ? '' : message.string());
        if (!request.success || request.output[2] > connection.chunkBytes) return;
        giveHeadroom();
        Promise.resolve(request.output)
          .then((part) => read(...part))
          // Without an answer, it would be asked for without end.
          .catch(() => undefined)
          .then((chunk) => message.respond(chunk))
          .catch(() => {});
      },
    });
  }

  /** Stops waiting for the answers of one node, or of all; what is still wanted is asked for again. */
  interrupt(id?: string): void {
    for (const [interrupt, from] of this.#interrupts) if (from === (id ?? from)) interrupt();
  }

  /** False when the other node does not have the block, or it is no longer wanted. */
  async pull(pull: Pull): Promise<boolean> {
    const { chunkBytes } = this.#connection;
    let nextOffset = 0;
    let isWhole = true;
    const lane = async (): Promise<void> => {
      while (isWhole && nextOffset < pull.sizeBytes) {
        const offset = nextOffset;
        nextOffset += chunkBytes;
        const chunk = await this.#fetch(pull, offset, Math.min(chunkBytes, pull.sizeBytes - offset));
        if (chunk && pull.isWanted()) pull.write(offset, chunk);
        else isWhole = false;
      }
    };
    await Promise.all(Array.from({ length: CHUNKS_IN_FLIGHT }, lane));
    return isWhole;
  }

  async #fetch(pull: Pull, offset: number, lengthBytes: number): Promise<Uint8Array | undefined> {
    const request = JSON.stringify([pull.block, offset, lengthBytes]);
    for (let timeoutMs = FIRST_TIMEOUT_MS; !this.#connection.nats.isClosed(); await sleep(RETRY_PAUSE_MS)) {
      const chunk = await this.#inFlight(() =>
        pull.isWanted() ? this.#request(pull.from, request, timeoutMs) : undefined,
      );
      if (chunk || !pull.isWanted()) return chunk?.length === lengthBytes ? chunk : undefined;
      timeoutMs = Math.min(2 * timeoutMs, LAST_TIMEOUT_MS);
    }
    return undefined;
  }

  #request(from: string, request: string, timeout: number): Promise<Uint8Array | undefined> {
    giveHeadroom();
    return new Promise((resolve) => {
      const settle = (chunk?: Uint8Array): void => {
        this.#interrupts.delete(settle);
        resolve(chunk);
      };
      this.#interrupts.set(settle, from);
      this.#connection.nats.request(`mobula.bulk.${from}`, request, { timeout }).then(
        (reply) => settle(reply.data),
        () => settle(),
      );
    });
  }
}
