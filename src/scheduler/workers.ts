// The life of worker processes: which to reuse, when to start one, the warm spare, and retirement.

import type { Draft } from './model.js';

/** Idle workers beyond the CPU count go after the first of these, the rest after the second. */
const SURPLUS_IDLE_MS = 1000;
const IDLE_MS = 30_000;
/** Two actors this close together suggest a third, so a second spare is kept for as long again. */
const ACTOR_BURST_MS = 3000;
export const MAX_FAILED_STARTS = 3;
/** How long a key that cannot start is refused before a new call may try it once more. */
const RETRY_START_MS = 5000;

/** The unleased workers that can stand in for each other. In each list the newest is last. */
interface Shelf {
  readonly name: string;
  readonly used: Worker[];
  readonly fresh: Worker[];
  readonly starting: Worker[];
  /** How many of `starting` the current plan counts on. */
  awaited: number;
}

interface Worker {
  readonly id: number;
  readonly key: string;
  readonly shelfName: string;
  state: 'starting' | 'fresh' | 'used' | 'leased' | 'ending';
  idleSinceMs?: number;
}

const shelfName = (key: string, gpuIds: readonly string[]): string => `${gpuIds.join()}\n${key}`;

export class Workers {
  readonly all = new Map<number, Worker>();
  readonly shelves = new Map<string, Shelf>();
  /** Longest idle first. */
  readonly idle = new Set<Worker>();
  readonly starting = new Set<Worker>();
  readonly #failures = new Map<string, { count: number; lastMs?: number }>();
  readonly #spare?: { key: string; shelfName: string };
  /** Both how many may start at once and how many may stay idle for long. */
  readonly #width: number;
  #nextId = 1;
  /** Fresh workers that died since the last lease: replacing them for ever would be a respawn loop. */
  #lostSpares = 0;
  #lastActorMs = -Infinity;
  #burstEndMs = -Infinity;

  constructor(cpuCount: number, spareKey: string | undefined) {
    this.#width = Math.max(2, cpuCount);
    if (spareKey !== undefined) this.#spare = { key: spareKey, shelfName: shelfName(spareKey, []) };
  }

  get canSpawn(): boolean {
    return this.starting.size < this.#width;
  }

  ready(id: number): void {
    const worker = this.all.get(id);
    if (worker?.state !== 'starting') return;
    this.#failures.delete(worker.key);
    this.#move(worker, 'fresh');
  }

  returned(id: number): void {
    this.#move(this.all.get(id)!, 'used');
  }

  exited(id: number): void {
    const worker = this.all.get(id);
    if (!worker) return;
    if (worker.state === 'starting') {
      this.#failures.set(worker.key, { count: (this.#failures.get(worker.key)?.count ?? 0) + 1 });
    }
    if (worker.state === 'fresh') this.#lostSpares++;
    this.#move(worker, 'ending');
    this.all.delete(id);
  }

  forgetAwaited(): void {
    for (const worker of this.starting) this.shelves.get(worker.shelfName)!.awaited = 0;
  }

  /** A ready worker, now leased; or why there is none. `queued` means that too many are starting to start another. */
  acquire(
    draft: Draft,
    key: string,
    gpuIds: readonly string[],
    forActor: boolean,
  ): number | 'starting' | 'queued' | 'failed' {
    const name = shelfName(key, gpuIds);
    const shelf = this.shelves.get(name);
    const worker = (forActor ? undefined : shelf?.used.at(-1)) ?? shelf?.fresh.at(-1);
    if (worker) {
      if (forActor) this.#noteActor(draft.nowMs);
      this.#lostSpares = 0;
      this.#move(worker, 'leased');
      return worker.id;
    }
    if (!shelf || shelf.awaited === shelf.starting.length) {
      const gaveUpAtMs = this.#gaveUpAtMs(key, draft.nowMs);
      if (gaveUpAtMs !== undefined) {
        if (shelf?.starting.length) return 'queued';
        if (draft.nowMs < gaveUpAtMs + RETRY_START_MS) return 'failed';
      }
      if (!this.canSpawn) return 'queued';
      this.#spawn(draft, key, gpuIds);
    }
    this.shelves.get(name)!.awaited++;
    return 'starting';
  }

  /** Retires idle workers and, if `mayStartSpare`, replaces the spare. */
  tend(draft: Draft, mayStartSpare: boolean): void {
    const spare = this.#spare;
    const wanted = draft.reached(this.#burstEndMs) ? 1 : 2;
    const shelf = spare && this.shelves.get(spare.shelfName);
    const spares = shelf?.fresh.slice(-wanted) ?? [];
    for (const worker of this.idle) {
      worker.idleSinceMs ??= draft.nowMs;
      if (spares.includes(worker)) continue;
      const limitMs = this.idle.size - spares.length > this.#width ? SURPLUS_IDLE_MS : IDLE_MS;
      if (!draft.reached(worker.idleSinceMs + limitMs)) continue;
      this.#move(worker, 'ending');
      draft.instructions.push({ type: 'stop', worker: worker.id });
    }
    if (!spare || this.#gaveUpAtMs(spare.key, draft.nowMs) !== undefined) return;
    if (!mayStartSpare || this.#lostSpares >= MAX_FAILED_STARTS) return;
    for (
      let count = spares.length + (shelf?.starting.length ?? 0);
      count < wanted && this.canSpawn;
      count++
    ) {
      this.#spawn(draft, spare.key, []);
    }
  }

  /** Events carry no time, so the first plan that sees the last failure dates it. */
  #gaveUpAtMs(key: string, nowMs: number): number | undefined {
    const failure = this.#failures.get(key);
    return failure && failure.count >= MAX_FAILED_STARTS ? (failure.lastMs ??= nowMs) : undefined;
  }

  #noteActor(nowMs: number): void {
    if (nowMs - this.#lastActorMs < ACTOR_BURST_MS) this.#burstEndMs = nowMs + ACTOR_BURST_MS;
    this.#lastActorMs = nowMs;
  }

  #spawn(draft: Draft, key: string, gpuIds: readonly string[]): void {
    const worker: Worker = { id: this.#nextId++, key, shelfName: shelfName(key, gpuIds), state: 'ending' };
    this.all.set(worker.id, worker);
    this.#move(worker, 'starting');
    draft.instructions.push({ type: 'spawn', worker: worker.id, workerKey: key, gpuIds });
  }

  /** Changes a worker's state and keeps every index in step. */
  #move(worker: Worker, to: Worker['state']): void {
    const { state: from, shelfName: name } = worker;
    const shelf = this.shelves.get(name) ?? { name, used: [], fresh: [], starting: [], awaited: 0 };
    if (from !== 'leased' && from !== 'ending') {
      shelf[from].splice(shelf[from].lastIndexOf(worker), 1);
      (from === 'starting' ? this.starting : this.idle).delete(worker);
    }
    if (to !== 'leased' && to !== 'ending') {
      shelf[to].push(worker);
      (to === 'starting' ? this.starting : this.idle).add(worker);
    }
    if (from === 'starting') shelf.awaited = 0;
    worker.state = to;
    worker.idleSinceMs = undefined;
    if (shelf.used.length + shelf.fresh.length + shelf.starting.length > 0) this.shelves.set(name, shelf);
    else this.shelves.delete(name);
  }
}
