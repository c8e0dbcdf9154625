// Finds room for an object that did not fit: by collection, by spilling, or by waiting for calls that will free some.
import { sleep, within } from '../common/timers.js';
import { Charge, type Slot } from '../store/native.js';
import type { Need } from '../store/writer.js';
import type { Node } from './node.js';
import { Patience } from './patience.js';
import { storeFullError, type Shortage } from './store-full.js';

const COLLECT_DEADLINE_MS = 1000;
/** Spilling does not depend on a busy process, so it waits less for one. */
const COLLECT_DEADLINE_WITH_SPILL_MS = 30;
const POLL_MS = 1;
const MAX_PAUSE_MS = 200;

export class Room {
  /** The processes that wait for room. */
  readonly waiting: Slot[] = [];
  readonly #node: Node;

  constructor(node: Node) {
    this.#node = node;
  }

  async make(need: Need, slot: Slot): Promise<void> {
    this.waiting.push(slot);
    try {
      await this.#make(need, slot);
    } finally {
      this.waiting.splice(this.waiting.indexOf(slot), 1);
    }
  }

  async #make(need: Need, slot: Slot): Promise<void> {
    const { garbage, native, spill } = this.#node;
    const shortage = (): Shortage => this.#shortage(need, slot);
    const fits = (): boolean => shortage().bytes <= 0;
    if (need.sizeBytes > shortage().limitBytes) throw storeFullError(this.#node, need, shortage(), []);

    let leastBytes = shortage().bytes;
    let patience = new Patience();
    for (let idleRounds = 0; !fits() && native.describe(need.id);) {
      const { clock } = native.usage();
      const spills = spill && !shortage().isQuota;
      const deadlineMs = spills && idleRounds === 0 ? COLLECT_DEADLINE_WITH_SPILL_MS : COLLECT_DEADLINE_MS;
      const busy = (await until(fits, garbage.round('urgent', deadlineMs)))?.map((peer) => peer.slot) ?? [];
      if (!fits() && !shortage().isQuota) this.#node.cluster?.evictCopies(shortage().bytes);
      if (spills && !fits()) await spill.free(shortage().bytes);
      if (shortage().bytes < leastBytes)
        [leastBytes, patience, idleRounds] = [shortage().bytes, new Patience(), 0];
      // A second round catches what the first one's finalizers let go.
      else if (++idleRounds > 1) {
        const isContended = native.usage().clock !== clock;
        const plight = { id: need.id, shortageBytes: shortage().bytes, busy, isContended };
        if (patience.isOver(this.#node, plight) && !fits())
          throw storeFullError(this.#node, need, shortage(), busy);
        await until(fits, sleep(Math.min(MAX_PAUSE_MS, 2 ** idleRounds)));
      }
    }
  }

  #shortage({ sizeBytes, charge }: Need, slot: Slot): Shortage {
    const { native } = this.#node;
    // The store rounds a charge up to 16 bytes, and at least 32.
    const bytes = Math.max(32, Math.ceil(sizeBytes / 16) * 16);
    const { quotaBytes, quotaUsedBytes } = native.process(slot);
    const hasQuota = charge === Charge.Quota && quotaBytes > 0;
    if (hasQuota && quotaUsedBytes + bytes > quotaBytes) {
      return {
        bytes: quotaUsedBytes + bytes - quotaBytes,
        isQuota: true,
        limitBytes: quotaBytes,
        usedBytes: quotaUsedBytes,
      };
    }
    const { capacityBytes, usedBytes, reservedBytes } = native.usage();
    const takenBytes = usedBytes + (hasQuota ? 0 : reservedBytes);
    return {
      bytes: takenBytes + bytes - capacityBytes,
      isQuota: false,
      limitBytes: capacityBytes,
      usedBytes,
    };
  }
}

/** The promise's value, or undefined if the condition holds first. */
async function until<T>(condition: () => boolean, promise: Promise<T>): Promise<T | undefined> {
  const boxed = promise.then((value) => ({ value }));
  while (!condition()) {
    const settled = await within(POLL_MS, boxed);
    if (settled) return settled.value;
  }
  return undefined;
}
