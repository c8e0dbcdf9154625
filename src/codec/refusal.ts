// Why a value cannot be encoded, and the path to it, which is gathered only while the stack unwinds.

import { SerializationError } from '../common/errors.js';
import { MAX_DEPTH } from './format.js';

const STEPS_SHOWN_AT_EACH_END = 12;
const KEY_CHARS_SHOWN = 80;

type Step = string | { key: string | number };

export class Refusal {
  private readonly reason: string;
  private readonly cause: unknown;
  readonly stepsOutward: Step[] = [];

  constructor(reason: string, cause?: unknown) {
    this.reason = reason;
    this.cause = cause;
  }

  toError(rootName: string): SerializationError {
    const steps = this.stepsOutward.map(formatStep).reverse();
    const hidden = steps.length - 2 * STEPS_SHOWN_AT_EACH_END;
    if (hidden > 0) steps.splice(STEPS_SHOWN_AT_EACH_END, hidden, '…');
    const options = this.cause === undefined ? undefined : { cause: this.cause };
    return new SerializationError(`Cannot serialize ${rootName}${steps.join('')}: ${this.reason}`, options);
  }
}

/** Adds a step to the path of a refusal. Anything else that was thrown passes unchanged. */
export function within(thrown: unknown, step: string): unknown {
  if (thrown instanceof Refusal) thrown.stepsOutward.push(step);
  return thrown;
}

export function withinKey(thrown: unknown, key: string | number): unknown {
  if (thrown instanceof Refusal) thrown.stepsOutward.push({ key });
  return thrown;
}

/** Called only once the stack has unwound: compiling a pattern at the end of the stack aborts the process. */
function formatStep(step: Step): string {
  if (typeof step === 'string') return step;
  const text = String(step.key).slice(0, KEY_CHARS_SHOWN);
  if (/^[A-Za-z_$][\w$]*$/.test(text)) return `.${text}`;
  return `[${/^\d+$/.test(text) ? text : JSON.stringify(text)}]`;
}

/** `items` holds keys and values in turn, and `at` is the one that was refused. */
export function withinMap(thrown: unknown, items: unknown[], at: number): unknown {
  if (at % 2 === 0) return within(thrown, `.keys()[${at >> 1}]`);
  const key = items[at - 1];
  if (typeof key === 'string')
    return within(thrown, `.get(${JSON.stringify(key.slice(0, KEY_CHARS_SHOWN))})`);
  return within(thrown, typeof key === 'number' ? `.get(${key})` : `.values()[${at >> 1}]`);
}

export function tooDeep(): Refusal {
  return new Refusal(
    `it is nested too deeply (the limit is ${MAX_DEPTH} levels). Flatten it, for example into an array.`,
  );
}

export function tooLarge(limit: string): Refusal {
  return new Refusal(
    `the value is over the limit of ${limit}. Split it into several, or hold its data in typed arrays.`,
  );
}

export function isStackOverflow(thrown: unknown): boolean {
  // A pattern that is first used at the end of the stack fails to compile.
  if (thrown instanceof SyntaxError) return thrown.message.endsWith(': Stack overflow');
  return thrown instanceof RangeError && thrown.message === 'Maximum call stack size exceeded';
}
