// What the test programs share. Each opening is one line, to keep line numbers plain.
import assert from 'node:assert/strict';

export const IMPORTS = `import { init, isWorker, shutdown, task } from 'mobula'; import { show } from './show.cjs';`;
export const REQUIRES = `const { init, isWorker, shutdown, task } = require('mobula'); const { show } = require('./show.cjs');`;

/** An ES module: `above` from line 2, then init() with one worker, then one batch of `calls` after another. */
export function script(above, ...calls) {
  const shows = calls.map((batch) => `await show(${batch});`);
  return [IMPORTS, above, 'await init({ cpus: 1 });', ...shows, 'await shutdown();'].join('\n');
}

export function assertRefused(outcome, ...patterns) {
  for (const pattern of [/^DefinitionError: /, ...patterns]) assert.match(String(outcome), pattern);
}
