// A thread of a task's own, which holds memory until it is ended.
import { parentPort, workerData } from 'node:worker_threads';
import { hold } from './memory.js';

const { kind, sizeMb } = workerData;
const live = hold(kind, sizeMb);
parentPort.on('message', () => live.length).postMessage('done');
