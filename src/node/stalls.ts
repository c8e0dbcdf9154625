// Finds waits that would never end, and fails one of them so that the rest go on.
import { DeadlockError } from '../common/errors.js';
import { nowMs } from '../common/timers.js';
import type { Stall } from '../protocol/messages.js';
import { findWorkerCycle } from '../scheduler/index.js';
import type { Deadlock, Subject, Wait } from '../scheduler/types.js';
import { Outcome, Phase, Role, type Id, type Slot } from '../store/native.js';
import { isAboutToMove, probe, PROBE_DEADLINE_MS, workersAtWork } from './activity.js';
import { Actor } from './actor.js';
import type { Group } from './group.js';
import { slotLabel, waitingFor } from './labels.js';
import type { Node } from './node.js';
import { Work } from './work.js';
import type { Worker } from './workers.js';

type Place = Wait['on'][number];
type Stalled = Map<Slot, Stall & { sinceMs: number }>;

const GRACE_MS = 2000;
const MAX_TICKS_BETWEEN_COLLECTIONS = 32;

export class Stalls {
  readonly #node: Node;
  /** Requests that wait for an actor or a group. */
  readonly #requests = new Map<Id, { on: Actor | Group; fail(error: Error): void }>();
  #stalled: Stalled = new Map();
  #isChecking = false;
  #contendedTicks = 0;

  constructor(node: Node) {
    this.#node = node;
  }

  /** The same promise, unless it turns out that it can never settle. */
  watch(request: Id, on: Actor | Group, readiness: Promise<void>): Promise<void> {
    return new Promise<void>((resolve, fail) => {
      this.#requests.set(request, { on, fail });
      readiness.then(resolve, fail);
    }).finally(() => this.#requests.delete(request));
  }

  tick(): void {
    const { garbage, planner } = this.#node;
    const ticks = (this.#contendedTicks = planner.isContended ? this.#contendedTicks + 1 : 0);
    // What is wanted may be held by an actor or a group that is itself garbage.
    const isDue = ticks > 0 && ((ticks & (ticks - 1)) === 0 || ticks % MAX_TICKS_BETWEEN_COLLECTIONS === 0);
    if (isDue && this.#hasLastingHolders()) void garbage.round('paced', PROBE_DEADLINE_MS);
    // In a cluster, another node may yet take a call that cannot start here.
    if (this.#isChecking || this.#node.cluster) return;
    this.#isChecking = true;
    void this.#check().finally(() => (this.#isChecking = false));
  }

  #hasLastingHolders(): boolean {
    const { groupsByKey, workers } = this.#node;
    return groupsByKey.size > 0 || [...workers.all.values()].some(({ work }) => work instanceof Actor);
  }

  /** Probes these processes. Returns those that have been stalled for the whole grace period. */
  async #stuckAmong(slots: Slot[], before: Stalled): Promise<Map<Slot, Id[]>> {
    const stuck = new Map<Slot, Id[]>();
    const probeOne = async (slot: Slot): Promise<void> => {
      const stall = await probe(this.#node, slot);
      if (!stall || !this.#node.peers.all.has(slot)) return;
      const earlier = before.get(slot);
      const sinceMs = earlier?.progress === stall.progress ? earlier.sinceMs : nowMs();
      this.#stalled.set(slot, { ...stall, sinceMs });
      if (nowMs() - sinceMs >= GRACE_MS) stuck.set(slot, this.#unfinished(stall.awaited));
    };
    await Promise.all(slots.map(probeOne));
    return stuck;
  }

  async #check(): Promise<void> {
    const { driver, native, planner, workers } = this.#node;
    const before = this.#stalled;
    this.#stalled = new Map();
    // The common case, and far cheaper to see among hundreds of idle actors.
    if (!planner.isContended && ![...workers.bySlot.keys()].some((slot) => native.isLending(slot))) return;
    const atWork = workersAtWork(this.#node).map(({ slot }) => slot!);
    const waiting = atWork.filter((slot) => native.isLending(slot));
    if (waiting.length === 0 && !planner.isContended) return;
    const stuck = await this.#stuckAmong(waiting, before);
    if (this.#breakCycle(stuck)) return;

    // Idle actors may hold what is wanted, or actors may await each other. That is final only if nobody can intervene.
    if (driver === undefined || atWork.some((slot) => !this.#stalled.has(slot))) return;
    const ofDriver = await this.#stuckAmong([driver], before);
    if (!this.#stalled.has(driver)) return;
    const idle = [...workers.bySlot.keys()].filter((slot) => !atWork.includes(slot));
    const ofIdle = await this.#stuckAmong(idle, before);
    if (stuck.size + ofDriver.size + ofIdle.size <= workers.bySlot.size || isAboutToMove(this.#node)) return;
    this.#breakStandstill([...stuck, ...ofDriver]);
  }

  #breakCycle(stuck: Map<Slot, Id[]>): boolean {
    const { planner, workers } = this.#node;
    const waits = [...stuck].flatMap(([slot, ids]) => {
      const on = ids.map((id) => this.#placeOf(id));
      const worker = workers.bySlot.get(slot);
      return worker && !this.#takesCalls(worker) && on.length > 0 && on.every((place) => place !== undefined)
        ? [{ worker: worker.id, on }]
        : [];
    });
    if (waits.length === 0) return false;
    planner.plan();
    const deadlock = planner.scheduler.deadlock(waits);
    if (deadlock) return this.#breakDeadlock(deadlock, stuck);
    const cycle = this.#slotsOf(findWorkerCycle(waits));
    return this.#breakStandstill(cycle.map((slot) => [slot, stuck.get(slot)!]));
  }

  #slotsOf(workerIds: number[]): Slot[] {
    return workerIds.map((id) => this.#node.workers.all.get(id)!.slot!);
  }

  /** Fails what one worker awaits of the calls that cannot have their resources. */
  #breakDeadlock(deadlock: Deadlock, stuck: Map<Slot, Id[]>): boolean {
    const labels = (ids: number[]): string =>
      this.#slotsOf(ids)
        .map((slot) => slotLabel(this.#node, slot))
        .join(', ');
    const error = new DeadlockError(
      `Deadlock: this waits for ${deadlock.waitingFor}, held by ${labels(deadlock.holders)}; and those wait, with ` +
        `nothing else to wake them, for calls that cannot start. Waiting for this: ${labels(deadlock.waiters)}. ` +
        'Lower the requests, run fewer parents at once, or give init() more.',
    );
    const subject = JSON.stringify(deadlock.subject);
    const isVictim = (id: Id): boolean =>
      [this.#placeOf(id), this.#workOf(id)?.group?.subject].some(
        (place) => JSON.stringify(place) === subject,
      );
    // Once one holder lets go, the others may well finish.
    const holdersFirst = [
      ...deadlock.waiters.filter((id) => deadlock.holders.includes(id)),
      ...deadlock.waiters,
    ];
    return this.#slotsOf(holdersFirst).some(
      (slot) => stuck.get(slot)!.filter((id) => isVictim(id) && this.#fail(id, error)).length > 0,
    );
  }

  /** A new call may wake an actor that has room for one. */
  #takesCalls({ slot, work }: Worker): boolean {
    const isOpen = work instanceof Actor && work.state === 'alive';
    return isOpen && this.#node.native.process(slot!).running < work.spec.maxConcurrency;
  }

  /** Fails one queued call that somebody awaits; a worker's first, since the driver's may then finish. */
  #breakStandstill(stuck: [Slot, Id[]][]): boolean {
    for (const [slot, ids] of stuck) {
      for (const id of ids) {
        const on = this.#requests.get(id)?.on ?? this.#workOf(id);
        const message =
          on &&
          `Deadlock: ${slotLabel(this.#node, slot)} awaits this, which waits for ` +
            `${waitingFor(this.#node, on)}; and none of them has anything else to wake it. ` +
            'End an actor or group that holds what it needs, or break the cycle of actors that await each other.';
        if (message && this.#fail(id, new DeadlockError(message))) return true;
      }
    }
    return false;
  }

  #fail(id: Id, error: Error): boolean {
    const request = this.#requests.get(id);
    if (request) request.fail(error);
    else if (this.#node.native.withdraw(id)) this.#node.store.writer.fail([id], error, Outcome.Error);
    else return false;
    return true;
  }

  /** The pending entries that these come down to, once calls that wait for dependencies are looked through. */
  #unfinished(awaited: Id[]): Id[] {
    const { native } = this.#node;
    const isPending = (id: Id): boolean => native.phase(id) === Phase.Pending;
    const reached = new Set(awaited.filter(isPending));
    const leaves = [];
    for (const id of reached) {
      const dependencies = native.describe(id)?.isBlocked ? native.mentions(id, true).filter(isPending) : [];
      if (dependencies.length === 0) leaves.push(id);
      for (const dependency of dependencies) reached.add(dependency);
    }
    return leaves;
  }

  #workOf(call: Id): Work | undefined {
    const info = this.#node.native.describe(call);
    const tenant = info?.role === Role.Call ? this.#node.tenants.get(info.queue) : undefined;
    return tenant instanceof Work ? tenant : undefined;
  }

  #placeOf(id: Id): Place | undefined {
    const { native, workers } = this.#node;
    const on: { subject: Subject } | undefined = this.#requests.get(id)?.on ?? this.#workOf(id);
    const runner = native.describe(id)?.runner ?? 0;
    const worker = (on instanceof Actor && on.worker) || workers.bySlot.get(runner);
    return worker ? { worker: worker.id } : on?.subject;
  }
}
