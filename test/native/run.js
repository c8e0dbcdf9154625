// Builds the native tests with cmake-js, runs them side by side, and sums up their results.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { text } from 'node:stream/consumers';

const OUT = '.build/native';

async function run(suite) {
  const child = spawn(`${OUT}/${suite}`, { stdio: ['ignore', 'pipe', 'inherit'] });
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  console.log(`${suite}\n${output.replace(/^(?=.)/gm, '  ')}`);
  const count = (pattern) => output.match(pattern)?.length ?? 0;
  return { passed: count(/^ok /gm), failed: count(/^not ok /gm) || Number(code !== 0) };
}

const jobs = String(availableParallelism());
execFileSync('cmake-js', ['build', '--out', OUT, '--parallel', jobs, '--log-level', 'warn'], {
  stdio: 'inherit',
});
const results = await Promise.all(['address', 'thread', 'kills'].map(run));
const total = (key) => results.reduce((sum, result) => sum + result[key], 0);
console.log(`${total('passed')} passed, ${total('failed')} failed`);
process.exitCode = total('failed') > 0 ? 1 : 0;
