// Starts and ends a driver's runtime: the segment, and the node process that lives as long as the driver does.
import type { ChildProcess } from 'node:child_process';
import { RuntimeStateError } from '../common/errors.js';
import { statOf } from '../common/processes.js';
import { nowMs, sleepBlocking, within } from '../common/timers.js';
import { endLoad, isWorker, workerLaunch } from '../definitions/index.js';
import { Client } from '../protocol/client.js';
import { uniqueKey } from '../protocol/specs.js';
import { addon, packageRoot } from '../store/native.js';
import type { Store } from '../store/store.js';
import { registerHandles } from './handle-kinds.js';
import { nodeConfigFrom, type InitOptions } from './init-options.js';
import { Session, shared } from './session.js';

const SHUTDOWN_MS = 5000;

/** Starts an embedded node, or with `address` joins a cluster. What a script has below this runs only in the driver. */
export async function init(options: InitOptions = {}): Promise<void> {
  const parked = endLoad();
  if (parked) return parked;
  if (isWorker)
    throw new RuntimeStateError('init() was called inside a task or actor, which already has a runtime.');
  await inTurn(async () => {
    if (shared.session?.store.ended) await stop();
    if (!shared.session) return start(options);
    throw new RuntimeStateError(
      'The runtime is already running. Call `await shutdown()` before a second init().',
    );
  });
}

/** Ends all workers and frees the store. Pending work rejects. It is optional, and harmless if nothing is running. */
export async function shutdown(): Promise<void> {
  if (isWorker)
    throw new RuntimeStateError('shutdown() was called inside a task or actor. Only the driver may.');
  await inTurn(stop);
}

function inTurn(change: () => Promise<void>): Promise<void> {
  const turn = Promise.resolve(shared.lastChange).then(change);
  shared.lastChange = turn.catch(() => {});
  return turn;
}

async function stop(): Promise<void> {
  const { session } = shared;
  shared.session = undefined;
  await session?.shutDown?.();
}

async function start(options: InitOptions): Promise<void> {
  const config = nodeConfigFrom('init()', options, true);
  const job = { id: uniqueKey(), launch: workerLaunch(options.execArgv) };
  const client = new Client(addon().createSegment(config.resources.objectStoreMemory));
  const stopNode = spawnNode(client.store, config.cluster !== undefined);
  try {
    const session = new Session(client, await client.request('start', config, job), job.id);
    const beforeExit = awaitUnfinishedCalls(client);
    process.on('beforeExit', beforeExit);
    session.shutDown = () => {
      process.off('beforeExit', beforeExit);
      return stopNode();
    };
    registerHandles(client.store);
    shared.session = session;
  } catch (error) {
    await stopNode();
    throw error;
  }
}

/** Returns the function that ends it. The node also ends when its standard input does, as at the driver's death. */
function spawnNode(store: Store, usesNetwork: boolean): () => Promise<void> {
  const { spawn } = process.getBuiltinModule('node:child_process');
  const node = spawn(process.execPath, [`${packageRoot()}/dist/node.js`], {
    stdio: ['pipe', 'inherit', 'inherit', store.fd],
    env: {
      ...process.env,
      NODE_OPTIONS: undefined,
      WATCH_REPORT_DEPENDENCIES: undefined,
      // Node reads these as it starts, which can double the time that takes.
      ...(!usesNetwork && { NODE_EXTRA_CA_CERTS: undefined }),
    },
  });
  const exited = new Promise<void>((resolve) => {
    const onEnd = (how: string): void => {
      store.close(
        new RuntimeStateError(`The node process ${how}, and the runtime with it. Call init() again.`),
      );
      resolve();
    };
    node.on('error', (error) => onEnd(`could not start (${error.message})`));
    node.on('exit', (code, signal) => onEnd(signal ? `was killed by ${signal}` : `exited with code ${code}`));
  });
  const onExit = (): void => endAndWait(node);
  node.on('spawn', () => process.on('exit', onExit)).on('exit', () => process.off('exit', onExit));
  node.unref();
  (node.stdin as ChildProcess['stdin'] & { unref(): void })?.unref();

  return async () => {
    store.close(new RuntimeStateError('The runtime was shut down before this finished.'));
    node.ref();
    node.stdin?.destroy();
    await within(SHUTDOWN_MS, exited);
    node.kill('SIGKILL');
    await exited;
  };
}

/** For a driver that exits without `shutdown`, so that no process and no output comes after it. */
function endAndWait(node: ChildProcess): void {
  const hasExited = (): boolean => statOf(node.pid!).state === 'Z';
  if (!node.kill('SIGTERM')) return;
  for (const endMs = nowMs() + SHUTDOWN_MS; !hasExited() && nowMs() < endMs;) sleepBlocking(1);
  addon().endOrphan(node.pid!);
}

/** When the script has nothing left to do, keeps it alive for the calls that can still run. */
function awaitUnfinishedCalls(client: Client): () => void {
  let awaitedSubmissions = 0;
  return () => {
    if (client.submissions === awaitedSubmissions) return;
    awaitedSubmissions = client.submissions;
    client.tell('quiesce');
  };
}
