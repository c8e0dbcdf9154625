// The options of `init` and of `mobula node`, from the caller, the environment and the machine, in that order.
import * as v from 'valibot';
import { InvalidArgumentError } from '../common/errors.js';
import { natsOptions, type NatsOptions } from '../common/nats-options.js';
import { GB, KB, type Size } from '../common/sizes.js';
import { amount, durationMs, flag, numberWhere, options, size, text, validate } from '../common/validate.js';
import { detectGpus, detectLimits } from '../host/index.js';
import type { NodeConfig } from '../protocol/messages.js';
import { customResources } from './call-options.js';

const { tmpdir } = process.getBuiltinModule('node:os');
const { resolve } = process.getBuiltinModule('node:path');

export interface InitOptions {
  /** Default: the container's real limit. With `address`, 0. */
  cpus?: number;
  gpus?: number;
  /** What `memory` requests may add up to. Default: the container's limit, less the store. */
  memory?: Size;
  /** The store's capacity. Default: 30% of the container's memory. */
  objectStoreMemory?: Size;
  /** Custom resources, such as `{ licence: 2 }`. */
  resources?: Record<string, number>;
  /** Moves objects to disk when the store is full. Off by default. */
  spill?: boolean | { directory?: string; maxBytes?: Size };
  /** The share of the machine's memory past which workers are ended. Default: 0.95. */
  memoryUsageThreshold?: number;
  /** The NATS server of a cluster to join. */
  address?: string;
  nats?: NatsOptions;
  /** How long a cluster waits for a node that can hold a request. Default: 60,000. */
  infeasibleTimeoutMs?: number;
  /** How long a node of the cluster may be silent before this one declares it dead. Default: 10,000. */
  nodeTimeoutMs?: number;
  /** Node's options for workers. Default: the driver's. */
  execArgv?: string[];
}

const STORE_SHARE = 0.3;
const MIN_STORE_BYTES = 64 * KB;
const MAX_STORE_BYTES = 4096 * GB;

const scalars = {
  cpus: amount,
  gpus: numberWhere('a whole number from 0 to 1024', (n) => Number.isInteger(n) && n >= 0 && n <= 1024),
  memory: size,
  objectStoreMemory: v.pipe(
    size,
    v.check((bytes) => bytes >= MIN_STORE_BYTES && bytes <= MAX_STORE_BYTES, 'a size from 64 KB to 4 TB'),
  ),
  spill: v.union(
    [flag, options({ directory: text, maxBytes: size })],
    'true, false or { directory, maxBytes }',
  ),
  memoryUsageThreshold: numberWhere('a number above 0 and at most 1', (n) => n > 0 && n <= 1),
  address: text,
  infeasibleTimeoutMs: durationMs,
  nodeTimeoutMs: numberWhere(
    'a number of milliseconds from 500 to 86,400,000',
    (n) => n >= 500 && n <= 864e5,
  ),
};

const schema = options({
  ...scalars,
  resources: customResources,
  nats: natsOptions,
  execArgv: v.array(v.string('a string'), 'a list of strings'),
});

/** As people write numbers and flags in a variable. */
function parseVariable(name: string, written: string): unknown {
  if (name === 'spill' && /^(1|true|yes|on)$/i.test(written)) return true;
  if (name === 'spill' && /^(0|false|no|off)$/i.test(written)) return false;
  return Number.isNaN(Number(written)) ? written : Number(written);
}

function fromEnvironment(given: object): v.InferOutput<typeof schema> {
  const entries = Object.keys(scalars).flatMap((name) => {
    const variable = `MOBULA_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
    const written = process.env[variable]?.trim();
    if (!written || (given as Record<string, unknown>)[name] !== undefined) return [];
    return Object.entries(validate(variable, schema, { [name]: parseVariable(name, written) }));
  });
  return Object.fromEntries(entries);
}

/** A driver that joins a cluster offers no CPUs or GPUs unless asked. */
export function nodeConfigFrom(where: string, input: unknown, isDriver: boolean): NodeConfig {
  const given = validate(where, schema, input);
  const chosen = { ...given, ...fromEnvironment(given) };
  const limits = detectLimits();
  const offersNothing = isDriver && chosen.address !== undefined;
  const objectStoreMemory = chosen.objectStoreMemory ?? Math.floor(limits.memoryBytes * STORE_SHARE);
  const memory =
    chosen.memory ?? Math.max(limits.memoryBytes - objectStoreMemory, limits.memoryBytes * STORE_SHARE);
  const gpuIds = gpuIdsFor(where, chosen.gpus ?? (offersNothing ? 0 : undefined));
  const cpus = chosen.cpus ?? (offersNothing ? 0 : limits.cpus);
  const spill = chosen.spill === true ? {} : chosen.spill || undefined;
  const { address, nats, infeasibleTimeoutMs = 60_000, nodeTimeoutMs = 10_000 } = chosen;
  return {
    resources: {
      cpus,
      gpus: gpuIds.length,
      memory: Math.floor(memory),
      objectStoreMemory,
      ...chosen.resources,
    },
    gpuIds,
    memoryUsageThreshold: chosen.memoryUsageThreshold ?? 0.95,
    spill: spill && { directory: resolve(spill.directory ?? tmpdir()), maxBytes: spill.maxBytes ?? Infinity },
    cluster: address === undefined ? undefined : { address, nats, infeasibleTimeoutMs, nodeTimeoutMs },
  };
}

function gpuIdsFor(where: string, count: number | undefined): string[] {
  const detected = detectGpus(process.env);
  if (count === undefined || count <= detected.length) return detected.slice(0, count);
  if (process.env.CUDA_VISIBLE_DEVICES === undefined)
    return Array.from({ length: count }, (_, id) => String(id));
  throw new InvalidArgumentError(
    `${where}: option "gpus" is ${count}, but CUDA_VISIBLE_DEVICES allows ${detected.length}. Ask for fewer, or unset it.`,
  );
}
