// Every error that mobula raises. Each has a stable `code` and keeps its class across processes.

const LINEAGE = Symbol.for('mobula.errorCodes');

export class MobulaError extends Error {
  static readonly code: string = 'MOBULA_ERROR';
  readonly code: string;

  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = new.target.code;
  }

  /** @internal The codes of this error's class and its ancestors. */
  get [LINEAGE](): string[] {
    const codes = [];
    for (let type = this.constructor; 'code' in type; type = Object.getPrototypeOf(type)) {
      if (Object.hasOwn(type, 'code')) codes.push(type.code as string);
    }
    return codes;
  }

  /** Compares codes, so that `instanceof` survives two copies of the package. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (Function.prototype[Symbol.hasInstance].call(this, value)) return true;
    return (
      Object.hasOwn(this, 'code') &&
      (value as MobulaError | undefined)?.[LINEAGE]?.includes(this.code) === true
    );
  }
}

/** An option or argument is not valid. The message names it. */
export class InvalidArgumentError extends MobulaError {
  static override readonly code = 'INVALID_ARGUMENT';
}

/** The runtime is not running, is already running, or has ended with this work unfinished. */
export class RuntimeStateError extends MobulaError {
  static override readonly code = 'RUNTIME_STATE';
}

export class ObjectStoreFullError extends MobulaError {
  static override readonly code = 'OBJECT_STORE_FULL';
  declare requestedBytes: number;
  declare limitBytes: number;
}

export class OutOfMemoryError extends MobulaError {
  static override readonly code = 'OUT_OF_MEMORY';
  declare requestedBytes: number;
  declare observedBytes: number;
}

export class InsufficientResourcesError extends MobulaError {
  static override readonly code = 'INSUFFICIENT_RESOURCES';
}

export class DeadlockError extends MobulaError {
  static override readonly code = 'DEADLOCK';
}

export class GetTimeoutError extends MobulaError {
  static override readonly code = 'GET_TIMEOUT';
}

export class TaskTimeoutError extends MobulaError {
  static override readonly code = 'TASK_TIMEOUT';
}

export class TaskCancelledError extends MobulaError {
  static override readonly code = 'TASK_CANCELLED';
}

export class WorkerCrashedError extends MobulaError {
  static override readonly code = 'WORKER_CRASHED';
}

export class ActorDiedError extends MobulaError {
  static override readonly code = 'ACTOR_DIED';
}

export class ObjectLostError extends MobulaError {
  static override readonly code = 'OBJECT_LOST';
}

export class ReleasedRefError extends MobulaError {
  static override readonly code = 'RELEASED_REF';
}

export class DefinitionError extends MobulaError {
  static override readonly code = 'DEFINITION';
}

export class SerializationError extends MobulaError {
  static override readonly code = 'SERIALIZATION';
}

export class QueueFullError extends MobulaError {
  static override readonly code = 'QUEUE_FULL';
}

export class TuneError<Results = unknown> extends MobulaError {
  static override readonly code = 'TUNE';
  /** The experiment's results so far, when it had begun. */
  declare results: Results | undefined;
}

/** The classes by name, for whatever rebuilds an error in another process. */
export const errorClasses = {
  MobulaError,
  InvalidArgumentError,
  RuntimeStateError,
  ObjectStoreFullError,
  OutOfMemoryError,
  InsufficientResourcesError,
  DeadlockError,
  GetTimeoutError,
  TaskTimeoutError,
  TaskCancelledError,
  WorkerCrashedError,
  ActorDiedError,
  ObjectLostError,
  ReleasedRefError,
  DefinitionError,
  SerializationError,
  QueueFullError,
  TuneError,
};

// Set here because a bundler may rename a class.
for (const [name, type] of Object.entries(errorClasses)) {
  Object.defineProperty(type.prototype, 'name', { value: name, writable: true, configurable: true });
}
