// How code reaches a worker: the driver records where each definition is made, and a worker imports that module.

export { define, type Definition, type DefinitionId } from './define.js';
export { adoptArgv, workerLaunch, type Launch } from './launch.js';
export { endLoad, loadDefinition } from './load.js';
export { projectRoot } from './sources.js';
export { callSite } from './stack.js';
export { isWorker } from './state.js';
