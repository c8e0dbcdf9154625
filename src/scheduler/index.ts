// The scheduler: a pure state machine with no clock, no I/O and no randomness.

export * from './resources.js';
export { createScheduler } from './scheduler.js';
export type * from './types.js';
export { chooseVictims } from './victims.js';
export { findWorkerCycle } from './deadlocks.js';
