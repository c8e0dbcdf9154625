// The least driver that src/definitions can be tested through: one worker, and calls over Node's own channel.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { define, endLoad, isWorker, workerLaunch } from '#src/definitions/index.js';

export { callSite, isWorker } from '#src/definitions/index.js';

let worker;
let calls = 0;
const waiting = new Map();

export function task(fn, { name } = {}) {
  const definition = define(fn, name);
  const run = async (...args) => {
    worker.send({ call: ++calls, id: definition.id(), args });
    return new Promise((resolve, reject) => waiting.set(calls, { resolve, reject }));
  };
  return { fn, run, id: () => definition.id() };
}

/** Made by the package itself, as Tune's own actors are. */
export const builtIn = task(() => isWorker);

export async function init({ execArgv, root } = {}) {
  await endLoad();
  if (worker || isWorker) throw new Error('already running');
  const launch = workerLaunch(execArgv);
  const { cwd, env } = launch;
  const options = { execArgv: launch.execArgv, cwd, env: { ...env, MOBULA_WORKER: '1' } };
  worker = fork(new URL('worker.js', import.meta.url), options);
  worker.send({ launch, context: { nodeId: 'node-7', root } });
  worker.on('message', ({ call, value, error }) => {
    if (error) waiting.get(call).reject(Object.assign(new Error(), error));
    else waiting.get(call).resolve(value);
  });
}

export async function shutdown() {
  worker.kill('SIGKILL');
  await once(worker, 'exit');
}
