// The shell around the core: feeds it events, and has runners, storage and callbacks carry out its instructions.
import { randomInt } from 'node:crypto';
import { storeStats } from 'mobula';
import { MB } from '../../common/sizes.js';
import { Advisers } from '../core/advisers.js';
import { Machine } from '../core/machine.js';
import type { Event, Instruction } from '../core/messages.js';
import { Roster } from '../core/roster.js';
import type { TrialState } from '../core/state.js';
import { fileLogger, progress } from '../loggers/index.js';
import type { Settings } from '../options.js';
import { readHistory } from '../results.js';
import { fifo } from '../schedulers/index.js';
import { Search } from '../searchers/index.js';
import { Archive, type Changes } from '../storage/archive.js';
import { isDiskFull } from '../storage/files.js';
import { fetchOwnFiles, removeLeftovers } from '../storage/leftovers.js';
import { Site } from '../storage/site.js';
import type { Recipe } from '../trainable/trainable.js';
import type { Experiment } from '../types.js';
import type { TrialView } from '../views.js';
import { Attempt, isInfeasible, type Surroundings } from './attempt.js';
import { CrewPool } from './crew-pool.js';
import { Hooks } from './hooks.js';
import { Inbox } from './inbox.js';
import { readSaved, type Saved } from './recovery.js';
import { TrialMaker } from './trial-maker.js';

const MAX_BACKLOG_BYTES = 256 * MB;
const MAX_BACKLOG_SHARE_OF_STORE = 1 / 4;
const DEFAULT_STOP_GRACE_MS = 5000;

const warn = (message: string): void => console.warn(`mobula/tune: ${message}`);

export class Engine {
  readonly roster = new Roster();
  readonly inbox = new Inbox();
  readonly site: Site;
  readonly hooks: Hooks;
  readonly archive: Archive;
  readonly maker: TrialMaker;
  readonly pool: CrewPool;
  /** These three are set by `open`. */
  experiment: Experiment | undefined;
  machine: Machine | undefined;
  #advisers: Advisers | undefined;
  /** The first error that has ended the experiment. */
  failure: { error: unknown } | undefined;
  /** Whether the state in memory has parted from the saved one for good. */
  isBroken = false;
  isOpen = false;
  readonly #settings: Settings;
  readonly #recipe: Recipe;
  readonly #attempts = new Map<TrialState, Attempt>();
  readonly #world: Surroundings;
  readonly #spaceSignature: string;
  #isActing = false;

  constructor(recipe: Recipe, settings: Settings) {
    const { name, storagePath, callbacks = [], verbose } = settings;
    [this.#recipe, this.#settings] = [recipe, settings];
    this.#spaceSignature = this.#createSearch(0).spaceSignature;
    const site = (this.site = new Site(`${storagePath}/${name}`, settings.sharedStorage));
    this.hooks = new Hooks([fileLogger(), ...(verbose ? [progress()] : []), ...callbacks], (error) => {
      this.failure ??= { error };
      this.inbox.push({ type: 'interrupt' });
    });
    const archive = (this.archive = new Archive(site, {
      takeChanges: () => this.#takeChanges(),
      flushLoggers: () => this.hooks.flush(),
      onCheckpoint: ({ view }, record) =>
        this.hooks.call('onCheckpoint', view, (view as TrialView).viewOf(record)),
      fail: (error) => this.break(error),
    }));
    this.maker = new TrialMaker(settings, recipe.resources, {
      directory: site.directory,
      history: async (trial) =>
        trial.lastResult ? (archive.history(trial) ?? readHistory(site, trial)) : [],
      read: (trial, checkpoint) => archive.vault.read(trial, checkpoint),
    });
    this.pool = new CrewPool(recipe);
    const { trialTimeoutMs = Infinity, stopGraceMs = DEFAULT_STOP_GRACE_MS, reuseWorkers = true } = settings;
    this.#world = {
      pool: this.pool,
      vault: archive.vault,
      recipe,
      trialTimeoutMs,
      stopGraceMs,
      reuseWorkers,
      warn,
      emit: (event) => this.inbox.push(event),
      fail: (error) => this.break(isDiskFull(error) ? archive.explain(error) : error),
    };
  }

  /** Takes the experiment, and carries on from what is saved. `added` are the trials that were added before. */
  async open(added: TrialState[]): Promise<void> {
    const { archive, site, roster } = this;
    const [{ capacityBytes }] = await Promise.all([storeStats(), this.pool.survey()]);
    archive.vault.backlogLimitBytes = Math.min(MAX_BACKLOG_BYTES, capacityBytes * MAX_BACKLOG_SHARE_OF_STORE);
    const saved = await readSaved(await archive.open(), site, this.#settings, this.#spaceSignature);
    await removeLeftovers(site, saved.trials);
    await fetchOwnFiles(
      site,
      saved.trials.filter(({ status }) => status !== 'TERMINATED'),
    );

    const machine = this.#restore(saved, added);
    const unfinished = roster.trials.filter(({ phase }) => phase !== 'ended');
    for (const trial of added.splice(0)) {
      this.maker.renumber(trial, roster.trials.length);
      machine.handle({ type: 'added', trial });
    }
    this.isOpen = true;
    this.hooks.call('onStart', this.experiment!);
    await this.hooks.settle();
    this.#act(() => {
      machine.resume((error) => this.#settings.retryFailed === true || isInfeasible(error));
      const retried = [...roster.changed].filter(({ index }) => index < saved.trials.length);
      for (const trial of new Set([...unfinished, ...retried])) this.#rewindLogs(trial);
    });
    // Before any trial has a directory, so that one without a state is known to be another's.
    await archive.commit();
  }

  handle(event: Event): void {
    this.#act(() => {
      if (event.type === 'exited') {
        this.#attempts.get(event.trial)!.handBackCrew();
        this.#attempts.delete(event.trial);
      }
      this.machine!.handle(event);
    });
  }

  /** Ends the experiment as a kill would: the last commit stands. */
  break(error: unknown): void {
    this.failure ??= { error };
    this.isBroken = true;
    this.archive.freeze();
    this.inbox.wake();
  }

  /** Saves what can be saved and lets go of everything. It never rejects, but may set `failure`. */
  async close(): Promise<void> {
    const { archive } = this;
    const attempting = (work: Promise<unknown>): Promise<unknown> => work.catch((error) => this.break(error));
    await Promise.all([...this.#attempts.values()].map((attempt) => attempt.kill()));
    await Promise.all([this.pool.close(), this.machine && !this.isBroken && attempting(archive.commit())]);
    if (this.experiment) this.hooks.call('onEnd', this.experiment);
    await this.hooks.settle();
    await attempting(archive.close());
  }

  #createSearch(seed: number, mode = this.#settings.mode): Search {
    const { space, numSamples = space === undefined ? 0 : 1, searcher } = this.#settings;
    return new Search({ space: space ?? {}, seed, numSamples, searcher, mode });
  }

  #restore(saved: Saved, added: TrialState[]): Machine {
    const { roster, maker, archive } = this;
    const before = saved.experiment;
    const { name, metric = before?.metric, mode = before?.mode, scheduler = fifo(), stop } = this.#settings;
    const seed = before?.seed ?? this.#settings.seed ?? randomInt(2 ** 47);
    const search = this.#createSearch(seed, mode);
    const advisers = (this.#advisers = new Advisers({ search, scheduler, stop, metric, mode, warn }));
    roster.restore(maker.restore(saved.trials, added, search, archive.placeholders));
    const experiment = {
      name,
      directory: this.site.address,
      metric,
      mode,
      seed,
      trials: roster.views,
      counts: roster.counts,
      get plannedTrials() {
        return search.total === Infinity ? undefined : roster.trials.length + search.remaining;
      },
    };
    advisers.setup(experiment);
    if (before) advisers.restore(roster.trials, saved.advice);

    this.machine = this.#createMachine(advisers, experiment);
    // More samples are a request to go on.
    if (before?.isStopped && search.total <= before.plannedSamples && added.length === 0)
      this.machine.ending = 'by-stopper';
    this.experiment = experiment;
    return this.machine;
  }

  #createMachine(advisers: Advisers, { metric, mode }: Experiment): Machine {
    const { roster, maker, archive } = this;
    const { maxConcurrent = Infinity, maxPending, maxFailures = 0, failFast = false } = this.#settings;
    const { checkpoints } = this.#settings;
    return new Machine({
      roster,
      advisers,
      maxConcurrent,
      maxPending,
      maxFailures,
      failFast,
      checkpoints: { ...checkpoints, mode: checkpoints?.mode ?? mode, metric },
      savesOnDemand: this.#recipe.savesOnDemand,
      createTrial: (config, sample) => maker.create(roster.trials.length, config, sample),
      resourcesOf: (trial) => maker.resourcesOf(trial),
      resultAt: (trial, iteration) => archive.history(trial, iteration)!.at(-1),
    });
  }

  /** Runs to the end without a turn of the event loop, so a commit never sees half of an event. */
  #act(change: () => void): void {
    // A scheduler or a callback is calling the controller. The instructions are carried out further up the stack.
    if (this.#isActing) return change();
    if (this.isBroken) return;
    this.#isActing = true;
    try {
      change();
      for (let batch; (batch = this.machine!.takeInstructions()).length > 0;) {
        for (const instruction of batch) this.#carryOut(instruction);
      }
      if (this.roster.changed.size > 0) this.archive.touch();
    } catch (error) {
      this.break(error);
    } finally {
      this.#isActing = false;
    }
  }

  #carryOut(instruction: Instruction): void {
    const { trial } = instruction;
    switch (instruction.type) {
      case 'launch':
        return void this.#attempts.set(trial, new Attempt(trial, this.#world));
      case 'proceed':
        return this.#attempts.get(trial)!.proceed();
      case 'save':
        return this.#attempts.get(trial)!.save(instruction.checkpoint);
      case 'halt':
        return this.#attempts.get(trial)?.halt();
      case 'copy':
        return this.archive.vault.copy(
          instruction.source,
          instruction.original,
          trial,
          instruction.checkpoint,
        );
      case 'discard':
        return this.archive.vault.discard(trial, instruction.checkpoint);
      case 'record':
        this.archive.record(trial, instruction.result);
        return this.hooks.call('onTrialResult', trial.view, instruction.result);
      case 'rewind':
        return this.#rewindLogs(trial);
      case 'announce':
        return this.hooks.call(instruction.hook, trial.view);
      case 'announce-error':
        return this.hooks.call('onTrialError', trial.view, instruction.error);
    }
  }

  #rewindLogs(trial: TrialState): void {
    this.hooks.rewind(trial.view, this.archive.history(trial)!);
  }

  #takeChanges(): Changes {
    const { name, metric, mode, seed } = this.experiment!;
    const trials = [...this.roster.changed];
    this.roster.changed.clear();
    const [plannedSamples, isStopped] = [this.#advisers!.search.total, this.machine!.ending === 'by-stopper'];
    const experiment = {
      name,
      metric,
      mode,
      seed,
      spaceSignature: this.#spaceSignature,
      plannedSamples,
      isStopped,
    };
    return { experiment, trials, advice: this.#advisers!.save() };
  }
}
