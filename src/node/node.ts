// One machine's node: it owns the workers, and answers what the segment's notices call for. No user code runs here.
import { ObjectLostError, TaskCancelledError } from '../common/errors.js';
import { setInterval } from '../common/timers.js';
import type { Job, NodeConfig, Requests, Welcome } from '../protocol/messages.js';
import type { ResourceTotals } from '../protocol/records.js';
import { specOf, uniqueKey, type ActorSpec, type QueueSpec, type TaskSpec } from '../protocol/specs.js';
import {
  addon,
  NODE_SLOT,
  NUDGE,
  Outcome,
  RESYNC,
  Role,
  Survey,
  type Id,
  type Native,
  type Slot,
} from '../store/native.js';
import { Store } from '../store/store.js';
import { Actor } from './actor.js';
import { Control } from './control.js';
import { Garbage } from './garbage.js';
import { Group } from './group.js';
import { MemoryMonitor } from './memory-monitor.js';
import { Peers } from './peers.js';
import { Planner } from './planner.js';
import { requestHandlers } from './requests.js';
import { Room } from './room.js';
import { Spill } from './spill.js';
import { Stalls } from './stalls.js';
import { TaskQueue } from './task-queue.js';
import { Timeline } from './timeline.js';
import { UnseenFailures } from './unseen.js';
import { Workers } from './workers.js';

/** The node's record of one queue entry: a class of tasks, an actor, a placement group or a stream. */
export interface Tenant {
  /** Calls wait in it, or nothing holds it any more. */
  attend(): void;
  /** About once a second. */
  tick?(): void;
  /** Prints why it died, if nobody has seen that. */
  reportUnseenDeath?(): void;
  /** Set if its calls wait to be passed on to some node of a cluster. */
  readonly passesOn?: { spec: TaskSpec | ActorSpec; obstacle: string };
}

/** What a node asks of its cluster, which also takes over the requests that concern more than one node. */
export interface ClusterSeam {
  /** Whether calls that were made here are running elsewhere. */
  readonly isBusy: boolean;
  totals(): ResourceTotals;
  /** Undefined for a queue that this node serves itself. */
  admit(id: Id, spec: QueueSpec): Tenant | undefined;
  /** For a pending entry that the node has claimed. */
  cancel(id: Id, how: Parameters<Requests['cancel']>[1], error: Error): Promise<void>;
  /** Drops the bytes of objects that can be fetched again. */
  evictCopies(neededBytes: number): void;
  /** A kept entry has been freed. */
  forget(id: Id): void;
  /** Takes no more work, and resolves when what runs has ended and its results have moved, or the time is up. */
  drain(timeoutMs: number): Promise<void>;
  leave(): Promise<void>;
}

const TICK_MS = 1000;

export class Node {
  readonly id = uniqueKey().slice(0, 12);
  readonly store: Store;
  readonly native: Native;
  readonly jobs = new Map<string, Job>();
  readonly tenants = new Map<Id, Tenant>();
  readonly namedActors = new Map<string, Actor>();
  readonly groupsByKey = new Map<string, Group>();
  readonly control: Control;
  readonly peers = new Peers();
  readonly workers = new Workers(this);
  readonly garbage = new Garbage(this);
  readonly room = new Room(this);
  readonly stalls = new Stalls(this);
  readonly timeline = new Timeline(this);
  readonly unseen = new UnseenFailures(this);
  // Set by `start`.
  config!: NodeConfig;
  planner!: Planner;
  spill: Spill | undefined;
  cluster: ClusterSeam | undefined;
  /** The process that started this node, if it is embedded. */
  driver: Slot | undefined;

  /** Takes over the segment's descriptor. */
  constructor(fd: number) {
    addon().adoptOrphans();
    this.store = new Store(fd, true);
    this.native = this.store.native;
    this.control = new Control(this, requestHandlers(this));
    this.store.writer.makeRoom = (need) => this.room.make(need, NODE_SLOT);
    this.store.waits.onNotice = (notice) => this.#hear(notice);
    this.store.waits.begin(false);
    this.store.pump.schedule();
  }

  /** With a job, a worker for it is kept warm. */
  async start(config: NodeConfig, job?: Job): Promise<void> {
    this.config = config;
    if (job) this.jobs.set(job.id, job);
    this.planner = new Planner(this, config.cluster && !config.resources.cpus ? undefined : job?.id);
    this.planner.plan();
    if (config.spill) this.spill = new Spill(this, config.spill);
    this.garbage.pace();
    new MemoryMonitor(this).start();
    setInterval(() => this.#tick(), TICK_MS);
    if (!config.cluster) return;
    // The NATS client takes a new buffer for each chunk of an object.
    addon().keepHeapWarm();
    await (await import('../cluster/cluster.js')).joinCluster(this, config.cluster);
  }

  async stop(): Promise<void> {
    this.planner?.stop();
    this.unseen.reportAll();
    await this.workers.endAll();
    this.garbage.dropUnviewed();
    await this.cluster?.leave();
  }

  welcome(slot: Slot): Welcome {
    const worker = this.workers.join(slot);
    return {
      nodeId: this.id,
      clustered: this.config.cluster !== undefined,
      endpoint: this.config.cluster?.address.replace(/[^/,]*@/g, ''),
      clusterResources: this.cluster?.totals() ?? this.config.resources,
      root: this.config.root,
      gpuIds: [...(worker?.gpuIds ?? [])],
      argv: worker?.job.launch.argv ?? [],
    };
  }

  /** Made on first use. Undefined if the queue is gone. */
  tenant(id: Id): Tenant | undefined {
    let tenant = this.tenants.get(id);
    if (!tenant && this.native.describe(id)?.role === Role.Queue) {
      const spec = specOf(this.store, id);
      this.tenants.set(id, (tenant = this.cluster?.admit(id, spec) ?? this.#admit(id, spec)));
    }
    return tenant;
  }

  /** Frees a queue's entry if nothing holds or uses it. */
  discard(id: Id): boolean {
    return this.native.discard(id) && this.tenants.delete(id);
  }

  /** Fails all calls that wait in a queue. Returns how many. */
  refuseAll(queue: Id, error: unknown, outcome: Outcome): number {
    const calls = [];
    for (let call; (call = this.native.take(queue, true));) calls.push(call);
    if (calls.length > 0) this.store.writer.fail(calls, error, outcome);
    return calls.length;
  }

  /** Frees a dead process's share of the store. Returns the calls that it was running. */
  reap(slot: Slot, leased: Id | undefined): Id[] {
    // Its last requests still name it.
    this.control.attend();
    this.peers.remove(slot);
    const running: Id[] = [];
    const unfinished: Id[] = [];
    const pid = this.native.process(slot).pid;
    for (const id of this.native.reap(slot)) {
      const { role, queue } = this.native.describe(id)!;
      (role === Role.Call && queue === leased ? running : unfinished).push(id);
    }
    const error = new ObjectLostError(
      `The process that was storing this (pid ${pid}) died before it had finished.`,
    );
    if (unfinished.length > 0) this.store.writer.fail(unfinished, error, Outcome.QuietError);
    return running;
  }

  #admit(id: Id, spec: QueueSpec): Tenant {
    switch (spec.kind) {
      case 'tasks':
        return new TaskQueue(this, id, spec);
      case 'actor':
        return new Actor(this, id, spec);
      case 'group':
        return new Group(this, id, spec);
      case 'control':
        return this.control;
      case 'stream':
        // The node hears of a stream only when its consumer has gone.
        return {
          attend: () => {
            this.refuseAll(
              id,
              new TaskCancelledError('The consumer of this stream has gone.'),
              Outcome.QuietError,
            );
            this.discard(id);
          },
        };
    }
  }

  #hear(notice: number): void {
    // First, because a request may introduce what a later notice concerns.
    this.control.attend();
    if (!this.planner || notice === this.control.queue) return;
    if (notice === RESYNC)
      this.native.survey(Survey.Kept, 0, Number.MAX_SAFE_INTEGER).forEach((id) => this.#attend(id));
    if (notice !== NUDGE && notice !== RESYNC) return this.#attend(notice);
    this.garbage.pace();
    this.planner.request();
  }

  #attend(id: Id): void {
    const info = this.native.describe(id);
    if (info?.role === Role.Queue) return this.#attendQueue(id, info.isReferenced);
    if (!info || info.isReferenced) return;
    if (info.isUnseen) this.unseen.report(info);
    if (!this.native.discard(id)) return;
    this.spill?.forget(id);
    this.cluster?.forget(id);
  }

  #attendQueue(id: Id, isReferenced: boolean): void {
    // A stream that is held may still have its consumer.
    if (isReferenced && !this.tenants.has(id) && this.native.backlog(id, false).listener !== NODE_SLOT)
      return;
    this.tenant(id)!.attend();
  }

  #tick(): void {
    for (const tenant of this.tenants.values()) tenant.tick?.();
    this.workers.reapGuests();
    this.garbage.tick();
    this.stalls.tick();
  }
}
