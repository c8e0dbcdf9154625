// The scheduler's vocabulary: events that it is told, instructions that it gives, and what it can be asked.
// It admits leases, not calls: a worker with a lease pulls calls from its demand's queue by itself.

/** `cpus`, `gpus`, `memory` and `objectStoreMemory` (bytes), and custom names. Exact to 1/10,000. */
export type Resources = Readonly<Record<string, number>>;

export interface SchedulerOptions {
  /** `objectStoreMemory` here is the part of the store that may be reserved. */
  total: Resources;
  gpuIds: readonly string[];
  /** The key for which a fresh worker is kept warm, if any. */
  spareKey?: string;
}

/** A class of tasks that share a queue, or one actor. */
export interface Demand {
  id: number;
  /** An actor has at most one lease, on a worker that has run nothing else, and keeps it until that exits. */
  kind: 'tasks' | 'actor';
  resources: Resources;
  priority: number;
  /** 0 for the driver's calls, 1 for the calls that those make, and so on. */
  depth: number;
  /** Workers with equal keys and equal GPU ids are interchangeable. */
  workerKey: string;
  placement?: { group: number; bundle?: number };
}

export type Event =
  | { type: 'demandAdded'; demand: Demand }
  /** Sent only when it has no lease left on a ready worker. */
  | { type: 'demandRemoved'; demand: number }
  /** Runnable calls that no leased, ready worker is about to take; 1 for an actor that needs a process. */
  | { type: 'backlog'; demand: number; waiting: number; hasConsumers: boolean }
  | { type: 'workerReady'; worker: number }
  /** Its lease, if any, ends too. Also follows `stop`. */
  | { type: 'workerExited'; worker: number }
  /** Follows `recall`, or comes unasked. */
  | { type: 'leaseReturned'; worker: number }
  /** The worker's call began or ceased to await the runtime. */
  | { type: 'lending'; worker: number; lending: boolean }
  | { type: 'groupAdded'; group: number; bundles: readonly Resources[] }
  | { type: 'groupRemoved'; group: number }
  /** While the machine is short of memory, no new lease is granted if any call is at work. */
  | { type: 'pressure'; high: boolean };

export type Instruction =
  | { type: 'spawn'; worker: number; workerKey: string; gpuIds: readonly string[] }
  /** Only ever to a ready worker. It counts as taking one waiting call. */
  | { type: 'grant'; worker: number; demand: number; gpuIds: readonly string[] }
  /** `idle`: give the lease back once the queue is empty. `next`: once the current call, if any, ends. */
  | { type: 'recall'; worker: number; when: 'idle' | 'next' }
  /** End a worker that has no lease. */
  | { type: 'stop'; worker: number }
  /** End a worker whose placement group is gone. */
  | { type: 'evict'; worker: number }
  /** Fail the calls that now wait. Given again for each later backlog while the cause lasts. */
  | { type: 'refuse'; demand: number; cause: 'infeasible' | 'groupRemoved' | 'startFailed'; message: string }
  | { type: 'groupReady'; group: number }
  | { type: 'groupRefused'; group: number; message: string };

export interface Plan {
  instructions: Instruction[];
  /** Some demand or group waits for resources, so changes in lending and backlog matter at once. */
  contended: boolean;
  /** When to plan again even if nothing happens. */
  wakeAtMs?: number;
}

/** Why a demand or group waits. */
export interface Obstacle {
  /** Such as "100 MB of memory (0 B free of 200 MB)" or "a worker to start". */
  waitingFor: string;
  /** Workers whose leases hold what is missing. Empty when resources are not the obstacle. */
  holders: number[];
  sinceMs: number;
  /** It has its resources, and waits only for a worker to start. */
  isStarting?: boolean;
}

export type Subject = { demand: number } | { group: number };

/** A worker that has sat in an untimed wait for the whole grace period, and that only `on` can wake. */
export interface Wait {
  worker: number;
  /** For each unfinished call that it awaits: the demand in which that queues, or the worker that has it. */
  on: readonly (Subject | { worker: number })[];
}

export interface Deadlock {
  /** Failing this group, or the calls of this demand that `waiters` await, breaks the cycle. */
  subject: Subject;
  waitingFor: string;
  holders: number[];
  waiters: number[];
}

export interface Scheduler {
  /** Records a fact. Cheap: nothing is decided until `plan`. */
  apply(event: Event): void;
  plan(nowMs: number): Plan;
  /** What is free when the leases of these idle workers are counted as returned. Never negative. */
  available(idleWorkers: Iterable<number>): Resources;
  obstacle(subject: Subject): Obstacle | undefined;
  /** One cycle of waits for resources, if there is any. Ask right after a plan. */
  deadlock(waits: readonly Wait[]): Deadlock | undefined;
  /** Why this request can never fit here, as "Insufficient cluster resources: …"; otherwise undefined. */
  infeasible(resources: Resources): string | undefined;
}

export interface VictimCandidate {
  worker: number;
  /** `idle` has no call and is not an actor. */
  state: 'idle' | 'task' | 'actor';
  retriable: boolean;
  startedAtMs: number;
  privateBytes: number;
}
