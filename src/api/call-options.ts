// The options of tasks, actors and their calls: their types, their checks, and the spec that they come to.
import * as v from 'valibot';
import { InvalidArgumentError } from '../common/errors.js';
import type { Size } from '../common/sizes.js';
import {
  abortSignal,
  amount,
  count,
  durationMs,
  flag,
  numberWhere,
  options,
  size,
  text,
} from '../common/validate.js';
import {
  specOf,
  type GroupSpec,
  type PlacementSpec,
  type Resources,
  type WorkSpec,
} from '../protocol/specs.js';
import { HandleKind, holdingOf } from '../store/handles.js';
import type { PlacementGroup } from './placement-group.js';
import type { Scope } from './session.js';

export interface ResourceRequest {
  /** Exact to 1/10,000. Default: 1 for a task, 0 for an actor. */
  cpus?: number;
  /** A fraction shares one device. Sets `CUDA_VISIBLE_DEVICES`. */
  gpus?: number;
  /** Private memory above the worker's own: reserved, and enforced with `OutOfMemoryError`. */
  memory?: Size;
  /** Room in the store: reserved, and a quota on the objects that it makes. */
  objectStoreMemory?: Size;
  /** Custom resources, such as `{ licence: 1 }`. */
  resources?: Record<string, number>;
}

export type Placement =
  | {
      group: PlacementGroup;
      bundle?: number;
      /** Its own tasks and actors go to the group too. */
      inherit?: boolean;
    }
  | { nodeId: string }
  | 'spread';

export interface WorkOptions extends ResourceRequest {
  /** False only reserves `memory`. */
  enforceMemory?: boolean;
  /** Higher goes first. Default: 0, or inside a task or actor, its own. */
  priority?: number;
  /** Environment variables, added to the driver's. */
  env?: Record<string, string>;
  placement?: Placement;
}

export interface CallOptions {
  /** Running time, enforced from outside with `TaskTimeoutError`. */
  timeoutMs?: number;
  /** Cancels the call. */
  signal?: AbortSignal;
  /** Gives up with `TaskTimeoutError` if the call has not started in time. */
  queueTimeoutMs?: number;
  /** Refuses the call with `QueueFullError` if so many wait already. */
  maxQueued?: number;
  /** Retries after a crash. Default: 3 for a task, 0 for an actor's call. */
  maxRetries?: number;
  /** Retries after a throw too. */
  retryErrors?: boolean;
}

export interface TaskOptions extends WorkOptions, CallOptions {
  /** A task that overruns its `memory` is retried with double, up to this. */
  maxMemory?: Size;
  /** For listings and messages. Default: the function's name, or else its variable's. */
  name?: string;
}

/** The call options here are the defaults of its methods. */
export interface ActorOptions extends WorkOptions, Omit<CallOptions, 'signal'> {
  maxRestarts?: number;
  /** How many of its async calls may run at once. Default: 1. */
  maxConcurrency?: number;
  /** For `getActor`. */
  name?: string;
  /** It lives until it is killed, even with no handle left. Needs a `name`. */
  detached?: boolean;
}

const STANDARD = ['cpus', 'gpus', 'memory', 'objectStoreMemory'] as const;

export const customResources = v.record(
  v.pipe(
    text,
    v.check((name) => !STANDARD.some((own) => own === name), `a name other than ${STANDARD.join(', ')}`),
  ),
  amount,
  'an object of amounts by name',
);

export const requestEntries = {
  cpus: amount,
  gpus: amount,
  memory: size,
  objectStoreMemory: size,
  resources: customResources,
};

const isGroup = (value: unknown): boolean => holdingOf(value, HandleKind.Group) !== undefined;

const workEntries = {
  ...requestEntries,
  enforceMemory: flag,
  priority: numberWhere('a finite number', Number.isFinite),
  env: v.record(
    v.pipe(v.string(), v.regex(/^[^=\0]+$/, 'a variable name')),
    v.pipe(v.string('a string'), v.excludes('\0', 'a string without zero bytes')),
    'an object of strings',
  ),
  placement: v.union(
    [
      v.literal('spread'),
      v.strictObject(
        {
          group: v.custom<PlacementGroup>(isGroup, 'a placement group'),
          bundle: v.optional(count(0)),
          inherit: v.optional(flag),
        },
        (issue) => (issue.expected === 'never' ? 'group, bundle, inherit; or nodeId' : 'a placement group'),
      ),
      v.strictObject({ nodeId: text }),
    ],
    "{ group, bundle? }, { nodeId } or 'spread'",
  ),
};

const policyEntries = {
  timeoutMs: durationMs,
  queueTimeoutMs: durationMs,
  maxQueued: count(0),
  maxRetries: count(0),
  retryErrors: flag,
};

export const callSchema = options({ ...policyEntries, signal: abortSignal });
export const taskSchema = options({
  ...workEntries,
  ...policyEntries,
  signal: abortSignal,
  maxMemory: size,
  name: text,
});
export const actorSchema = options({
  ...workEntries,
  ...policyEntries,
  maxRestarts: count(0),
  maxConcurrency: count(1),
  name: text,
  detached: flag,
});

export type CheckedTaskOptions = v.InferOutput<typeof taskSchema>;
export type CheckedActorOptions = v.InferOutput<typeof actorSchema>;
type CheckedWork = Pick<CheckedTaskOptions, keyof typeof workEntries>;

/** An option that is given as `undefined` leaves the earlier value. */
export function overridden<Options extends object>(base: Options, more: Options): Options {
  const merged = Object.assign({}, base);
  for (const key in more) if (more[key] !== undefined) merged[key] = more[key];
  return merged;
}

export function resourcesOf(request: Pick<CheckedWork, keyof typeof requestEntries>): Resources {
  const entries = [
    ...STANDARD.map((name) => [name, request[name]] as const),
    ...Object.entries(request.resources ?? {}).sort(),
  ];
  return Object.fromEntries(entries.filter((entry): entry is [string, number] => Boolean(entry[1])));
}

export function workSpecOf(work: CheckedWork, defaultCpus: number, scope: Scope): WorkSpec {
  return {
    job: scope.job,
    depth: scope.depth,
    priority: work.priority ?? scope.priority,
    resources: resourcesOf({ ...work, cpus: work.cpus ?? defaultCpus }),
    enforceMemory: work.enforceMemory ?? true,
    env: work.env,
    placement: work.placement ? placementSpecOf(work.placement) : scope.placement,
  };
}

function placementSpecOf(placement: Placement): PlacementSpec {
  if (placement === 'spread' || 'nodeId' in placement) return placement;
  const { store, id } = holdingOf(placement.group, HandleKind.Group)!.check();
  const { key, bundles } = specOf<GroupSpec>(store, id);
  const { bundle, inherit } = placement;
  if (bundle !== undefined && bundle >= bundles.length) {
    throw new InvalidArgumentError(
      `Option "placement.bundle" is ${bundle}, but the group has bundles 0 to ${bundles.length - 1}.`,
    );
  }
  return { group: key, bundle, inherit };
}

/** JSON has no Infinity. */
export const finite = (value: number): number => Math.min(value, Number.MAX_SAFE_INTEGER);
