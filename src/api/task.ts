// `task`: a function that runs in a worker process.
import { InvalidArgumentError } from '../common/errors.js';
import { validate } from '../common/validate.js';
import { define, type Definition } from '../definitions/index.js';
import type { Resources } from '../protocol/specs.js';
import {
  overridden,
  taskSchema,
  workSpecOf,
  type CheckedTaskOptions,
  type TaskOptions,
} from './call-options.js';
import { Destination, type Target } from './destination.js';
import { Remote, type RemoteFunction } from './remote.js';

type AnyFunction = (...args: never[]) => unknown;

export interface Task<Fn extends AnyFunction> extends RemoteFunction<Parameters<Fn>, ReturnType<Fn>> {
  /** The plain function, for unit tests. */
  readonly fn: Fn;
  /** The same task with other options. */
  options(options: TaskOptions): Task<Fn>;
}

const DEFAULT_RETRIES = 3;

/** Call it at the top level of a module: a worker imports that module to find the function. */
export function task<Fn extends AnyFunction>(fn: Fn, options: TaskOptions = {}): Task<Fn> {
  if (typeof fn !== 'function')
    throw new InvalidArgumentError('task() takes a function, and then its options.');
  const checked = validate('task()', taskSchema, options);
  const definition = define(fn, checked.name);
  return new RemoteTask(
    definition,
    checked,
    destinationOf('task()', definition, checked),
  ) as unknown as Task<Fn>;
}

/** The options that do not decide which queue a call joins. */
const PER_CALL = new Set(['timeoutMs', 'signal', 'queueTimeoutMs', 'maxRetries', 'retryErrors']);

class RemoteTask extends Remote {
  readonly fn: unknown;
  readonly #definition: Definition;
  readonly #options: CheckedTaskOptions;
  readonly #destination: Destination;

  constructor(definition: Definition, options: CheckedTaskOptions, destination: Destination) {
    super(destination, options);
    this.fn = definition.value;
    this.#definition = definition;
    this.#options = options;
    this.#destination = destination;
  }

  options(options: TaskOptions): RemoteTask {
    const more = validate('options()', taskSchema, options);
    const merged = overridden(this.#options, more);
    const staysPut = Object.keys(more).every((key) => PER_CALL.has(key));
    const destination = staysPut ? this.#destination : destinationOf('options()', this.#definition, merged);
    return new RemoteTask(this.#definition, merged, destination);
  }
}

function destinationOf(where: string, definition: Definition, options: CheckedTaskOptions): Destination {
  const { memory = 0, maxMemory } = options;
  if (maxMemory !== undefined && (memory === 0 || maxMemory < memory)) {
    throw new InvalidArgumentError(
      `${where}: option "maxMemory" needs a "memory" to start from, and must be at least that.`,
    );
  }
  return new Destination((session): Target => {
    const id = definition.id();
    const work = workSpecOf(options, 1, session.scope);
    const only = options.maxQueued === undefined ? undefined : id.key;
    return {
      queue: session.taskQueue({ kind: 'tasks', ...work, maxMemory, only }),
      callee: { name: options.name ?? id.name, definition: id },
      slots: slotsFor(work.resources, session.welcome.clusterResources),
      defaults: { maxRetries: DEFAULT_RETRIES },
    };
  });
}

function slotsFor(request: Resources, total: Resources): number {
  const fits = Object.entries(request).map(([name, amount]) => (total[name] ?? 0) / amount);
  return Math.floor(fits.length > 0 ? Math.min(...fits) : total.cpus);
}
