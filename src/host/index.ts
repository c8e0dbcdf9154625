// What this machine or container really has. Each function reads below `root`, so that tests can give it a tree of files.
import { detectCpus } from './cpus.js';
import { memoryPools } from './memory.js';

export { detectGpus } from './gpus.js';
export { memoryGauge } from './memory.js';

/** The smallest limits that bind this process. A quota can make `cpus` fractional, but never less than 1. */
export function detectLimits(root = '/'): { cpus: number; memoryBytes: number } {
  return {
    cpus: detectCpus(root),
    memoryBytes: Math.min(...memoryPools(root)().map((pool) => pool.limitBytes)),
  };
}
