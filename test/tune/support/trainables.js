// The trainables of Tune's tests. Workers import this module, so it only defines things.
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { actor, get, MB, put, runtimeContext, task } from 'mobula';
import * as tune from 'mobula/tune';

/** Waits until the test has created this file. */
async function gate(path, signal) {
  while (path && !existsSync(path)) await sleep(2, undefined, { signal });
}

async function reportFiles(ctx, metrics, files) {
  const directory = await mkdtemp(join(ctx.directory, 'state-'));
  try {
    for (const [name, content] of Object.entries(files)) await writeFile(join(directory, name), content);
    await mkdir(join(directory, 'empty'));
    await ctx.report(metrics, { checkpoint: tune.Checkpoint.fromDirectory(directory) });
  } finally {
    await rm(directory, { recursive: true });
  }
}

export async function readState(checkpoint, kind) {
  if (kind !== 'directory') return checkpoint.load();
  return JSON.parse(await readFile(join(await checkpoint.asDirectory(), 'state.json'), 'utf8'));
}

/**
 * Counts its steps and adds up `x` over them, with a checkpoint of `kind` after every `every` steps. It throws once at
 * each step in `failAt`, and before step `waitAt` it waits for the file `gate`.
 */
async function count(config, ctx) {
  const {
    steps = Infinity,
    every = 1,
    kind = 'value',
    x = 1,
    failAt = [],
    waitAt,
    paddingBytes = 0,
  } = config;
  let { step, sum } = ctx.checkpoint ? await readState(ctx.checkpoint, kind) : { step: 0, sum: 0 };
  const [from, padding] = [step, new Uint8Array(paddingBytes)];
  while (step++ < steps) {
    if (step === waitAt) await gate(config.gate, ctx.signal);
    if (failAt.includes(step)) await failOnce(ctx, step);
    sum += x;
    const metrics = { step, from, score: sum, ...(config.data && { data: (await get(config.data)).length }) };
    if (step % every !== 0) await ctx.report(metrics);
    else if (kind === 'value') await ctx.report(metrics, { checkpoint: { step, sum, padding } });
    else await reportFiles(ctx, metrics, { 'state.json': JSON.stringify({ step, sum }), padding });
  }
}

async function failOnce(ctx, step) {
  const mark = join(ctx.directory, `failed-at-${step}`);
  if (existsSync(mark)) return;
  await writeFile(mark, '');
  throw new RangeError(`broke at ${step}`);
}

export const counter = tune.trainable(count);
export const parallelCounter = tune.dataParallel(count, { workers: 1 });

export const counterClass = tune.trainable(
  class Counter {
    count = 0;
    setup(config, ctx) {
      Object.assign(this, { config, ctx });
    }
    async step() {
      if (++this.count === this.config.waitAt) await gate(this.config.gate, this.ctx.signal);
      if (this.config.failAt?.includes(this.count)) await failOnce(this.ctx, this.count);
      return { step: this.count, score: this.count, nodeId: runtimeContext().nodeId };
    }
    save() {
      return { step: this.count };
    }
    restore({ step }) {
      this.count = step;
    }
    async cleanup() {
      await writeFile(join(this.ctx.directory, 'cleanups'), '.', { flag: 'a' });
    }
  },
);

export const generator = tune.trainable(function* () {
  for (let i = 0; i < 10; i++) yield i;
});

/** Like `generator`, but it stands still after its first result. */
export const stalledGenerator = tune.trainable(async function* (_config, ctx) {
  yield 0;
  await gate('/never', ctx.signal);
});

export const sized = tune.trainable(() => 1, { resources: (config) => ({ cpus: config.cpus }) });

export const rollouts = tune.trainable(() => 1, {
  resources: ({ objectStoreMemory = 0, numWorkers = 0, objectStoreMemoryPerWorker = 0 }) => [
    { objectStoreMemory },
    ...Array(numWorkers).fill({ cpus: 1, objectStoreMemory: objectStoreMemoryPerWorker }),
  ],
});

export const averager = tune.dataParallel(
  async ({ steps, quitter, thrower }, ctx) => {
    let { step, total } = (await ctx.checkpoint?.load()) ?? { step: 0, total: 0 };
    while (step++ < steps && ctx.rank !== quitter) {
      if (ctx.rank === thrower) throw new RangeError(`rank ${ctx.rank} broke`);
      const [mean] = await ctx.allReduce(Float64Array.of(ctx.rank * step), 'mean');
      total += await ctx.allReduce(mean);
      await ctx.report({ total, rank: ctx.rank, worldSize: ctx.worldSize }, { checkpoint: { step, total } });
    }
  },
  { workers: 3, resources: { cpus: 0.5 } },
);

const double = task((n) => 2 * n);
const Helper = actor(
  class {
    gpuIds() {
      return runtimeContext().gpuIds;
    }
  },
  { cpus: 1, gpus: 1 },
);
let lateReport;

/** Each does one thing that a trial may do. `config.act` names it. */
const ACTS = {
  returns: ({ result }) => result,
  async reports({ results }, ctx) {
    for (const result of results) await ctx.report(result);
  },
  reportsWithoutAwait({ results }, ctx) {
    for (const result of results) void ctx.report(result);
  },
  throws({ thrown }) {
    throw thrown;
  },
  exits: () => process.exit(0),
  spins() {
    for (;;);
  },
  async puts({ sizeMb }) {
    const ref = await put(new Uint8Array(sizeMb * MB));
    ref.release();
    return { result: 123 };
  },
  async allocates({ sizeMb }, ctx) {
    const held = Buffer.alloc(sizeMb * MB, 1);
    await gate('/never', ctx.signal);
    return held.length;
  },
  awaitsTask: async () => ({ doubled: await double.run(21) }),
  // It never ends its actor.
  usesHelper: async () => ({ gpuIds: await (globalThis.helper = Helper.remote()).gpuIds.run() }),
  leavesTimer(_config, ctx) {
    lateReport = new Promise((resolve) => setTimeout(() => resolve(void ctx.report({ late: true })), 20));
    return { late: false };
  },
  async awaitsTimer() {
    await lateReport;
    return { sawTimer: lateReport !== undefined };
  },
  async unwinds(_config, ctx) {
    try {
      for (;;) await ctx.report({});
    } finally {
      await writeFile(join(ctx.directory, 'unwound'), String(ctx.signal.aborted));
    }
  },
  async swallowsStop(_config, ctx) {
    for (;;) await ctx.report({}).catch(() => {});
  },
  reportsFunction: (_config, ctx) => ctx.report({ model() {} }),
  checkpointsFunction: (_config, ctx) => ctx.report({}, { checkpoint: { model() {} } }),
  checkpointsRef: async (_config, ctx) => ctx.report({}, { checkpoint: { weights: await put(1) } }),
  checkpointsOwnDirectory: (_config, ctx) =>
    ctx.report({}, { checkpoint: tune.Checkpoint.fromDirectory(ctx.directory) }),
  checkpointsMissingDirectory: (_config, ctx) =>
    ctx.report({}, { checkpoint: tune.Checkpoint.fromDirectory(join(ctx.directory, 'absent')) }),
};

export const player = tune.trainable((config, ctx) => ACTS[config.act](config, ctx));
