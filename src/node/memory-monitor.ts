// Watches the whole machine's memory, so that the node, and not the kernel, chooses what is lost when it runs short.
import { availableParallelism } from 'node:os';
import { privateBytesOf } from '../common/processes.js';
import { formatSize, MB } from '../common/sizes.js';
import { setTimeout } from '../common/timers.js';
import { memoryGauge } from '../host/index.js';
import { chooseVictims, type VictimCandidate } from '../scheduler/index.js';
import { hasRetries } from '../store/native.js';
import { Actor } from './actor.js';
import { outOfMemory } from './deaths.js';
import type { Node } from './node.js';
import type { Worker } from './workers.js';

const INTERVAL_MS = 200;
const LONGEST_INTERVAL_MS = 2000;
/** About the most that one core can touch of new pages. */
const GROWTH_BYTES_PER_MS = 4 * MB;
/** Memory is short from this share of the threshold on. */
const NEAR = 0.95;
const CHECKS_PER_COLLECTION = 25;

export class MemoryMonitor {
  readonly #node: Node;
  readonly #gauge = memoryGauge();
  #shortChecks = 0;

  constructor(node: Node) {
    this.#node = node;
  }

  start(): void {
    this.#checkAfter(0);
  }

  /** The further the threshold is, the less often an idle node wakes. */
  #checkAfter(headroomBytes: number): void {
    const safeMs = headroomBytes / (GROWTH_BYTES_PER_MS * availableParallelism());
    setTimeout(() => this.#check(), Math.min(Math.max(safeMs, INTERVAL_MS), LONGEST_INTERVAL_MS));
  }

  #check(): void {
    const { config, garbage, native, planner, workers } = this.#node;
    const { usedBytes, limitBytes } = this.#gauge();
    const thresholdBytes = config.memoryUsageThreshold * limitBytes;
    const high = usedBytes > NEAR * thresholdBytes;
    this.#checkAfter(NEAR * thresholdBytes - usedBytes);
    if (high !== this.#shortChecks > 0) planner.apply({ type: 'pressure', high });
    this.#shortChecks = high ? this.#shortChecks + 1 : 0;
    if (!high) return;

    // To end one that is starting would look like a failure to start.
    const all = [...workers.bySlot.values()].filter(({ isReady }) => isReady);
    // With their leases they would go on taking calls.
    for (const worker of all) planner.recall(worker, 'next');
    if (this.#shortChecks % CHECKS_PER_COLLECTION === 1) {
      native.trim();
      void garbage.round('heap', INTERVAL_MS);
    } else if (usedBytes > thresholdBytes && !all.some(({ ending }) => ending)) {
      const state = `The machine was using ${formatSize(usedBytes)} of ${formatSize(limitBytes)}`;
      this.#endVictims(all, `${state}, past the memoryUsageThreshold of ${config.memoryUsageThreshold}`);
    }
  }

  #endVictims(all: Worker[], reason: string): void {
    const candidates = all.map((worker) => this.#candidate(worker));
    for (const id of chooseVictims(candidates)) {
      const worker = this.#node.workers.all.get(id)!;
      const { privateBytes } = candidates.find((candidate) => candidate.worker === id)!;
      const message =
        `${reason}, so the node ended this worker, which held ${formatSize(privateBytes)}. ` +
        'Give calls a "memory" request, so that only as many run as fit.';
      const error = outOfMemory(message, worker.work?.spec.resources.memory ?? 0, privateBytes);
      void this.#node.workers.end(worker, { error, isRetriable: true });
    }
  }

  #candidate({ id, slot, work, process }: Worker): VictimCandidate {
    const { native } = this.#node;
    const { running, call, callStartNs } = native.process(slot!);
    const info = running > 0 ? native.describe(call) : undefined;
    const isActor = work instanceof Actor;
    return {
      worker: id,
      state: isActor ? 'actor' : work ? 'task' : 'idle',
      retriable: isActor ? work.restarts < work.spec.maxRestarts : !info || hasRetries(info),
      startedAtMs: callStartNs / 1e6,
      privateBytes: privateBytesOf(process?.pid),
    };
  }
}
