// The options of an experiment, and their checks.
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import * as v from 'valibot';
import { InvalidArgumentError } from '../common/errors.js';
import {
  abortSignal,
  count,
  durationMs,
  flag,
  numberWhere,
  options,
  text,
  validate,
} from '../common/validate.js';
import { isStopper } from './core/advisers.js';
import { request, resourcesOption, type ResourcesOption } from './resources.js';
import type { Scheduler } from './schedulers/index.js';
import { scoreEntries } from './score.js';
import type { Searcher } from './searchers/index.js';
import type { SpaceFor } from './space/index.js';
import type { Stopper } from './stoppers.js';
import type {
  Callback,
  CheckpointOptions,
  Config,
  Metrics,
  Mode,
  StopRule,
  TrialOverrides,
} from './types.js';

export interface RunOptions<C = Config, M = Metrics, State = unknown> {
  space?: SpaceFor<C>;
  /** How many configs are drawn, or how often a grid is repeated. May be Infinity. By default 1. */
  numSamples?: number;
  /** The key by which trials are compared, `a/b` for a nested one. */
  metric?: string;
  mode?: Mode;
  seed?: number;
  searcher?: Searcher;
  scheduler?: Scheduler;
  stop?: StopRule<C, M> | Stopper;
  /** What each trial needs. By default what the trainable asks for, or else one CPU. */
  resources?: ResourcesOption<C>;
  /** How many trials may run or wait for resources at once. By default as many as fit. */
  maxConcurrent?: number;
  /** How many trials may wait for resources. By default one, or a quarter of those that run. */
  maxPending?: number;
  /** How often a trial that fails is tried again, from its newest checkpoint. By default 0. */
  maxFailures?: number;
  /** End the experiment, resumably, as soon as a trial has failed for good. */
  failFast?: boolean;
  /** Whether `run` rejects if a trial has failed. By default true. */
  raiseOnFailedTrial?: boolean;
  /** A trial that has run for this long in all fails with `TaskTimeoutError`. */
  trialTimeoutMs?: number;
  /** After this long, every trial is terminated and no more are made. */
  timeBudgetMs?: number;
  /** How long a trial that is to pause or stop has to unwind, before it is killed. By default 5,000. */
  stopGraceMs?: number;
  /** Whether a worker goes on to another trial, with its module state. By default true. */
  reuseWorkers?: boolean;
  checkpoints?: CheckpointOptions<C, M> & {
    /** Whether a trial runs on while its checkpoint is written. By default true in `run`, false step by step. */
    writeBehind?: boolean;
  };
  /** The experiment's directory inside `storagePath`. By default a new name. */
  name?: string;
  /** A directory or an `s3://` URL. By default `./mobula_results`. */
  storagePath?: string | URL;
  /** Whether `storagePath` is on a network file system. By default its type says. */
  sharedStorage?: boolean;
  /** Continue the experiment of this name, or start it. */
  resume?: boolean;
  /** With `resume`: try the failed trials again. */
  retryFailed?: boolean;
  callbacks?: readonly Callback<C, M, State>[];
  /** Show progress on standard error. By default true in `run`, false step by step. */
  verbose?: boolean;
  /** Interrupts the experiment, resumably. */
  signal?: AbortSignal;
}

/** Unlike valibot's objects, this hands over the object itself, with its prototype and private state. */
const objectWith = (method: string, help: string): v.GenericSchema<unknown> =>
  v.custom((input) => typeof (input as Record<string, unknown> | null)?.[method] === 'function', help);

const STOP_HELP = 'an object of numbers such as { training_iteration: 5 }, a function or a stopper';
const thresholds = v.record(
  v.string(),
  numberWhere('a number', (n) => !Number.isNaN(n)),
  STOP_HELP,
);
const stopRule = v.lazy((input) => (typeof input === 'function' ? v.unknown() : thresholds));

const checkpointEntries = {
  keep: count(1),
  scoreBy: text,
  mode: scoreEntries.mode,
  frequency: count(0),
  atEnd: flag,
  index: v.function('a function of the result'),
};

const isFileName = (name: string): boolean => !/^\.\.?$|[/\0]/.test(name) && Buffer.byteLength(name) <= 255;

/** @internal */
export const location = v.pipe(
  v.union([text, v.instance(URL)], 'a path or a URL'),
  v.transform((given) => (String(given).startsWith('file:') ? fileURLToPath(given) : String(given))),
);

const schema = options({
  space: v.unknown(),
  numSamples: count(0),
  ...scoreEntries,
  seed: numberWhere('a whole number', Number.isSafeInteger),
  searcher: objectWith('suggest', 'a searcher, such as tune.tpe()'),
  scheduler: objectWith('onTrialResult', 'a scheduler, such as tune.asha()'),
  stop: v.lazy((input) => (isStopper(input) ? v.unknown() : stopRule)),
  resources: resourcesOption,
  maxConcurrent: count(1),
  maxPending: count(1),
  maxFailures: count(0),
  failFast: flag,
  raiseOnFailedTrial: flag,
  trialTimeoutMs: durationMs,
  timeBudgetMs: durationMs,
  stopGraceMs: durationMs,
  reuseWorkers: flag,
  checkpoints: options({ ...checkpointEntries, writeBehind: flag }),
  name: v.pipe(text, v.check(isFileName, 'the name of a directory, without a slash')),
  storagePath: location,
  sharedStorage: flag,
  resume: flag,
  retryFailed: flag,
  callbacks: v.array(
    v.custom((input) => typeof input === 'object' && input !== null, 'an object of hooks'),
    'a list of callbacks',
  ),
  verbose: v.union([flag, count(0)], 'true or false'),
  signal: abortSignal,
});

const overridesSchema = options({
  resources: request,
  stop: stopRule,
  maxFailures: count(0),
  checkpoints: options(checkpointEntries),
});

/** @internal */
export type Settings = RunOptions & { name: string; storagePath: string };

/** @internal */
export function checkOptions(where: string, trainableName: string, given: unknown): Settings {
  const checked = validate(where, schema, given) as Partial<Settings>;
  if (checked.resume && checked.name === undefined) {
    throw new InvalidArgumentError(`${where}: option "resume" needs "name", to say which experiment.`);
  }
  const { name = freshName(trainableName), storagePath = 'mobula_results' } = checked;
  return { ...checked, name, storagePath };
}

/** @internal */
export function checkOverrides(given: unknown): TrialOverrides {
  return validate('addTrial()', overridesSchema, given) as TrialOverrides;
}

function freshName(trainableName: string): string {
  const time = new Date().toISOString().slice(0, 19).replace('T', '_').replaceAll(':', '-');
  return `${trainableName.replace(/\W/g, '').slice(0, 40)}_${time}_${randomBytes(3).toString('hex')}`;
}
