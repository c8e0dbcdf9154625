// `mobula node`: runs a node that offers this machine to a cluster, until it is told to stop.
import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { nodeConfigFrom, type InitOptions } from '../api/init-options.js';
import { InvalidArgumentError } from '../common/errors.js';
import { MAX_TIMER_MS } from '../common/timers.js';
import { durationMs, options, text, validate } from '../common/validate.js';
import { projectRoot } from '../definitions/index.js';
import { Node } from '../node/node.js';
import { addon } from '../store/native.js';

export interface NodeOptions extends Omit<InitOptions, 'execArgv' | 'infeasibleTimeoutMs'> {
  /** The project's folder on this machine. */
  root?: string;
  /** How long running calls may take to end after SIGTERM. Default: 25,000. */
  drainTimeoutMs?: number;
}

/** Inside the 30 s that Kubernetes allows by default. */
const DRAIN_TIMEOUT_MS = 25_000;
const WHERE = 'mobula node';
const ownSchema = options({ root: text, drainTimeoutMs: durationMs });

/**
 * Resolves once it has joined. The process then lives until a signal, or until the cluster expels it.
 * If this rejects, the caller must exit: the node's timers would keep the process alive.
 */
export async function runNode({ root, drainTimeoutMs, ...given }: NodeOptions): Promise<void> {
  const own = validate(WHERE, ownSchema, { root, drainTimeoutMs });
  const config = { ...nodeConfigFrom(WHERE, given, false), root: rootFrom(own.root) };
  if (!config.cluster) {
    throw new InvalidArgumentError(`${WHERE} needs --address nats://host:4222, or MOBULA_ADDRESS.`);
  }
  const node = new Node(addon().createSegment(config.resources.objectStoreMemory));
  await node.start(config);

  let isDraining = false;
  const stop = async (): Promise<void> => {
    if (!isDraining) {
      isDraining = true;
      if (node.workers.all.size > 0 && own.drainTimeoutMs !== 0)
        console.error(`mobula: node ${node.id} is finishing its calls. A second signal ends it at once.`);
      await node.cluster!.drain(Math.min(own.drainTimeoutMs ?? DRAIN_TIMEOUT_MS, MAX_TIMER_MS));
    }
    await node.stop();
    process.exit(0);
  };
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => void stop());
  const { cpus, gpus } = config.resources;
  console.error(
    `mobula: node ${node.id} has joined, with ${cpus} CPUs and ${gpus} GPUs, for ${config.root ?? "each driver's own paths"}.`,
  );
}

/** Outside any project, a driver's files are looked for where the driver has them. */
function rootFrom(given: string | undefined): string | undefined {
  if (given === undefined) {
    const found = projectRoot(process.cwd());
    return existsSync(join(found, 'package.json')) ? found : undefined;
  }
  if (statSync(given, { throwIfNoEntry: false })?.isDirectory()) return resolve(given);
  throw new InvalidArgumentError(
    `${WHERE}: option "root" must be the project's folder, but ${given} is not a folder.`,
  );
}
