// The checks that more than one kind of message is built from.
import * as v from 'valibot';

/** One test and no pipe, since every call has several. */
export const whole = v.custom<number>((input) => Number.isSafeInteger(input) && (input as number) >= 0);
export const nodeId = v.pipe(v.string(), v.regex(/^[\w-]{1,64}$/));
export const resources = v.record(v.string(), v.pipe(v.number(), v.minValue(0)));
