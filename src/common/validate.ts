// Checks users' options against a schema, and words the error.
import { inspect } from 'node:util';
import * as v from 'valibot';
import { InvalidArgumentError } from './errors.js';
import { parseSize } from './sizes.js';
import { MAX_TIMER_MS } from './timers.js';

const SIZE_HELP = "a number of bytes or a size such as '100MB' or '1.5 GiB'";

export const size = v.pipe(
  v.union([v.number(), v.string()], SIZE_HELP),
  v.check((input) => !Number.isNaN(parseSize(input)), SIZE_HELP),
  v.transform(parseSize),
);

export const flag = v.boolean('true or false');
export const text = v.pipe(v.string('a string'), v.nonEmpty('a string that is not empty'));
export const abortSignal = v.instance(AbortSignal, 'an AbortSignal');

export function numberWhere(help: string, test: (input: number) => boolean): v.GenericSchema<number> {
  return v.pipe(v.number(help), v.check(test, help));
}

/** A whole number from `least` up, or Infinity. */
export function count(least: number): v.GenericSchema<number> {
  return numberWhere(`a whole number, at least ${least}`, (n) => n >= least && n === Math.floor(n));
}

export const amount = numberWhere('a number, at least 0', (n) => n >= 0 && n <= 1e9);

export const durationMs = numberWhere(
  `milliseconds from 0 to ${MAX_TIMER_MS}, or Infinity`,
  (ms) => ms >= 0 && (ms <= MAX_TIMER_MS || ms === Infinity),
);

/** An options object: every entry is optional and any other key is refused. */
export function options<const Entries extends v.ObjectEntries>(
  entries: Entries,
): v.GenericSchema<unknown, { [Key in keyof Entries]?: v.InferOutput<Entries[Key]> }> {
  const known = Object.keys(entries).join(', ');
  const optional = Object.entries(entries).map(([key, schema]) => [key, v.optional(schema)]);
  return v.strictObject(Object.fromEntries(optional), (issue) =>
    issue.expected === 'never' ? known : 'an object of options',
  ) as never;
}

/** The checked and converted input. `where` names the call, as in `init()`. */
export function validate<Schema extends v.GenericSchema>(
  where: string,
  schema: Schema,
  input: unknown,
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, input, { abortEarly: true });
  if (result.success) return result.output;

  let [issue]: v.BaseIssue<unknown>[] = result.issues;
  const path = [v.getDotPath(issue)];
  // Of a union's branches, one that got inside the value says the most.
  for (let inner; (inner = issue.issues?.find((branch) => branch.path)); issue = inner) {
    path.push(v.getDotPath(inner));
  }
  const name = path.filter(Boolean).join('.');
  if (issue.expected === 'never') {
    throw new InvalidArgumentError(`${where}: unknown option "${name}". The options are: ${issue.message}.`);
  }
  const given = inspect(issue.input, { depth: 1, maxStringLength: 80, maxArrayLength: 8 });
  const subject = name ? `option "${name}"` : 'the argument';
  throw new InvalidArgumentError(`${where}: ${subject} must be ${issue.message}, but is ${given}.`);
}
