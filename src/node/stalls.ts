// Finds out whether work can still move: for a script that wants to exit, and for waits that would never end.
import { DeadlockError } from '../common/errors.js';
import { nowMs, sleep, within } from '../common/timers.js';
import type { Stall } from '../protocol/messages.js';
import { findWorkerCycle } from '../scheduler/index.js';
import type { Subject, Wait } from '../scheduler/types.js';
import { NODE_SLOT, Outcome, Phase, Role, Survey, type Id, type Slot } from '../store/native.js';
import { Actor } from './actor.js';
import type { Group } from './group.js';
import { processLabel, waitingFor } from './labels.js';
import type { Node } from './node.js';
import { Work } from './work.js';
import type { Worker } from './workers.js';

type Place = Wait['on'][number];
type Stalled = Map<Slot, Stall & { sinceMs: number }>;

const GRACE_MS = 2000;
const PROBE_DEADLINE_MS = 250;
const CALM_POLL_MS = 10;
const CALM_POLLS = 3;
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

  /** Resolves once no call is running or can start. */
  async quiesce(): Promise<void> {
    const { native, workers } = this.#node;
    const finishedCalls = (): number =>
      [...workers.bySlot.keys()].reduce((sum, slot) => sum + native.process(slot).finishedCalls, 0);
    for (let calmPolls = 0; calmPolls < CALM_POLLS;) {
      const finishedBefore = finishedCalls();
      const atWork = this.#atWork();
      if (atWork.length === 0 && !this.#hasPendingWork()) return;
      const stalls = await Promise.all(
        atWork.map(({ slot }) => native.isLending(slot!) && this.#probe(slot!)),
      );
      const isCalm = stalls.every(Boolean) && !this.#isAboutToMove();
      await sleep(CALM_POLL_MS);
      calmPolls = isCalm && finishedCalls() === finishedBefore ? calmPolls + 1 : 0;
    }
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

  #atWork(): Worker[] {
    const { native, workers } = this.#node;
    const isAtWork = ({ slot, work }: Worker): boolean =>
      (work instanceof Actor && work.state === 'starting') || native.process(slot!).running > 0;
    return [...workers.bySlot.values()].filter((worker) => worker.work && isAtWork(worker));
  }

  #hasPendingWork(): boolean {
    const { native, tenants } = this.#node;
    const isChanging = (tenant: unknown): boolean =>
      tenant instanceof Actor && (tenant.state === 'waiting' || tenant.isEnding);
    return [...tenants.values()].some(isChanging) || native.survey(Survey.Calls, 0, 1).length > 0;
  }

  /** Whether a call is about to start or to finish, though no worker shows it. */
  #isAboutToMove(): boolean {
    const { native, planner, room, workers } = this.#node;
    planner.plan();
    const isMoving = ({ isReady, ending, work }: Worker): boolean => {
      if (!isReady || ending) return true;
      const backlog = work && native.backlog(work.id, false);
      return backlog !== undefined && backlog.waiting > 0 && backlog.running === 0;
    };
    const [first] = native.survey(Survey.Calls, 0, 1);
    const isNodesOwn = first !== undefined && native.describe(first)?.runner === NODE_SLOT;
    return room.waiting.length > 0 || isNodesOwn || [...workers.all.values()].some(isMoving);
  }

  #probe(slot: Slot): Promise<Stall | undefined> {
    return within(PROBE_DEADLINE_MS, this.#node.peers.of(slot).askOnce('probe').answer);
  }

  /** Probes these processes. Returns those that have been stalled for the whole grace period. */
  async #stuckAmong(slots: Slot[], before: Stalled): Promise<Map<Slot, Id[]>> {
    const stuck = new Map<Slot, Id[]>();
    const probeOne = async (slot: Slot): Promise<void> => {
      const stall = await this.#probe(slot);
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
    const atWork = this.#atWork().map(({ slot }) => slot!);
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
    if (stuck.size + ofDriver.size + ofIdle.size <= workers.bySlot.size || this.#isAboutToMove()) return;
    this.#breakStandstill([...stuck, ...ofDriver]);
  }

  #breakCycle(stuck: Map<Slot, Id[]>): boolean {
    const { native, planner, workers } = this.#node;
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
    const slotsOf = (ids: number[]): Slot[] => ids.map((id) => workers.all.get(id)!.slot!);
    if (!deadlock)
      return this.#breakStandstill(slotsOf(findWorkerCycle(waits)).map((slot) => [slot, stuck.get(slot)!]));
    const labels = (ids: number[]): string =>
      slotsOf(ids)
        .map((slot) => processLabel(this.#node, native.process(slot).pid))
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
    return slotsOf(holdersFirst).some(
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
    const { native } = this.#node;
    for (const [slot, ids] of stuck) {
      for (const id of ids) {
        const on = this.#requests.get(id)?.on ?? this.#workOf(id);
        const message =
          on &&
          `Deadlock: ${processLabel(this.#node, native.process(slot).pid)} awaits this, which waits for ` +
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
