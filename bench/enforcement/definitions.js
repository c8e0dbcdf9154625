// Calls that overrun their memory request, and calls that do not. Each takes the plan of its case.
import { scryptSync } from 'node:crypto';
import { once } from 'node:events';
import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { actor, get, MB, put, task } from 'mobula';
import { hold, holdStreams, litter, pieces } from './memory.js';

let retained;

async function inThread(workerData) {
  const thread = new Worker(new URL('thread.js', import.meta.url), { workerData });
  await once(thread, 'message');
  await thread.terminate();
}

async function grow({ kind, sizeMb }, pause) {
  const live = [];
  while (live.length < sizeMb) {
    live.push(pieces[kind]());
    await pause();
  }
  return live.length;
}

/** A repeated string takes no room until it is first read. */
function flatText(sizeMb) {
  const text = 'x'.repeat(sizeMb * MB);
  return text.includes('y') ? '' : text;
}

const fillAndDrop = (sizeMb) => void new Uint8Array(sizeMb * MB).fill(1);

/** Each has `sizeMb` live at some moment. */
export const overruns = {
  'at once': ({ kind, sizeMb }) => hold(kind, sizeMb).length,
  'one huge buffer, dropped at once': ({ sizeMb }) => fillAndDrop(sizeMb),
  'one huge string': ({ sizeMb }) => flatText(sizeMb).length,
  'WebAssembly memory'({ sizeMb }) {
    const memory = new WebAssembly.Memory({ initial: 0 });
    for (let held = 0; held < sizeMb; held++) {
      const offset = memory.grow(16) * 65536;
      new Uint8Array(memory.buffer, offset).fill(1);
    }
  },
  'zlib state': async ({ sizeMb }) => (await holdStreams(sizeMb)).length,
  'scrypt, freed before it returns': ({ sizeMb }) =>
    scryptSync('a', 'b', 8, { N: 8192, r: sizeMb, maxmem: 2 * sizeMb * MB }).length,
  'slow growth': (plan) => grow(plan, () => sleep(3)),
  'async growth': (plan) => grow(plan, turn),
  'in a thread': inThread,
  'writing to a stored array': (_, array) => array.fill(2).length,
};

function churn({ kind, sizeMb, garbage, garbageMb }) {
  const live = hold(kind, sizeMb);
  litter[garbage](garbageMb, live);
  return live.length;
}

function follow(plan, pid) {
  if (pid !== process.pid) throw new Error('The call did not run in the worker of the one before it.');
  return churn(plan);
}

/** A value that takes about `sizeMb` in a process that has it. */
export const valueOf = ({ kind, sizeMb }) => {
  if (kind === 'strings') return hold(kind, sizeMb);
  if (kind === 'objects')
    return Array.from({ length: (Math.min(sizeMb, 32) * MB) / 56 }, (_, id) => ({ id, x: 1, y: 2 }));
  return kind === 'buffers' ? Buffer.alloc(sizeMb * MB, 1) : flatText(sizeMb);
};

/** None has more than `sizeMb` live. */
export const innocents = {
  'heavy garbage': churn,
  async 'async garbage'({ kind, sizeMb, garbage, garbageMb }) {
    const live = hold(kind, sizeMb);
    for (let made = 0; made < garbageMb; made += 10) await turn(litter[garbage](10, live));
    return live.length;
  },
  'one whole buffer after another'({ sizeMb }) {
    for (let round = 0; round < 4; round++) fillAndDrop(sizeMb);
  },
  'reads a large stored array'(plan, array) {
    let sum = churn({ ...plan, garbageMb: 50 });
    for (let index = 0; index < array.length; index += 4096) sum += array[index];
    return sum;
  },
  async 'writes to one stored array after another'({ sizeMb }, [ref]) {
    for (let round = 0; round < 5; round++)
      await get(ref).then((array) => void array.fill(2, 0, sizeMb * MB));
  },
  'takes a large argument': (plan, value) => churn({ ...plan, sizeMb: 1, garbageMb: 50 }) + value.length,
  'returns a large result': valueOf,
  async 'puts a large value'(plan) {
    const value = valueOf(plan);
    (await put(value)).release();
    return value.length;
  },
  'follows a task that dropped 300 MB': follow,
  'follows a task that retained 300 MB': follow,
};

const behave = (plan, input) => (overruns[plan.way] ?? innocents[plan.way])(plan, input);

export const asTask = task(behave, { maxRetries: 0 });

export const leave = task((kind, isRetained) => {
  const live = hold(kind, 300);
  if (isRetained) (retained ??= []).push(live);
  return process.pid;
});

export const AsActor = actor(
  class {
    #finished;

    constructor(plan, input) {
      if (plan) behave(plan, input);
    }

    behave(plan, input) {
      return behave(plan, input);
    }

    /** Begins once the actor has been idle for a while. */
    behaveLater(plan) {
      this.#finished = sleep(300).then(() => behave(plan));
    }

    async finish() {
      await this.#finished;
    }
  },
);
