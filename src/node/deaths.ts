// Says what a worker's death means for a call that it was running.
import { OutOfMemoryError, TaskTimeoutError, WorkerCrashedError } from '../common/errors.js';
import { formatSize } from '../common/sizes.js';
import type { WorkSpec } from '../protocol/specs.js';
import { Verdict, type ProcessInfo } from '../store/native.js';
import type { Worker } from './workers.js';

export interface Death {
  worker: Worker;
  /** Such as "was killed by SIGSEGV". */
  how: string;
  info: ProcessInfo | undefined;
}

export function outOfMemory(
  message: string,
  requestedBytes: number,
  observedBytes: number,
): OutOfMemoryError {
  return Object.assign(new OutOfMemoryError(message), { requestedBytes, observedBytes });
}

/** The error for whoever the watchdog found over its memory, if it did. */
export function overrunError(
  { info }: Death,
  subject: string,
  { resources }: WorkSpec,
): OutOfMemoryError | undefined {
  if (info?.verdict !== Verdict.Memory && info?.verdict !== Verdict.Heap) return undefined;
  const requestedBytes = resources.memory ?? 0;
  const used = formatSize(info.observedBytes);
  const message =
    info.verdict === Verdict.Heap
      ? `${subject} filled the JavaScript heap, with ${used} in use. Hold less at once, or raise --max-old-space-size.`
      : `${subject} was stopped with ${used} of memory in use, over its request of ${formatSize(requestedBytes)}. ` +
        'Raise its "memory" option, or keep large data in the store, where reading it is free.';
  return outOfMemory(message, requestedBytes, info.observedBytes);
}

export function timeoutError(name: string, timeoutMs: number): TaskTimeoutError {
  return new TaskTimeoutError(
    `The call of ${name} ran past its timeoutMs of ${timeoutMs} ms, and its worker was ended.`,
  );
}

export function crashError({ worker, how }: Death, subject: string, attempts: number): WorkerCrashedError {
  const tries = attempts > 1 ? `, on the last of ${attempts} attempts` : '';
  const reason = worker.lastWords
    ? `It threw: ${worker.lastWords}`
    : how.endsWith('SIGKILL')
      ? 'If nobody killed it, the system ran out of memory: give calls a "memory" request.'
      : 'Look for process.exit() or a fault in native code; its own output may say more.';
  return new WorkerCrashedError(
    `The worker of ${subject} (pid ${worker.process?.pid}) ${how}${tries}. ${reason}`,
  );
}
