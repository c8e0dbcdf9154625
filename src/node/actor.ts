// One actor, from its creation through its restarts to its death.
import { ActorDiedError, DefinitionError, OutOfMemoryError } from '../common/errors.js';
import { clearTimeout, setTimeout } from '../common/timers.js';
import type { ActorSpec } from '../protocol/specs.js';
import { HandleKind, HOLDING, type Holding } from '../store/handles.js';
import { hasRetries, Outcome, Phase, Verdict, type Id } from '../store/native.js';
import type { ObjectRef } from '../store/ref.js';
import { crashError, overrunError, timeoutError, type Death } from './deaths.js';
import type { Node } from './node.js';
import { Waiters } from './waiters.js';
import { actorLabel, diedOf, killedError, nameTakenError } from './refusals.js';
import { Work } from './work.js';
import type { Worker } from './workers.js';

const DRAIN_POLL_MS = 10;
const STOP_DEADLINE_MS = 5000;

export class Actor extends Work<ActorSpec> {
  state: 'waiting' | 'starting' | 'alive' | 'dead' = 'waiting';
  restarts = 0;
  worker: Worker | undefined;
  /** What its calls get once it is dead. */
  death: Error | undefined;
  /** Told after each change of `state`, except the one to `'alive'`, which `ready()` announces. */
  onChange: (() => void) | undefined;

  #args: ObjectRef | undefined;
  /** A detached actor holds itself. */
  #self: Holding | undefined;
  #isQuiet = false;
  #isDeathSeen = false;
  #drainTimer: NodeJS.Timeout | undefined;
  readonly #readiness = new Waiters();

  /** An actor gives up its name with its last handle, though it may still have calls to finish. */
  static named({ namedActors }: Node, name: string): Actor | undefined {
    const actor = namedActors.get(name);
    return actor && actor.#isHeld() ? actor : undefined;
  }

  get label(): string {
    return actorLabel(this.spec);
  }

  get isInUse(): boolean {
    return this.state !== 'dead';
  }

  /** Nothing holds it, and it is finishing its calls or being disposed of. */
  get isEnding(): boolean {
    return this.worker !== undefined && !this.#isHeld();
  }

  create(args: ObjectRef, dependencies: Id[]): void {
    const { name, detached } = this.spec;
    const { namedActors, store } = this.node;
    this.#args = args;
    // In a cluster, the actor's home has seen to its name.
    const taken = name !== undefined && !this.spec.hosted && Actor.named(this.node, name) !== undefined;
    const error = taken ? nameTakenError(this.spec) : this.infeasibility();
    if (error) return this.#die(error, false);
    if (name !== undefined) namedActors.set(name, this);
    if (detached) this.#self = store.hold(this.id, HandleKind.Actor);

    // It takes no resources until its arguments are ready. Those are all held by the first.
    const awaited = [args[HOLDING].id, ...dependencies];
    const next = (): void => {
      if (this.state === 'dead') return;
      while (awaited.length > 0)
        if (store.waits.listen(awaited.shift()!, { heard: next }) === Phase.Pending) return;
      this.#askForWorker();
    };
    next();
  }

  ready(): Promise<void> {
    if (this.state === 'alive') return Promise.resolve();
    this.#isDeathSeen = true;
    return this.death ? Promise.reject(this.death) : this.#readiness.next();
  }

  async kill(): Promise<void> {
    this.#die(killedError(this.spec), true);
    await this.worker?.exited;
  }

  attend(): void {
    const { native } = this.node;
    if (this.death) {
      const outcome = this.#isQuiet ? Outcome.QuietError : Outcome.Error;
      if (this.node.refuseAll(this.id, this.death, outcome) > 0) this.#isDeathSeen = true;
      if (this.worker || !this.node.discard(this.id)) return;
      this.reportUnseenDeath();
      return this.withdrawDemand();
    }
    if (this.#isHeld()) return;
    // A constructor that has begun may finish.
    if (native.load(this.id) === 0 && this.state !== 'starting') return this.#retire();
    clearTimeout(this.#drainTimer);
    this.#drainTimer = setTimeout(() => this.attend(), DRAIN_POLL_MS);
  }

  reportUnseenDeath(): void {
    if (this.death && !this.#isQuiet && !this.#isDeathSeen)
      this.node.unseen.print(`the ${this.label} at ${this.spec.site}`, this.death);
    this.#isDeathSeen = true;
  }

  granted(worker: Worker): void {
    this.worker = worker;
    this.state = 'starting';
    this.onChange?.();
    void this.node.peers
      .of(worker.slot!)
      .ask('startActor', this.id, this.#args!, this.restarts)
      .then((failure) => {
        if (this.worker !== worker || this.death) return;
        if (!failure) return this.#open(worker);
        this.#die(
          failure.cause instanceof DefinitionError
            ? failure.cause
            : diedOf(this.spec, failure.cause, 'failed to start'),
          false,
        );
      });
  }

  refuse(error: Error): void {
    this.#die(error, false);
  }

  workerDied(death: Death, calls: Id[]): void {
    const { native, store } = this.node;
    const { worker, info } = death;
    this.worker = undefined;
    const infos = calls.map((id) => native.describe(id)!);
    const late =
      info?.verdict === Verdict.Timeout ? infos.find(({ id }) => id === info.verdictCall) : undefined;
    const timeout = late && timeoutError(this.nameOf(late), late.timeoutMs);
    const overrun = overrunError(death, `The ${this.label}`, this.spec);
    const cause = overrun ?? timeout ?? worker.ending?.error ?? crashError(death, `the ${this.label}`, 1);
    const died = this.death ?? diedOf(this.spec, cause);
    const lost = !this.death && cause instanceof OutOfMemoryError ? cause : died;
    const restarts =
      !this.death && this.restarts < this.spec.maxRestarts && worker.ending?.isRetriable !== false;

    for (const call of infos.reverse()) {
      const cancellation = worker.cancelled.get(call.id);
      const own = cancellation ?? overrun ?? (call === late ? timeout : undefined);
      if (!own && restarts && hasRetries(call)) native.retry(call.id, this.id);
      else
        store.writer.fail(
          [call.id],
          own ?? lost,
          cancellation || this.#isQuiet ? Outcome.QuietError : Outcome.Error,
        );
      this.#isDeathSeen ||= !restarts;
    }
    if (!restarts) return this.death ? this.attend() : this.#die(died, worker.ending?.isRetriable === false);
    this.restarts++;
    this.#askForWorker();
  }

  #isHeld(): boolean {
    return this.node.native.describe(this.id)!.isReferenced;
  }

  #askForWorker(): void {
    this.state = 'waiting';
    this.onChange?.();
    this.node.planner.apply({ type: 'backlog', demand: this.id, waiting: 1, hasConsumers: false });
  }

  #open(worker: Worker): void {
    this.state = 'alive';
    this.node.native.grant(worker.slot!, this.id);
    if (this.restarts >= this.spec.maxRestarts) this.#args!.release();
    this.#readiness.resolve();
  }

  #retire(): void {
    const { worker } = this;
    if (worker) {
      worker.ending = { isRetriable: false };
      void this.node.peers.of(worker.slot!).ask('stop');
      const deadline = setTimeout(() => this.node.workers.end(worker), STOP_DEADLINE_MS);
      void worker.exited.then(() => clearTimeout(deadline));
    }
    this.#die(new ActorDiedError(`The ${this.label} has ended, because no handle to it was left.`), true);
  }

  #die(error: Error, isQuiet: boolean): void {
    if (this.death) return;
    const { native, namedActors, planner, workers } = this.node;
    this.death = error;
    this.state = 'dead';
    this.#isQuiet = isQuiet;
    clearTimeout(this.#drainTimer);
    native.markDead(this.id);
    this.onChange?.();
    if (namedActors.get(this.spec.name!) === this) namedActors.delete(this.spec.name!);
    this.#args?.release();
    this.#self?.release();
    this.#readiness.reject(error);
    planner.apply({ type: 'backlog', demand: this.id, waiting: 0, hasConsumers: false });
    if (this.worker && !this.worker.ending) void workers.end(this.worker, { isRetriable: false });
    this.attend();
  }
}
