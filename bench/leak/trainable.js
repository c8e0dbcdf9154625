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

export const CHECKPOINT_KINDS = Object.keys(KINDS);

export const checkpointer = tune.trainable(async ({ kind, checkpointBytes, scratch }, ctx) => {
  const firstEpoch = ctx.checkpoint ? (await KINDS[kind].load(ctx.checkpoint)) + 1 : 1;
  for (let epoch = firstEpoch; ; epoch++) {
    const data = new Float64Array(checkpointBytes / Float64Array.BYTES_PER_ELEMENT);
    data[data.length - 1] = epoch;
    await KINDS[kind].report(ctx, { epoch, firstEpoch }, data, scratch);
  }
});
