// Follows a runtime and keeps its recent past. When it ends, that stays on show until another is found.
import { setTimeout as delay } from 'node:timers/promises';
import type { Runtime } from '../inspect/runtime.js';
import { countCalls } from '../inspect/words.js';
import type { LineTotal, Overview } from '../protocol/reports.js';
import type { RuntimeView, Sample } from './api.js';
import { restAfterMs, rested } from './rested.js';

const MAX_SAMPLES = 1800;
const MAX_LINES = 100;

function sampleOf(nodes: Overview[]): Sample {
  const sum = <T>(items: T[], amount: (item: T) => number): number =>
    items.reduce((total, item) => total + amount(item), 0);
  const workers = nodes.flatMap((node) => node.workers);
  const calls = nodes.flatMap((node) => node.calls);
  return {
    timeMs: Date.now(),
    storeBytes: sum(nodes, ({ store }) => store.usedBytes),
    spilledBytes: sum(nodes, ({ store }) => store.spilledBytes),
    workerBytes: sum(workers, ({ usedBytes }) => usedBytes),
    largestWorkerBytes: Math.max(0, ...workers.map(({ usedBytes }) => usedBytes)),
    requestedBytes: sum(workers, ({ requestedBytes }) => requestedBytes),
    runningCalls: countCalls(calls, 'running'),
    waitingCalls: countCalls(calls, 'waiting'),
    finishedCalls: sum(nodes, ({ finishedCalls }) => finishedCalls),
  };
}

export class Monitor {
  problem: string | undefined;
  readonly #connect: () => Promise<Runtime>;
  readonly #onExperiment: (directory: string) => void;
  #runtime: Runtime | undefined;
  #nodes: Overview[] = [];
  #samples: Sample[] = [];
  #lines: LineTotal[] = [];

  constructor(connect: () => Promise<Runtime>, onExperiment: (directory: string) => void) {
    this.#connect = connect;
    this.#onExperiment = onExperiment;
  }

  /** Empty unless a runtime is running. */
  get liveNodes(): Overview[] {
    return this.#runtime?.hasEnded === false ? this.#nodes : [];
  }

  async sample(): Promise<void> {
    if (this.#runtime?.hasEnded !== false) {
      this.#runtime = await this.#connect();
      [this.#nodes, this.#samples, this.#lines] = [[], [], []];
    }
    this.#runtime.experiments().forEach(this.#onExperiment);
    this.#nodes = (await this.#runtime.ask('overview')).map(({ answer }) => answer);
    if (this.#samples.push(sampleOf(this.#nodes)) > MAX_SAMPLES) this.#samples.shift();
    this.problem = undefined;
  }

  async follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const startMs = performance.now();
      await this.sample().catch((error: Error) => (this.problem = error.message));
      await delay(restAfterMs(performance.now() - startMs), undefined, { signal }).catch(() => {});
    }
    await this.#runtime?.close();
  }

  view(): RuntimeView | undefined {
    if (!this.#runtime || this.#samples.length === 0) return undefined;
    // The page does not wait for a node that is slow: `sample` reports that.
    this.#refreshLines().catch(() => {});
    const { title, directory, hasEnded } = this.#runtime;
    return { title, directory, hasEnded, nodes: this.#nodes, lines: this.#lines, samples: this.#samples };
  }

  readonly #refreshLines = rested(async () => {
    const lines = (await this.#runtime!.ask('memoryTotals')).flatMap(({ answer }) => answer.lines);
    this.#lines = lines.sort((a, b) => b.bytes - a.bytes).slice(0, MAX_LINES);
  });
}
