// SIGKILLs an experiment's driver at random moments, and fails if that loses a saved checkpoint, logs an iteration
// twice, or changes a config or a decision: npm run bench:tune-kills -- [--kills 100] [--seed 1]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { killRepeatedly } from './tune/kills.js';

const { values } = parseArgs({
  options: { kills: { type: 'string', default: '100' }, seed: { type: 'string', default: '1' } },
});
const killCount = Math.ceil(Number(values.kills) / 2);
const storagePath = mkdtempSync(join(tmpdir(), 'mobula-tune-kills-'));
console.log(`The experiments are in ${storagePath}, which stays if a check fails.`);

for (const kind of ['value', 'directory']) {
  const onKill = (kills) =>
    kills % 10 === 0 && console.log(`${kind} checkpoints: ${kills} of ${killCount} kills`);
  const count = await killRepeatedly({
    storagePath,
    kind,
    killCount,
    trialCount: 100,
    seed: Number(values.seed),
    onKill,
  });
  console.log(
    `${kind} checkpoints: ${killCount} kills lost nothing, and ${count} experiments ended as an unbroken one.`,
  );
}
rmSync(storagePath, { recursive: true });
