// One stay of a trial on a crew, as the driver sees it: carries out the core's instructions and tells it what happens.
import { deserialize } from 'mobula';
import * as errors from '../../common/errors.js';
import type { AttemptEvent, Exit } from '../core/messages.js';
import { configOf, type CheckpointRecord, type TrialState } from '../core/state.js';
import { layoutOf } from '../resources.js';
import { isDiskFull } from '../storage/files.js';
import type { Vault } from '../storage/vault.js';
import { release, type Content } from '../trainable/checkpoint.js';
import type { Message } from '../trainable/session.js';
import type { Recipe } from '../trainable/trainable.js';
import type { Metrics } from '../types.js';
import type { Applicant, CrewPool } from './crew-pool.js';
import type { Crew } from './crew.js';
import { localPorter, remotePorter, type Porter } from './luggage.js';

export interface Surroundings {
  pool: CrewPool;
  vault: Vault;
  recipe: Recipe;
  trialTimeoutMs: number;
  stopGraceMs: number;
  reuseWorkers: boolean;
  emit(event: AttemptEvent): void;
  warn(message: string): void;
  /** For what is no fault of one trial, and ends the experiment. */
  fail(error: unknown): void;
}

const HALTED: Exit = { reason: 'halted' };

/** Whether a trial has failed with this because no node could ever hold it. */
export const isInfeasible = (error: Error): boolean =>
  error.cause instanceof errors.InsufficientResourcesError;

export class Attempt implements Applicant {
  readonly #trial: TrialState;
  readonly #world: Surroundings;
  readonly #withdraw: () => void;
  #crew: Crew | undefined;
  #porters: Porter[] = [];
  #stage: 'preparing' | 'starting' | 'running' | 'returned' = 'preparing';
  /** The newest work that moves a checkpoint. It never rejects. */
  #transfer: Promise<unknown> | undefined;
  /** The other ranks, which run to their end without being heard. */
  #followers: Promise<unknown> | undefined;
  #letGoOfCheckpoint: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** Set once how it ends is decided. Nothing that the runners say after that counts. */
  #leaving: Promise<void> | undefined;
  #isCrewSound = false;

  constructor(trial: TrialState, world: Surroundings) {
    this.#trial = trial;
    this.#world = world;
    this.#withdraw = world.pool.apply(layoutOf(trial.resources, world.recipe.workers), this);
  }

  onCrew(crew: Crew): void {
    this.#crew = crew;
    this.#porters = crew.runners.map((runner, rank) =>
      crew.isLocal(rank) ? localPorter : remotePorter(runner),
    );
    this.#world.emit({ type: 'placed', trial: this.#trial });
    this.#startClock();
    this.#transfer = this.#start(crew).catch(this.#onError);
  }

  onNoCrew(error: unknown): void {
    if (!(error instanceof errors.InsufficientResourcesError)) return this.#onError(error);
    const problem = new errors.TuneError(`Trial ${this.#trial.id} can never run. ${error.message}`, {
      cause: error,
    });
    this.#abort({ reason: 'failed', error: problem, retriable: false });
  }

  proceed(): void {
    if (this.#leaving) return;
    const { runners } = this.#crew!;
    if (runners.length > 1) {
      this.#followers ??= Promise.all(runners.slice(1).map((runner) => runner.next.run())).catch(
        this.#onError,
      );
    }
    runners[0].next.run().then(this.#onMessage).catch(this.#onError);
  }

  save(checkpoint: CheckpointRecord): void {
    if (!this.#leaving) this.#transfer = this.#save(checkpoint).catch(this.#onError);
  }

  /** Asks the trainable to unwind, and kills it if it has not within the grace period. */
  halt(): void {
    this.#leave(HALTED, async (crew) => {
      await this.#transfer;
      if (this.#stage === 'preparing' || this.#stage === 'returned') return;
      await Promise.all(crew.runners.map((runner) => runner.halt.run()));
    });
  }

  /** Ends it at once. Resolves when it holds nothing but a dismissed crew. */
  async kill(): Promise<void> {
    if (this.#crew) void this.#world.pool.dismiss(this.#crew);
    this.#leave(HALTED);
    await this.#leaving;
  }

  /** Follows its `exited` event, so that the next trial finds the crew free just when it can be launched. */
  handBackCrew(): void {
    if (!this.#isCrewSound) return;
    this.#crew!.isUsed = true;
    this.#world.pool.offer(this.#crew!);
  }

  #startClock(): void {
    const { trialTimeoutMs } = this.#world;
    if (trialTimeoutMs === Infinity) return;
    const spentMs = (this.#trial.checkpoints.at(-1)?.timeTotalS ?? 0) * 1000;
    const expire = (): void => {
      const problem = `Trial ${this.#trial.id} has run for longer than its "trialTimeoutMs" of ${trialTimeoutMs}.`;
      this.#abort({ reason: 'failed', error: new errors.TaskTimeoutError(problem), retriable: false });
    };
    this.#timer = setTimeout(expire, Math.max(0, trialTimeoutMs - spentMs));
  }

  async #start({ runners }: Crew): Promise<void> {
    const trial = this.#trial;
    const [record, config] = [trial.checkpoints.at(-1), configOf(trial)];
    const content = record && (await this.#open(record));
    try {
      if (this.#leaving) return;
      const places = await Promise.all(
        this.#porters.map((porter) => porter.bring(trial.view.directory, content)),
      );
      if (this.#leaving) return;
      this.#stage = 'starting';
      const { recipe, emit } = this.#world;
      const { workers: worldSize, startsAtOnce } = recipe;
      const starts = runners.map((runner, rank) => {
        const spec = { ...places[rank], trialId: trial.id, config, isHeard: rank === 0 };
        return runner.start.run(
          spec,
          worldSize ? { rank, worldSize, leader: rank ? runners[0] : undefined } : undefined,
        );
      });
      // With nothing to wait for, its first step can travel together with its start.
      if (startsAtOnce) emit({ type: 'started', trial });
      Promise.all(starts).then(() => {
        if (this.#stage === 'starting') this.#stage = 'running';
        if (!startsAtOnce && !this.#leaving) emit({ type: 'started', trial });
      }, this.#onError);
    } finally {
      release(content);
    }
  }

  async #open(checkpoint: CheckpointRecord): Promise<Content | undefined> {
    const { vault, warn } = this.#world;
    const letGo = vault.hold(this.#trial, checkpoint);
    try {
      return await vault.open(this.#trial, checkpoint);
    } catch (error) {
      if (!(error instanceof errors.ObjectLostError)) throw error;
      const fallback = this.#trial.checkpoints.at(-2)?.name ?? 'its start';
      warn(`${error.message} Trial ${this.#trial.id} goes back to ${fallback}.`);
      this.#leave({ reason: 'damaged', checkpoint });
      return undefined;
    } finally {
      // A trainable may read a directory for as long as it runs.
      if (checkpoint.kind === 'directory') this.#letGoOfCheckpoint = letGo;
      else letGo();
    }
  }

  async #save(checkpoint: CheckpointRecord): Promise<void> {
    const { vault, emit, fail } = this.#world;
    const [trial, leader, porter] = [this.#trial, this.#crew!.runners[0], this.#porters[0]];
    const kind = await vault.admit(async () => {
      const content = await leader.capture.run();
      if (content.kind === 'value') vault.addValue(trial, checkpoint, await porter.keepValue(content.ref));
      else {
        await vault
          .addDirectory(trial, checkpoint, (to) => porter.keepDirectory(content.path, to))
          .catch((error) => {
            if (isDiskFull(error)) fail(error);
            throw error;
          });
      }
      return content.kind;
    });
    emit({ type: 'saved', trial, kind });
  }

  readonly #onMessage = (message: Message): void => {
    if (this.#leaving) return;
    if (typeof message === 'string') {
      return void Promise.resolve(this.#followers).then(() => this.#leave({ reason: 'returned' }));
    }
    const [bytes, offer, timestampS, durationS, iterationsSinceRestore] = message;
    const { pid, hostname } = this.#crew!.identities[0];
    const metrics = deserialize<Metrics>(bytes);
    const checkpoint = offer === 'returned' ? 'none' : offer;
    const report = { metrics, checkpoint, timestampS, durationS, iterationsSinceRestore, pid, hostname };
    const announce = (): void => {
      if (!this.#leaving) this.#world.emit({ type: 'reported', trial: this.#trial, report });
    };
    if (offer !== 'returned') return announce();
    void Promise.resolve(this.#followers).then(() => {
      this.#stage = 'returned';
      announce();
    });
  };

  readonly #onError = (thrown: unknown): void => {
    if (this.#leaving) return;
    const isFatal =
      thrown instanceof errors.RuntimeStateError || (!this.#crew && thrown instanceof errors.DefinitionError);
    if (isFatal) return this.#world.fail(thrown);
    // It may have died while it was idle. If this trial killed it, the trial will kill a fresh one too.
    const isBlameless =
      thrown instanceof errors.ActorDiedError &&
      this.#crew?.isUsed &&
      ['preparing', 'starting'].includes(this.#stage);
    const error = thrown instanceof Error ? thrown : new Error(String(thrown), { cause: thrown });
    if (isBlameless) this.#abort(HALTED);
    else this.#leave({ reason: 'failed', error, retriable: true }, (crew) => crew.catchUp());
  };

  /** Ends it without a further word to its runners. */
  #abort(exit: Exit): void {
    if (this.#crew && !this.#leaving) void this.#world.pool.dismiss(this.#crew);
    this.#leave(exit);
  }

  #leave(exit: Exit, unwind?: (crew: Crew) => Promise<void>): void {
    if (this.#leaving) return;
    clearTimeout(this.#timer);
    this.#withdraw();
    this.#leaving = this.#vacate(exit, unwind).then(() => {
      this.#letGoOfCheckpoint?.();
      this.#world.emit({ type: 'exited', trial: this.#trial, exit });
    });
  }

  /** A crew that has failed, or is not done within the grace period, is in an unknown state and is dismissed. */
  async #vacate({ reason }: Exit, unwind?: (crew: Crew) => Promise<void>): Promise<void> {
    const crew = this.#crew;
    if (!crew) return;
    const { pool, reuseWorkers, stopGraceMs } = this.#world;
    const timer = stopGraceMs < Infinity ? setTimeout(() => pool.dismiss(crew), stopGraceMs) : undefined;
    try {
      await unwind?.(crew);
      // An idle runner's files may take as long as they need.
      if (reason !== 'failed') clearTimeout(timer);
      await Promise.all(this.#porters.map((porter) => porter.bringBack()));
      this.#isCrewSound = reason !== 'failed' && reuseWorkers && crew.isReusable && !crew.isDismissed;
    } catch (error) {
      if (isDiskFull(error)) this.#world.fail(error);
    }
    clearTimeout(timer);
    if (!this.#isCrewSound) await pool.dismiss(crew);
    await this.#transfer;
  }
}
