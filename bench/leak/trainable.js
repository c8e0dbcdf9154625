// The workload of the leak benchmark: a trial that makes a large checkpoint at every result, and never ends.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tune from 'mobula/tune';

/** The epoch is in the data's last element, so a restore that is stale or cut short shows. */
const KINDS = {
  value: {
    load: async (checkpoint) => (await checkpoint.load()).data.at(-1),
    report: (ctx, metrics, data) => ctx.report(metrics, { checkpoint: { data } }),
  },
  directory: {
    async load(checkpoint) {
      const bytes = readFileSync(join(await checkpoint.asDirectory(), 'data.bin'));
      return bytes.readDoubleLE(bytes.length - Float64Array.BYTES_PER_ELEMENT);
    },
    async report(ctx, metrics, data, scratch) {
      const directory = mkdtempSync(join(scratch, 'checkpoint-'));
      try {
        writeFileSync(join(directory, 'data.bin'), data);
        await ctx.report(metrics, { checkpoint: tune.Checkpoint.fromDirectory(directory) });
      } finally {
        rmSync(directory, { recursive: true, force: true });
      }
    },
  },
};

/** Large enough to come back as a view, as the real ones do. */
const REHEARSAL_BYTES = 80_000;

export const CHECKPOINT_KINDS = Object.keys(KINDS);

export const checkpointer = tune.trainable(async (config, ctx) => {
  const { kind, checkpointBytes, rehearsals, scratch } = config;
  const firstEpoch = ctx.checkpoint ? (await KINDS[kind].load(ctx.checkpoint)) + 1 : 1;
  for (let epoch = firstEpoch; ; epoch++) {
    const sizeBytes = epoch <= rehearsals ? Math.min(REHEARSAL_BYTES, checkpointBytes) : checkpointBytes;
    const data = new Float64Array(sizeBytes / Float64Array.BYTES_PER_ELEMENT);
    data[data.length - 1] = epoch;
    await KINDS[kind].report(ctx, { epoch, firstEpoch }, data, scratch);
  }
});
