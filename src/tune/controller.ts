// An experiment that its user drives one step at a time.
import { InvalidArgumentError, TuneError } from '../common/errors.js';
import type { TrialState } from './core/state.js';
import { Engine } from './execution/engine.js';
import { checkOptions, checkOverrides, type RunOptions, type Settings } from './options.js';
import { checkRequest } from './resources.js';
import { readResults, Results } from './results.js';
import { isPlainObject } from './space/index.js';
import { recipeOf, type Trainable } from './trainable/trainable.js';
import type { Config, Metrics, ResourceRequest, Trial, TrialOverrides } from './types.js';

const MAX_WAIT_MS = 250;
/** While events never stop coming, unwanted resources are still given back this often. */
const TRIM_INTERVAL_MS = 100;

export class Controller<C = Config, M = Metrics, State = unknown> {
  readonly #settings: Settings;
  readonly #engine: Engine;
  /** The trials that were added before the experiment was opened. */
  readonly #added: TrialState[] = [];
  #opening: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  /** The newest step. Steps and stops take turns. */
  #turn: Promise<unknown> = Promise.resolve();
  #budgetTimer: NodeJS.Timeout | undefined;
  #nextTrimMs = 0;

  constructor(train: Trainable<C, M, State>, options?: RunOptions<NoInfer<C>, NoInfer<M>, NoInfer<State>>);
  /** @internal */
  constructor(train: Trainable<C, M, State>, options: unknown, where: string);
  constructor(train: Trainable<C, M, State>, options: unknown = {}, where = 'new tune.Controller()') {
    const recipe = recipeOf(where, train);
    this.#settings = checkOptions(where, train.name, options);
    this.#engine = new Engine(recipe, this.#settings);
  }

  /** In creation order, and always up to date. Those of a resumed experiment appear once it has started. */
  get trials(): readonly Trial<C, M, State>[] {
    return this.#engine.roster.views as readonly unknown[] as Trial<C, M, State>[];
  }

  get results(): Results<C, M, State> {
    const { name, metric, mode } = this.#engine.experiment ?? this.#settings;
    return new Results({ name, metric, mode, directory: this.#engine.site.address, trials: this.trials });
  }

  /** Before the first step of a resumed experiment, a config that was added in an earlier run gives that trial. */
  addTrial(config: C = {} as C, overrides: TrialOverrides<C, M> = {}): Trial<C, M, State> {
    const engine = this.#engine;
    if (!isPlainObject(config))
      throw new InvalidArgumentError('addTrial(): the config must be a plain object.');
    if (this.#closing || engine.machine?.ending) throw new TuneError('addTrial(): the experiment has ended.');
    const trial = engine.maker.create(
      this.trials.length,
      { ...config },
      undefined,
      checkOverrides(overrides),
    );
    if (engine.isOpen) engine.handle({ type: 'added', trial });
    else {
      this.#added.push(trial);
      engine.roster.views.push(trial.view);
    }
    return trial.view as unknown as Trial<C, M, State>;
  }

  /** Has a running trial pause at its next checkpoint. It resumes in its turn. */
  pause(trial: Trial<C, M, State>): void {
    const state = this.#stateOf('pause()', trial);
    if (this.#engine.isOpen) this.#engine.handle({ type: 'pause', trial: state });
  }

  /** For the trial's next start. Throws while it runs, unless it has been told to pause. */
  updateResources(trial: Trial<C, M, State>, resources: ResourceRequest): void {
    const state = this.#stateOf('updateResources()', trial);
    const checked = checkRequest('updateResources()', resources);
    if (state.status === 'RUNNING' && !state.pauseInto) {
      throw new TuneError(`The resources of trial ${state.id} cannot change while it runs. Pause it first.`);
    }
    if (this.#engine.isOpen) this.#engine.handle({ type: 'resize', trial: state, resources: checked });
    else state.resources = state.overrides.resources = checked;
  }

  /** True once the experiment has ended and is saved. */
  isFinished(): boolean {
    return this.#closing !== undefined;
  }

  /** Opens the experiment without running anything. The first step does so too. */
  start(): Promise<void> {
    return this.#inTurn(() => this.#open().then(() => (this.#engine.isBroken ? this.#close() : undefined)));
  }

  /** Takes in at most one result. It waits no more than a quarter of a second for something to happen. */
  step(): Promise<void> {
    return this.#inTurn(() => {
      if (this.#closing)
        throw this.#withResults(new TuneError('The experiment has finished, so there is no step to take.'));
      return this.#step();
    });
  }

  /** Halts the trials, saves the experiment and frees what it holds. `resume: true` continues it. */
  stop(): Promise<void> {
    this.interrupt();
    // The caller may be a callback, which the present step would otherwise wait for, as it waits for that step.
    this.#engine.hooks.stopWaiting();
    return this.#inTurn(async () => {
      if (!this.#opening) this.#closing = Promise.resolve();
      while (!this.#closing) await this.#step();
    });
  }

  /** @internal Begins what `stop` does, and leaves the rest to the steps that follow. */
  readonly interrupt = (): void => this.#engine.inbox.push({ type: 'interrupt' });

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#turn.then(work, work);
    this.#turn = done;
    return done;
  }

  #open(): Promise<void> {
    return (this.#opening ??= this.#engine.open(this.#added).then(
      () => this.#watchLimits(),
      (error) => this.#engine.break(error),
    ));
  }

  #watchLimits(): void {
    const { signal, timeBudgetMs = Infinity } = this.#settings;
    if (signal?.aborted) this.#engine.handle({ type: 'interrupt' });
    signal?.addEventListener('abort', this.interrupt);
    if (timeBudgetMs === Infinity) return;
    this.#budgetTimer = setTimeout(
      () => this.#engine.inbox.push({ type: 'out-of-time' }),
      timeBudgetMs,
    ).unref();
  }

  async #step(): Promise<void> {
    const engine = this.#engine;
    if (!engine.isOpen) await this.#open();
    engine.handle({ type: 'fill' });
    if (!this.#isOver) {
      this.#trim();
      if (engine.inbox.length === 0) await engine.inbox.wait(MAX_WAIT_MS);
      await this.#takeEvents();
      engine.hooks.call('onStep', engine.experiment!);
      await engine.hooks.settle();
    }
    if (this.#isOver) await this.#close();
  }

  get #isOver(): boolean {
    return this.#engine.isBroken || this.#engine.machine!.isDone;
  }

  #trim(): void {
    const nowMs = performance.now();
    if (this.#engine.inbox.length > 0 && nowMs < this.#nextTrimMs) return;
    this.#nextTrimMs = nowMs + TRIM_INTERVAL_MS;
    this.#engine.pool.trim();
  }

  /** Up to the first result or checkpoint. */
  async #takeEvents(): Promise<void> {
    const { inbox, archive } = this.#engine;
    for (let event; (event = inbox.shift());) {
      this.#engine.handle(event);
      if (event.type === 'reported') return;
      // A commit that fails ends the experiment by itself.
      if (event.type === 'saved' && !this.#settings.checkpoints?.writeBehind)
        return archive.commit().catch(() => {});
    }
  }

  /** Rejects with what ended the experiment, if that was an error. */
  async #close(): Promise<void> {
    const engine = this.#engine;
    clearTimeout(this.#budgetTimer);
    this.#settings.signal?.removeEventListener('abort', this.interrupt);
    await (this.#closing = engine.close());
    if (!engine.failure) return;
    const { error } = engine.failure;
    if (error instanceof TuneError && engine.isOpen) {
      error.results = engine.isBroken ? await readResults(engine.site).catch(() => undefined) : this.results;
    }
    throw error;
  }

  #withResults(error: TuneError): TuneError {
    return Object.assign(error, { results: this.results });
  }

  #stateOf(where: string, trial: Trial<C, M, State>): TrialState {
    const state = (this.#engine.isOpen ? this.#engine.roster.trials : this.#added)[trial?.index];
    if (state && state.view === (trial as unknown)) return state;
    throw new InvalidArgumentError(`${where} needs one of this controller's trials.`);
  }
}
