// What must and must not compile, of objects and tasks.
import { asCompleted, cancel, get, init, put, runtimeContext, task, wait } from 'mobula';
import { clusterResources, MobulaError, OutOfMemoryError, type ObjectRef } from 'mobula';
import { typeOf } from './exact.js';

const add = task((a: number, b: number) => a + b);
const shout = task(async (text: string, times?: number) => text.repeat(times ?? 1));
const sum = task((...numbers: number[]) => numbers.length);
const nothing = task(() => {});
const total = task((refs: ObjectRef<number>[]) => get(refs));
const lines = task(async function* (path: string) {
  yield path;
});
const takesRef = task((ref: ObjectRef<number>) => get(ref));
const anything = task((value: unknown) => value);

using number = await put(1);
const text = await put('a' as string);
typeOf(number).is<ObjectRef<number>>();
typeOf(await get(text, { timeoutMs: 1, copy: true })).is<string>();
typeOf(await get([number, text])).is<[number, string]>();
typeOf(await get([1, 2].map(() => number))).is<number[]>();
typeOf((await wait([number])).ready).is<ObjectRef<number>[]>();
for await (const ref of asCompleted([text])) typeOf(ref).is<ObjectRef<string>>();
// @ts-expect-error -- a value is no ref
await get(1);
// @ts-expect-error -- put() was not awaited
await get(put(1));
// @ts-expect-error -- a ref is no value
Math.abs(number);

typeOf(add.remote(1, number)).is<ObjectRef<number>>();
typeOf(shout.remote(text)).is<ObjectRef<string>>();
typeOf(shout.run('a', add.remote(1, 2))).is<Promise<string>>();
typeOf(sum.run(1, number, 3)).is<Promise<number>>();
typeOf(nothing.run()).is<Promise<void>>();
typeOf(total.run([number])).is<Promise<number[]>>();
typeOf(anything.run(number)).is<Promise<unknown>>();
typeOf(add.fn).is<(a: number, b: number) => number>();
typeOf(add.options({ memory: '1GB', maxRetries: 0 })).is<typeof add>();
// @ts-expect-error -- too few arguments
add.remote(1);
// @ts-expect-error -- too many arguments
add.remote(1, 2, 3);
// @ts-expect-error -- a ref to the wrong type
add.remote(1, text);
// @ts-expect-error -- a promise is no ref
add.remote(1, add.run(1, 2));
// @ts-expect-error -- a ref inside a value stays a ref
total.remote([1]);
// @ts-expect-error -- a ref that is a whole argument never arrives as one
takesRef.remote(number);
// @ts-expect-error -- a task is not called directly
add(1, 2);
// @ts-expect-error -- not a function
task('add');

for await (const result of shout.map(['a', text], { concurrency: 2 })) typeOf(result).is<string>();
for await (const result of sum.map(new Set([1]))) typeOf(result).is<number>();
for await (const ref of lines.stream('a')) typeOf(ref).is<ObjectRef<string>>();
shout.map(lines.stream('a'));
// @ts-expect-error -- the wrong inputs
shout.map([1]);
// @ts-expect-error -- it needs two arguments
add.map([1]);
// @ts-expect-error -- it is no generator
add.stream(1, 2);

await init({ cpus: 1, objectStoreMemory: '1.5 GiB', spill: { maxBytes: 1e9 }, resources: { a: 1 } });
await cancel(add.options({ signal: runtimeContext().signal, placement: 'spread' }).remote(1, 2), {
  force: true,
});
typeOf((await clusterResources()).cpus).is<number>();
// @ts-expect-error -- no such option
await init({ numCpus: 1 });
// @ts-expect-error -- an actor's option
task(() => 1, { maxRestarts: 1 });
// @ts-expect-error -- a duration is a number
add.options({ timeoutMs: '1s' });
// @ts-expect-error -- run() leaves no ref to cancel
await cancel(add.run(1, 2));

declare const thrown: unknown;
if (thrown instanceof OutOfMemoryError) typeOf(thrown.observedBytes).is<number>();
if (thrown instanceof MobulaError) typeOf(thrown.code).is<string>();
