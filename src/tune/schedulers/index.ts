// The built-in trial schedulers, and the interface for writing another.
export { asha, type AshaOptions } from './asha.js';
export { fifo } from './fifo.js';
export { hyperBand, type HyperBandOptions } from './hyperband.js';
export { medianStopping, type MedianStoppingOptions } from './median.js';
export type { Mutation, Mutations } from './mutation.js';
export { pbt, type PbtOptions } from './pbt.js';
export type { Decision, ExperimentInfo, Instruction, Resumable, Scheduler } from './scheduler.js';
