// Draws seeded cases of memory use, and runs one through the public API.
import { setTimeout as sleep } from 'node:timers/promises';
import { randomLcg } from 'd3-random';
import { kill, MB, OutOfMemoryError, put, ready } from 'mobula';
import { AsActor, asTask, innocents, leave, overruns, valueOf } from './definitions.js';
import { litter, pieces } from './memory.js';

export const RUNTIME = { cpus: 2, memory: '4GB', objectStoreMemory: '1GB' };

const STORED_MB = 400;
const SMALL_HEAP_MB = 96;
const HEAP_KINDS = ['objects', 'strings', 'maps', 'arrays'];
const SYNCHRONOUS = ['at once', 'one huge buffer, dropped at once', 'WebAssembly memory', 'heavy garbage'];
/** The commonest ways come up more often. */
const WAYS = {
  offender: [...Object.keys(overruns), 'at once', 'at once', 'one huge buffer, dropped at once'],
  innocent: [...Object.keys(innocents), 'heavy garbage', 'heavy garbage', 'heavy garbage'],
};

/** `count` plans for a `role` of 'offender' or 'innocent'. The ways take turns; all else is drawn. */
export function drawPlans(role, count, seed, requestsMb = [8, 32, 64, 100, 100, 200, 400]) {
  const random = randomLcg(seed);
  const pick = (items) => items[Math.floor(random() * items.length)];
  return Array.from({ length: count }, (_, index) => {
    const way = WAYS[role][index % WAYS[role].length];
    // V8 has no string of 512 MB.
    const requestMb = Math.min(pick(requestsMb), way === 'one huge string' ? 200 : Infinity);
    const slackMb = Math.max(64, requestMb / 4);
    const kind = pick(Object.keys(pieces));
    const plan = {
      way,
      kind,
      requestMb,
      host: pick(hostsFor(way)),
      heapMb: pick([0, 0, 4096, SMALL_HEAP_MB]),
    };
    if (role === 'offender') {
      // A thread that fills its heap ends by itself, with Node's own error.
      if (way === 'in a thread') plan.heapMb = 0;
      return { ...plan, sizeMb: Math.ceil(requestMb + slackMb * pick([1.05, 1.05, 1.3, 2])) };
    }
    if (plan.heapMb === SMALL_HEAP_MB && (requestMb > 32 || way.startsWith('follows'))) plan.heapMb = 0;
    const garbage = pick([...Object.keys(litter), ...HEAP_KINDS]);
    return { ...plan, sizeMb: requestMb, garbage, garbageMb: 4 * slackMb };
  });
}

function hostsFor(way) {
  if (way.startsWith('follows')) return ['task'];
  return SYNCHRONOUS.includes(way) ? ['task', 'actor', 'constructor', 'timer'] : ['task', 'task', 'actor'];
}

async function inputFor(plan) {
  if (plan.way === 'takes a large argument') return valueOf(plan);
  if (!plan.way.includes('stored array')) return undefined;
  const ref = await put(new Uint8Array((plan.way.startsWith('reads') ? STORED_MB : plan.sizeMb) * MB));
  return plan.way.endsWith('after another') ? [ref] : ref;
}

async function perform(plan, input, options) {
  if (plan.host === 'task') {
    if (!plan.way.startsWith('follows')) return asTask.options(options).run(plan, input);
    // With all the CPUs, the second call gets the worker that the first gives up.
    const { cpus } = RUNTIME;
    const pid = await leave.options({ cpus, env: options.env }).run(plan.kind, plan.way.includes('retained'));
    return asTask.options({ ...options, cpus }).run(plan, pid);
  }
  const host = AsActor.options(options).remote(plan.host === 'constructor' ? plan : undefined);
  try {
    if (plan.host === 'actor') return await host.behave.run(plan, input);
    if (plan.host === 'constructor') return await ready(host);
    await host.behaveLater.run(plan);
    await sleep(1000);
    return await host.finish.run();
  } finally {
    await kill(host);
  }
}

/** Resolves with the `OutOfMemoryError` that stopped it, if one did. */
export async function runPlan(plan) {
  const env = plan.heapMb ? { NODE_OPTIONS: `--max-old-space-size=${plan.heapMb}` } : undefined;
  try {
    await perform(plan, await inputFor(plan), { memory: plan.requestMb * MB, env });
    return undefined;
  } catch (error) {
    // An actor that dies between calls gives the reason as a cause.
    const reason = [error, error.cause].find((thrown) => thrown instanceof OutOfMemoryError);
    if (reason) return reason;
    throw new Error(`Neither finished nor ran out of memory: ${JSON.stringify(plan)}`, { cause: error });
  }
}
