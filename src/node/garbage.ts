// Has processes collect their garbage as the store grows, and returns idle pages to the system.
import { MB } from '../common/sizes.js';
import { nextTurn, nowMs, sleep, within } from '../common/timers.js';
import type { Commands } from '../protocol/messages.js';
import { addon, HoldKind, Survey } from '../store/native.js';
import { Actor } from './actor.js';
import { slotLabel } from './labels.js';
import type { Node } from './node.js';
import type { Peer } from './peers.js';

type Urgency = Parameters<Commands['collect']>[0];

const MIN_GROWTH_BYTES = 128 * MB;
const PACE_DEADLINE_MS = 250;
/** A store that has gone quiet with this much in it gets one collection. */
const WORTH_COLLECTING_BYTES = 16 * MB;
/** A store that is never quiet returns its free pages once that many have gone unused for so many ticks. */
const UNUSED_TICKS = 10;
const COLLECT_ALL_DEADLINE_MS = 2000;
const MAX_ROUNDS = 64;

export class Garbage {
  readonly #node: Node;
  #alarmBytes = -1;
  #isPacing = false;
  #largestHeapBytes = 0;
  #lastClock = 0;
  #quietTicks = 0;
  #mostWarmBytes = 0;
  #unusedTicks = 0;

  constructor(node: Node) {
    this.#node = node;
  }

  /** One collection in every process. Resolves, by the deadline, to those that are too busy for it. */
  async round(urgency: Urgency, deadlineMs: number, onAnswer?: (heapBytes: number) => void): Promise<Peer[]> {
    const { peers, store } = this.#node;
    const asked = [...peers.all.values()].map(async (peer) => {
      const { answer, sinceMs } = peer.askOnce('collect', urgency);
      const leftMs = sinceMs + deadlineMs - nowMs();
      const answered = answer.then((heapBytes = 0) => ({ heapBytes }));
      const result = leftMs > 0 ? await within(leftMs, answered) : undefined;
      if (result) onAnswer?.(result.heapBytes);
      return result ? [] : [peer];
    });
    const busy = (await Promise.all(asked)).flat();
    await store.collector.collect(urgency);
    // Notices of what was let go come first.
    await nextTurn();
    return busy;
  }

  /** Until a round frees nothing: an actor that ends lets go of what it held, which may be another actor. */
  async collectAll(): Promise<string[]> {
    const { native, tenants } = this.#node;
    const census = (): string => [native.usage().usedBytes, native.countObjects(), tenants.size].join();
    const isEnding = (tenant: unknown): boolean =>
      tenant instanceof Actor && tenant.state === 'dead' && tenant.worker !== undefined;
    const endMs = nowMs() + 5 * COLLECT_ALL_DEADLINE_MS;
    let busy: Peer[] = [];
    for (
      let rounds = 0, before = '';
      before !== census() && rounds < MAX_ROUNDS && nowMs() < endMs;
      rounds++
    ) {
      before = census();
      busy = await this.round('urgent', COLLECT_ALL_DEADLINE_MS);
      while ([...tenants.values()].some(isEnding) && nowMs() < endMs) await sleep(2);
    }
    return busy.map(({ slot }) => slotLabel(this.#node, slot));
  }

  /** Collects when the store has grown by what was live, or by the heap to be traced: so the cost follows the garbage. */
  pace(): void {
    const usedBytes = (): number => this.#node.native.usage().usedBytes;
    if (this.#isPacing || usedBytes() <= this.#alarmBytes) return;
    if (this.#alarmBytes < 0) return this.#setAlarm(Infinity, usedBytes());
    this.#isPacing = true;
    this.#largestHeapBytes = 0;
    // What a process stores while a slower one collects is not known to be live.
    let liveBytes = Infinity;
    const onAnswer = (heapBytes: number): void => {
      liveBytes = Math.min(liveBytes, usedBytes());
      this.#largestHeapBytes = Math.max(this.#largestHeapBytes, heapBytes);
    };
    void this.round('urgent', PACE_DEADLINE_MS, onAnswer).then(() => {
      this.#isPacing = false;
      this.#setAlarm(Infinity, Math.min(liveBytes, usedBytes()));
    });
  }

  tick(): void {
    const { native } = this.#node;
    const { clock, usedBytes, warmBytes } = native.usage();
    this.#quietTicks = clock === this.#lastClock ? this.#quietTicks + 1 : 0;
    this.#lastClock = clock;
    this.pace();
    if (!this.#isPacing) this.#setAlarm(this.#alarmBytes, usedBytes);
    if (this.#quietTicks === 1 && usedBytes >= WORTH_COLLECTING_BYTES) void this.round('paced', 100);
    const isUnused = this.#watchWarmPages(warmBytes);
    if (isUnused || this.#quietTicks === 2 || (this.#quietTicks > 2 && warmBytes > 0)) native.trim();
    if (this.#quietTicks === 2) addon().trimHeap();
  }

  /** At the end. An array that outlives the runtime keeps the segment, but need keep no other object's pages. */
  dropUnviewed(): void {
    const { native } = this.#node;
    if (!native.holdTotals().some(({ kind }) => kind === HoldKind.View)) return;
    for (const id of native.survey(Survey.Spillable, 0, Number.MAX_SAFE_INTEGER)) native.evict(id);
    native.trim();
  }

  /** Whether most of the free pages have been left alone for long. */
  #watchWarmPages(warmBytes: number): boolean {
    const isUnused = warmBytes >= Math.max(WORTH_COLLECTING_BYTES, this.#mostWarmBytes / 2);
    this.#mostWarmBytes = isUnused ? Math.max(this.#mostWarmBytes, warmBytes) : warmBytes;
    this.#unusedTicks = isUnused ? this.#unusedTicks + 1 : 0;
    return this.#unusedTicks >= UNUSED_TICKS;
  }

  #setAlarm(atMostBytes: number, liveBytes: number): void {
    const { native } = this.#node;
    const leastGrowthBytes = Math.max(MIN_GROWTH_BYTES, this.#largestHeapBytes);
    const growthBytes = Math.max(liveBytes, Math.min(native.usage().capacityBytes / 2, leastGrowthBytes));
    native.setAlarm((this.#alarmBytes = Math.min(atMostBytes, liveBytes + growthBytes)));
  }
}
