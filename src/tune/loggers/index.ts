// The callbacks that write an experiment's files and show its progress. Each loads its libraries in `onStart`.
export { fileLogger } from './files.js';
export { progress } from './progress.js';
export { tensorBoard } from './tensorboard.js';
