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
import { Remote, type RemoteFunction, type Target } from './remote.js';
import type { Session } from './session.js';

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
  return new RemoteTask(define(fn, checked.name), checked, 'task()') as unknown as Task<Fn>;
}

class RemoteTask extends Remote {
  readonly fn: unknown;
  readonly #definition: Definition;
  readonly #options: CheckedTaskOptions;

  constructor(definition: Definition, options: CheckedTaskOptions, where: string) {
    super();
    const { memory = 0, maxMemory } = options;
    if (maxMemory !== undefined && (memory === 0 || maxMemory < memory)) {
      throw new InvalidArgumentError(
        `${where}: option "maxMemory" needs a "memory" to start from, and must be at least that.`,
      );
    }
    this.fn = definition.value;
    this.#definition = definition;
    this.#options = options;
  }

  options(options: TaskOptions): RemoteTask {
    const merged = overridden(this.#options, validate('options()', taskSchema, options));
    return new RemoteTask(this.#definition, merged, 'options()');
  }

  protected target(session: Session): Target {
    const definition = this.#definition.id();
    const { maxMemory, maxQueued, maxRetries = DEFAULT_RETRIES } = this.#options;
    const work = workSpecOf(this.#options, 1, session.scope);
    const only = maxQueued === undefined ? undefined : definition.key;
    return {
      queue: session.taskQueue({ kind: 'tasks', ...work, maxMemory, only }),
      callee: { name: this.#options.name ?? definition.name, definition },
      slots: slotsFor(work.resources, session.welcome.clusterResources),
      options: { ...this.#options, maxRetries },
    };
  }
}

function slotsFor(request: Resources, total: Resources): number {
  const fits = Object.entries(request).map(([name, amount]) => (total[name] ?? 0) / amount);
  return Math.floor(fits.length > 0 ? Math.min(...fits) : total.cpus);
}
