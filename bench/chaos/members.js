// The processes of the chaos run: victims, which use the store until they are killed, and the board that kills them.
import { actor, get, KB, put, task } from 'mobula';

/** Inside an entry, in a small block, past the read buffer, and as a view. Small ones spend the most time in the lock. */
const SIZES = [8, 8, 8, 40, 40, 200, 200, 200, 3 * KB, 3 * KB, 40 * KB, 70 * KB, 300 * KB];
const MAX_START = 64 * KB;
const MAX_DEPTH = 3;
const HANDS = 8;
const BOARD_PLACES = 16;
const STEPS_PER_POST = 24;
const MAX_LIFE_MS = 6;

const below = (limit) => Math.floor(Math.random() * limit);
const pick = (list) => list[below(list.length)];

/** The same bytes in every process. Each object holds a stretch of them, and says which. */
const words = Int32Array.from({ length: 1021 }, (_, index) => Math.imul(index + 1, 0x9e3779b1));
const noise = Buffer.alloc(MAX_START + Math.max(...SIZES), new Uint8Array(words.buffer));

// An item is a ref with what it must lead to, so that another object's intact bytes are caught too.
async function store(children) {
  const [start, sizeBytes] = [below(MAX_START), pick(SIZES)];
  const ref = await put([noise.subarray(start, start + sizeBytes), ...children]);
  return [ref, start, sizeBytes, 1 + Math.max(0, ...children.map((child) => child[3]))];
}

/** Returns the item's children. */
async function verify([ref, start, sizeBytes], options) {
  const [bytes, ...children] = await get(ref, options);
  if (!bytes.equals(noise.subarray(start, start + sizeBytes))) throw new Error(`${ref} has wrong bytes.`);
  return children;
}

const release = ([ref]) => ref.release();
const COPY = { copy: true };

async function step(hands) {
  const choice = Math.random();
  let item;
  if (choice < 0.55) {
    const children = choice < 0.25 ? [] : [...new Set([pick(hands), pick(hands)])];
    item = await store(children.filter((child) => child[3] < MAX_DEPTH));
  } else {
    const [first, ...others] = await verify(pick(hands), choice < 0.65 ? COPY : undefined);
    others.forEach(release);
    item = first;
  }
  if (!item) return;
  const place = below(HANDS);
  // Some are left to the collector.
  if (below(16) > 0) release(hands[place]);
  hands[place] = item;
}

/** Ends only by an error. After each kill the runtime retries it in a new process. */
export const victim = task(
  async (board) => {
    const hands = await board.deal.run(process.pid);
    for (let steps = 1; ; steps++) {
      await step(hands);
      if (steps % STEPS_PER_POST === 0)
        board.post.remote([pick(hands)], STEPS_PER_POST, process.pid).release();
    }
  },
  { maxRetries: Infinity },
);

/** Keeps what victims leave behind, and hands it to the next ones. */
export const Board = actor(
  class Board {
    #items = [];
    #killsLeft;
    #counts = { kills: 0, steps: 0 };
    #doomed = new Set();
    #error;

    constructor(kills) {
      this.#killsLeft = kills;
    }

    async setup() {
      while (this.#items.length < BOARD_PLACES) this.#items.push(await store([]));
    }

    deal(pid) {
      if (this.#killsLeft-- > 0) this.#doomed.add(pid);
      const first = below(BOARD_PLACES - HANDS + 1);
      return this.#items.slice(first, first + HANDS);
    }

    async post([item], steps, pid) {
      this.#counts.steps += steps;
      // By its first post it is at work, and no longer waits for anything.
      if (this.#doomed.delete(pid)) setTimeout(() => this.#kill(pid), below(MAX_LIFE_MS));
      const place = below(BOARD_PLACES);
      const old = this.#items[place];
      this.#items[place] = item;
      await this.#verifyDeeply(old).catch((error) => (this.#error ??= error));
    }

    counts() {
      if (this.#error) throw this.#error;
      return this.#counts;
    }

    async verifyAll() {
      for (const item of this.#items.splice(0)) await this.#verifyDeeply(item);
    }

    #kill(pid) {
      process.kill(pid, 'SIGKILL');
      this.#counts.kills++;
    }

    async #verifyDeeply(item) {
      for (const child of await verify(item, COPY)) await this.#verifyDeeply(child);
      release(item);
    }
  },
);
