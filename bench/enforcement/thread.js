// A thread of a task's own, which holds memory until it is ended.
import { parentPort, workerData } from 'node:worker_threads';
import { hold, litter } from './memory.js';

const { kind, sizeMb, garbage, garbageMb } = workerData;
const live = hold(kind, sizeMb);
if (garbage) litter[garbage](garbageMb, live);
parentPort.on('message', () => live.length).postMessage('done');
