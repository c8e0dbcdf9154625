// Finds room for an object that did not fit: by collection, by spilling, or by waiting for calls that will free some.
import { formatSize } from '../common/sizes.js';
import { ObjectStoreFullError } from '../common/errors.js';
import { nowMs, sleep } from '../common/timers.js';
import { Charge, HoldKind, Role, type Slot } from '../store/native.js';
import type { Need } from '../store/writer.js';
import { describeHolders } from './listings.js';
import type { Node } from './node.js';

interface Shortage {
  bytes: number;
  isQuota: boolean;
  limitBytes: number;
  usedBytes: number;
}

const COLLECT_DEADLINE_MS = 1000;
/** Spilling does not depend on a busy process, so it waits less for one. */
const COLLECT_DEADLINE_WITH_SPILL_MS = 30;
/** How long running calls that hold enough may free nothing, before a put fails; and before a call's own data does. */
const PUT_PATIENCE_MS = 2000;
const CALL_PATIENCE_MS = 60_000;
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
    const role = native.describe(need.id)?.role;
    const patienceMs = role === Role.Object && !spill ? PUT_PATIENCE_MS : CALL_PATIENCE_MS;
    const shortage = (): Shortage => this.#shortage(need, slot);
    const fits = (): boolean => shortage().bytes <= 0;
    if (need.sizeBytes > shortage().limitBytes) throw this.#fullError(need, shortage());

    let lastProgressMs = nowMs();
    for (let idleRounds = 0; !fits() && native.describe(need.id);) {
      const bytesBefore = shortage().bytes;
      const spills = spill && !shortage().isQuota;
      const deadlineMs = spills && idleRounds === 0 ? COLLECT_DEADLINE_WITH_SPILL_MS : COLLECT_DEADLINE_MS;
      await until(fits, garbage.round('urgent', deadlineMs));
      if (spills && !fits()) await spill.free(shortage().bytes);
      if (shortage().bytes < bytesBefore) [lastProgressMs, idleRounds] = [nowMs(), 0];
      // A second round catches what the first one's finalizers let go.
      else if (++idleRounds > 1) {
        const mayImprove = nowMs() - lastProgressMs < patienceMs && this.#passingBytes() >= shortage().bytes;
        if (!mayImprove && !fits()) throw this.#fullError(need, shortage());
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

  /** What is held only until some calls end, provided that any call can. */
  #passingBytes(): number {
    const { native, workers } = this.#node;
    const isAtWork = (slot: Slot): boolean =>
      native.process(slot).running > 0 && !this.waiting.includes(slot);
    const atWork = [...workers.bySlot].filter(([slot]) => isAtWork(slot));
    const isStarting = [...workers.all.values()].some(({ isReady }) => !isReady);
    const pids = new Set(atWork.map(([, worker]) => worker.process?.pid));
    const callsCanEnd = isStarting || atWork.some(([slot]) => !native.isLending(slot));
    const reservedBytes = atWork.reduce(
      (sum, [slot, { work }]) => sum + (work?.spec.kind === 'tasks' ? native.process(slot).quotaBytes : 0),
      0,
    );
    return native
      .holdTotals()
      .filter(
        ({ kind, pid }) =>
          kind === HoldKind.Pin || (callsCanEnd && (kind >= HoldKind.Argument || pids.has(pid))),
      )
      .reduce((sum, { bytes }) => sum + bytes, callsCanEnd ? reservedBytes : 0);
  }

  #fullError({ sizeBytes }: Need, { isQuota, limitBytes, usedBytes }: Shortage): Error {
    const { native, spill } = this.#node;
    const { reservedBytes } = native.usage();
    const [used, limit] = [formatSize(usedBytes), formatSize(limitBytes)];
    const reserved =
      reservedBytes > 0
        ? `, and ${formatSize(reservedBytes)} more is reserved by objectStoreMemory requests`
        : '';
    const state = isQuota
      ? `the caller's objectStoreMemory quota is ${limit}, of which ${used} is in use`
      : `the object store holds ${limit}, of which ${used} is in use${reserved}`;
    const raise = isQuota ? 'raise the objectStoreMemory request' : 'raise objectStoreMemory in init()';
    const remedy =
      sizeBytes > limitBytes
        ? `Split the value, or ${raise}.`
        : `Release refs that are done with; get(ref, { copy: true }) for arrays that are kept; or ${raise}` +
          `${isQuota || spill ? '' : ', or turn on spill'}.`;
    const lines = [
      `Failed to put an object of ${formatSize(sizeBytes)}: ${state}.${!isQuota && spill?.obstacle ? ` ${spill.obstacle}` : ''}`,
      ...describeHolders(this.#node),
      remedy,
    ];
    return Object.assign(new ObjectStoreFullError(lines.join('\n')), {
      requestedBytes: sizeBytes,
      limitBytes,
    });
  }
}

/** Until the promise settles, or the condition holds. */
async function until(condition: () => boolean, promise: Promise<unknown>): Promise<void> {
  let isSettled = false;
  const settled = promise.finally(() => (isSettled = true));
  while (!isSettled && !condition()) await Promise.race([settled, sleep(POLL_MS)]);
}
