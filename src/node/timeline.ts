// The latest calls of each worker. The living keep theirs in the segment; those of the dead are kept here.
import { nowNs } from '../common/timers.js';
import type { WorkerTimeline } from '../protocol/reports.js';
import { Phase, type Native, type Slot } from '../store/native.js';
import { Actor } from './actor.js';
import { Labels } from './labels.js';
import type { Node } from './node.js';
import type { Worker } from './workers.js';

interface History extends Omit<WorkerTimeline, 'spans'> {
  spans: (ReturnType<Native['history']>[number] & { unfinished?: string })[];
}

const MAX_KEPT_SPANS = 32_768;
const MAX_KEPT_WORKERS = 1024;
/** Taken once, so that a call has the same time in every answer. */
const EPOCH_US = (performance.timeOrigin + performance.now()) * 1000 - nowNs() / 1000;

export class Timeline {
  readonly #node: Node;
  readonly #ofDead: History[] = [];
  #keptSpans = 0;
  #callsOfDead = 0;

  constructor(node: Node) {
    this.#node = node;
  }

  /** Comes before the worker's slot is reaped. */
  keep(worker: Worker, slot: Slot, how: string): void {
    const history = this.#historyOf(worker, slot, `its worker ${how}`);
    if (history.spans.length === 0) return;
    this.#ofDead.push(history);
    this.#keptSpans += history.spans.length;
    this.#callsOfDead += history.finishedCalls;
    while (this.#keptSpans > MAX_KEPT_SPANS || this.#ofDead.length > MAX_KEPT_WORKERS)
      this.#keptSpans -= this.#ofDead.shift()!.spans.length;
  }

  finishedCalls(): number {
    const { native, workers } = this.#node;
    const slots = [...workers.bySlot.keys()];
    return slots.reduce((sum, slot) => sum + native.process(slot).finishedCalls, this.#callsOfDead);
  }

  read(): WorkerTimeline[] {
    const { workers } = this.#node;
    const labels = new Labels(this.#node);
    const ofLiving = [...workers.bySlot].map(([slot, worker]) => this.#historyOf(worker, slot, 'running'));
    return [...this.#ofDead, ...ofLiving].map(({ spans, ...worker }) => ({
      ...worker,
      spans: spans.map(({ name, startNs, durationUs, unfinished }) => ({
        name: labels.callee(name),
        startUs: Math.floor(EPOCH_US + startNs / 1000),
        durationUs,
        unfinished,
      })),
    }));
  }

  #historyOf({ work }: Worker, slot: Slot, unfinished: string): History {
    const { native } = this.#node;
    const spans: History['spans'] = native.history(slot);
    const { pid, finishedCalls, call, callStartNs: startNs } = native.process(slot);
    const latest = native.describe(call);
    if (latest?.phase === Phase.Pending && latest.runner === slot)
      spans.push({
        name: latest.name,
        startNs,
        durationUs: Math.floor((nowNs() - startNs) / 1000),
        unfinished,
      });
    return { pid, label: work instanceof Actor ? work.label : 'task worker', finishedCalls, spans };
  }
}
