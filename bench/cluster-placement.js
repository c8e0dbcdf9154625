// Times one scheduling decision among 1,000 simulated nodes. The target is under 50 µs.
import Benchmark from 'benchmark';
import { placeGroup } from '#src/scheduler/cluster-groups.js';
import { ClusterView } from '#src/scheduler/cluster-view.js';
import { toAmounts } from '#src/scheduler/resources.js';

const TARGET_US = 50;
const GB = 2 ** 30;

/** `freeCpus` gives each node's free CPUs from its number. */
function cluster(freeCpus) {
  const view = new ClusterView();
  for (let n = 0; n < 1000; n++) {
    const total = { cpus: 16, memory: 64 * GB, gpus: n % 10 === 0 ? 4 : 0 };
    view.add(`node-${n}`, total);
    view.report(`node-${n}`, { ...total, cpus: freeCpus(n) });
  }
  return view;
}

const request = toAmounts({ cpus: 2, memory: GB });
const bundles = Array(4).fill(request);
const views = {
  'half busy': cluster((n) => (n * 7919) % 17),
  'last nodes free': cluster((n) => (n >= 996 ? 4 : 0)),
};
for (const [state, view] of Object.entries(views)) {
  const decisions = {
    task: () => view.choose(request),
    'spread task': () => view.choose(request, { spread: true }),
  };
  for (const strategy of ['pack', 'spread', 'strict-pack', 'strict-spread']) {
    decisions[`${strategy} group of 4`] = () => placeGroup(view, bundles, strategy, 'free');
  }
  for (const [name, decide] of Object.entries(decisions)) {
    const us = new Benchmark(decide, { maxTime: 0.3 }).run().stats.mean * 1e6;
    console.log(
      `${state}, ${name}:`.padEnd(44),
      `${us.toFixed(1)} µs`,
      us < TARGET_US ? '' : '(over the target)',
    );
  }
}
