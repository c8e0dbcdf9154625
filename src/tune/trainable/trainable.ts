// Turns a user's function or class into something that Tune can run.
import { actor, type ActorDefinition } from 'mobula';
import { InvalidArgumentError } from '../../common/errors.js';
import { numberWhere, options, validate } from '../../common/validate.js';
import { resourcesOption, type ResourcesOption } from '../resources.js';
import type { Config, Metrics } from '../types.js';
import { classBody, functionBody, type AnyClass, type AnyFunction } from './bodies.js';
import type { Context, ParallelContext, TrainFunction, TrainInstance } from './context.js';
import { Runner } from './runner.js';
import type { Body } from './session.js';

export interface TrainableOptions<C = Config> {
  /** What each trial needs, unless the experiment says otherwise. By default one CPU. */
  resources?: ResourcesOption<C>;
}

export interface DataParallelOptions<C = Config> extends TrainableOptions<C> {
  /** How many workers run each trial. Each of them gets the first bundle of `resources`. */
  workers: number;
}

/** @internal */
export interface Recipe {
  runner: ActorDefinition<new () => Runner>;
  resources: ResourcesOption<Config> | undefined;
  /** Set for a data-parallel trainable, even of one worker. */
  workers: number | undefined;
  savesOnDemand: boolean;
  /** Whether it has neither a setup nor other workers to wait for. */
  startsAtOnce: boolean;
}

declare const TYPES: unique symbol;

/** `C` is its config, `M` what it reports and `State` what its checkpoints hold. */
export interface Trainable<C = Config, M = Metrics, State = unknown> {
  readonly name: string;
  /** Exists only for the compiler. */
  readonly [TYPES]: { config: C; metrics: M; state: State };
  /** @internal */
  readonly recipe: Recipe;
}

const workerCount = numberWhere(
  'a whole number from 1 to 10000',
  (n) => Number.isInteger(n) && n >= 1 && n <= 1e4,
);
const trainableSchema = options({ resources: resourcesOption });
const parallelSchema = options({ resources: resourcesOption, workers: workerCount });

/** Call it at the top level of a module, so that workers can import it. */
export function trainable<C = Config, State = unknown, M = Metrics>(
  train: TrainFunction<C, Context<State, M>, NoInfer<M>>,
  options?: TrainableOptions<NoInfer<C>>,
): Trainable<C, M, State>;
export function trainable<C = Config, State = unknown, M = Metrics>(
  train: new () => TrainInstance<C, State, M>,
  options?: TrainableOptions<NoInfer<C>>,
): Trainable<C, M, State>;
export function trainable(train: AnyClass | AnyFunction, trainableOptions: unknown = {}): Trainable {
  const { resources } = validate('tune.trainable()', trainableSchema, trainableOptions);
  requireFunction('tune.trainable()', train);
  const common = { resources, workers: undefined };
  if (!isClass(train))
    return define(train.name, functionBody(train), { ...common, savesOnDemand: false, startsAtOnce: true });
  checkClass(train);
  return define(train.name, classBody(train), {
    ...common,
    savesOnDemand: 'save' in train.prototype,
    startsAtOnce: false,
  });
}

/** Runs each trial on several workers at once. Call it at the top level of a module. */
export function dataParallel<C = Config, State = unknown, M = Metrics>(
  train: TrainFunction<C, ParallelContext<State, M>, NoInfer<M>>,
  parallelOptions: DataParallelOptions<NoInfer<C>>,
): Trainable<C, M, State> {
  const { resources, workers } = validate('tune.dataParallel()', parallelSchema, parallelOptions);
  requireFunction('tune.dataParallel()', train);
  if (workers === undefined)
    throw new InvalidArgumentError('tune.dataParallel(): option "workers" is required.');
  if (isClass(train)) throw new InvalidArgumentError('tune.dataParallel() takes a function, not a class.');
  return define(train.name, functionBody(train as AnyFunction), {
    resources,
    workers,
    savesOnDemand: false,
    startsAtOnce: false,
  });
}

function define<C, M, State>(
  given: string,
  body: Body,
  recipe: Omit<Recipe, 'runner'>,
): Trainable<C, M, State> {
  const name = given || 'trainable';
  class TrialRunner extends Runner {
    constructor() {
      super(body);
    }
  }
  // Beside a step run the call that halts it, and one call from each other rank.
  const runner = actor(Object.defineProperty(TrialRunner, 'name', { value: name }), {
    maxConcurrency: 1000 + (recipe.workers ?? 0),
  });
  return { name, recipe: { ...recipe, runner } } as Trainable<C, M, State>;
}

/** @internal */
export function recipeOf(where: string, train: unknown): Recipe {
  const recipe = (train as Partial<Trainable> | undefined)?.recipe;
  if (recipe) return recipe;
  throw new InvalidArgumentError(
    `${where} needs a trainable. Make one with tune.trainable(), at the top level of a module.`,
  );
}

function requireFunction(where: string, train: unknown): void {
  if (typeof train !== 'function') throw new InvalidArgumentError(`${where} needs a function or a class.`);
}

function isClass(train: object & { prototype?: object }): train is AnyClass {
  return 'step' in (train.prototype ?? {}) || /^class\b/.test(Function.prototype.toString.call(train));
}

function checkClass({ prototype }: AnyClass): void {
  if (typeof prototype.step !== 'function') {
    throw new InvalidArgumentError('tune.trainable(): the class needs a step() method.');
  }
  if ('save' in prototype && !('restore' in prototype)) {
    throw new InvalidArgumentError('tune.trainable(): a class with save() needs restore(state) too.');
  }
}
