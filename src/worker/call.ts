// One call that this worker has claimed.
import type { CurrentCall } from '../api/session.js';
import { Out, type Id } from '../store/native.js';

export class Call implements CurrentCall {
  readonly id: Id;
  readonly name: number;
  readonly queue: Id;
  readonly attempt: number;
  readonly retriesError: boolean;
  readonly timeoutMs: number;
  readonly claimedAtNs: number;
  /** Its arguments came inside it if this is not 0. */
  readonly argumentBytes: number;
  /** Otherwise they are this object. */
  readonly box: Id;
  /** Why it was cancelled or timed out. This replaces its outcome. */
  abortedBy: Error | undefined;
  isFinished = false;
  deadlineNs = 0;
  timer: NodeJS.Timeout | undefined;
  #controller: AbortController | undefined;

  constructor(id: Id, out: Float64Array) {
    this.id = id;
    this.name = out[Out.Name] | 0;
    this.queue = out[Out.Queue];
    this.attempt = out[Out.Attempt] | 0;
    this.retriesError = out[Out.RetriesError] !== 0;
    this.timeoutMs = out[Out.TimeoutMs] | 0;
    this.claimedAtNs = out[Out.StartNs];
    this.box = out[Out.Box];
    this.argumentBytes = out[Out.ArgumentBytes] | 0;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.abortedBy) this.#controller.abort(this.abortedBy);
    return this.#controller.signal;
  }

  abort(reason: Error): void {
    this.abortedBy ??= reason;
    this.#controller?.abort(this.abortedBy);
  }
}
