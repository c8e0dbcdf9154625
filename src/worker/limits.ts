// Applies a lease's memory request and store quota, and each call's time limit. The native watchdog enforces them.
import { Scratch } from '../common/scratch.js';
import { MB } from '../common/sizes.js';
import { nowNs } from '../common/timers.js';
import type { WorkSpec } from '../protocol/specs.js';
import { collectYoung } from '../store/collector.js';
import type { Native } from '../store/native.js';
import type { Call } from './call.js';

/** An actor's call fails at its deadline. Only if that is not possible within this much more is the actor killed. */
const ACTOR_GRACE_MS = 500;
/** No call can take much memory in less time. */
const CHECK_AFTER_NS = 500_000;
/** Memory that earlier tasks may leave live in a worker, beyond the request, before it is replaced. */
const LEFT_OVER_BYTES = 64 * MB;

/** The pages that V8 keeps ready for new objects. The collection before any verdict returns them. */
function emptyYoungBytes(): number {
  const spaces = process.getBuiltinModule('node:v8').getHeapSpaceStatistics();
  const young = spaces.find(({ space_name }) => space_name === 'new_space')!;
  return Math.max(0, young.physical_space_size - young.space_used_size);
}

export class Limits {
  /** So much that earlier tasks left is still live that the worker should be replaced. */
  isBloated = false;

  readonly #native: Native;
  readonly #timed = new Set<Call>();
  #isActor = false;
  #requestBytes = 0;
  #quotaBytes = 0;
  #importedBytes: number | undefined;

  constructor(native: Native) {
    this.#native = native;
    // Makes the watchdog, which also reports a full heap.
    native.arm(0, 0, 0);
  }

  adopt({ resources, enforceMemory }: WorkSpec): void {
    this.#requestBytes = enforceMemory ? (resources.memory ?? 0) : 0;
    this.#quotaBytes = resources.objectStoreMemory ?? 0;
    Scratch.excuse = this.#requestBytes > 0 ? (isInUse) => this.#native.excuseMemory(isInUse) : undefined;
  }

  /** What a module takes when it is imported is the worker's own. */
  afterImport(): void {
    this.#importedBytes = undefined;
  }

  /** An actor's limits hold from before its constructor to its end. */
  beginActor(actor: number): void {
    this.#beginLimits(actor, 0);
    this.#isActor = true;
  }

  begin(call: Call): void {
    if (call.timeoutMs > 0) {
      call.deadlineNs = nowNs() + (call.timeoutMs + (this.#isActor ? ACTOR_GRACE_MS : 0)) * 1e6;
      this.#timed.add(call);
    }
    if (!this.#isActor) this.#beginLimits(call.id, call.deadlineNs);
    else if (call.timeoutMs > 0) this.#armActor();
  }

  /** While the result is still live. */
  check(call: Call | undefined): void {
    if (this.#requestBytes > 0 && (!call || nowNs() - call.claimedAtNs > CHECK_AFTER_NS))
      this.#native.checkMemory();
  }

  end(call: Call): void {
    const wasTimed = call.timeoutMs > 0 && this.#timed.delete(call);
    if (this.#isActor) return wasTimed ? this.#armActor() : undefined;
    if (this.#requestBytes > 0 || wasTimed) this.#native.arm(0, 0, 0);
  }

  /** After the result is stored, which the quota covers too. */
  release(): void {
    if (this.#quotaBytes > 0 && !this.#isActor) this.#native.openAccount(0);
  }

  #beginLimits(id: number, deadlineNs: number): void {
    if (this.#quotaBytes > 0) this.#native.openAccount(this.#quotaBytes);
    if (this.#requestBytes > 0 && (this.#importedBytes === undefined || this.#hasLeftOver())) {
      const ownBytes = this.#native.rebase();
      this.#importedBytes ??= ownBytes;
      this.isBloated = ownBytes - this.#importedBytes > this.#requestBytes + LEFT_OVER_BYTES;
    }
    if (this.#requestBytes > 0 || deadlineNs > 0) this.#native.arm(id, this.#requestBytes, deadlineNs);
  }

  /** What short calls leave is mostly young, which spares them a full collection. */
  #hasLeftOver(): boolean {
    const leftOverBytes = this.#native.leftOverBytes(this.#requestBytes, false);
    if (leftOverBytes === 0 || leftOverBytes <= emptyYoungBytes()) return false;
    collectYoung();
    return this.#native.leftOverBytes(this.#requestBytes, true) > emptyYoungBytes();
  }

  #armActor(): void {
    let first: Call | undefined;
    for (const call of this.#timed) if (!first || call.deadlineNs < first.deadlineNs) first = call;
    this.#native.arm(first?.id ?? 0, this.#requestBytes, first?.deadlineNs ?? 0);
  }
}
