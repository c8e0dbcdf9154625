// Runs seeded calls that overrun their memory request and calls that stay within it, and fails unless exactly the
// former are stopped: npm run bench:enforcement -- [--count 200] [--seed 1] [--only offender|innocent|cost] [--way TEXT]
import { parseArgs } from 'node:util';
import { init, MB, shutdown } from 'mobula';
import { drawPlans, runPlan, RUNTIME } from './enforcement/cases.js';
import { measureCost } from './enforcement/cost.js';

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({
  options: { count: text('200'), seed: text('1'), only: text(''), way: text('') },
});

async function judge(role) {
  const plans = drawPlans(role, Number(values.count), Number(values.seed)).filter(({ way }) =>
    way.includes(values.way),
  );
  const rows = {};
  for (const plan of plans) {
    const error = await runPlan(plan);
    const row = (rows[plan.way] ??= { calls: 0, stopped: 0 });
    row.calls++;
    if (error) row.stopped++;
    if (Boolean(error) === (role === 'offender')) continue;
    process.exitCode = 1;
    const outcome = error ? `Stopped at ${Math.round(error.observedBytes / MB)} MB` : 'Not stopped';
    console.log(`${outcome}: ${JSON.stringify(plan)}`);
  }
  console.table(rows);
  const stopped = Object.values(rows).reduce((sum, row) => sum + row.stopped, 0);
  console.log(`${stopped} of ${plans.length} ${role}s were stopped, on Node ${process.versions.node}.`);
}

await init(RUNTIME);
for (const part of values.only ? [values.only] : ['offender', 'innocent', 'cost'])
  await (part === 'cost' ? measureCost() : judge(part));
await shutdown();
