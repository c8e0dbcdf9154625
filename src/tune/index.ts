// The public API of `mobula/tune`.
export { TuneError } from '../common/errors.js';
export { Controller } from './controller.js';
export { tensorBoard } from './loggers/index.js';
export type { RunOptions } from './options.js';
export type { Random } from './random.js';
export type { ResourcesOption } from './resources.js';
export { load, type Results } from './results.js';
export { run } from './run.js';
export * from './schedulers/index.js';
export { gp, randomSearch, tpe } from './searchers/index.js';
export type {
  ModelOptions,
  SearchContext,
  Searcher,
  SearcherOptions,
  SearchTrial,
} from './searchers/index.js';
export { choice, grid, logRandInt, logUniform, normal, randInt, sampleFrom, uniform } from './space/index.js';
export type { ConfigOf, Domain, NumericDomain, NumericOptions, Parameter, Point } from './space/index.js';
export type { SearchSpace, SpaceFor } from './space/index.js';
export * from './stoppers.js';
export { Checkpoint } from './trainable/checkpoint.js';
export type * from './trainable/context.js';
export { dataParallel, trainable } from './trainable/trainable.js';
export type { DataParallelOptions, Trainable, TrainableOptions } from './trainable/trainable.js';
export type * from './types.js';
