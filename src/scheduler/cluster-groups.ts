// Lays the bundles of a placement group out over the nodes of a cluster. Pure.
import type { ClusterView, Measure } from './cluster-view.js';
import { addAmounts, amountOf, type Amounts } from './resources.js';

export type Strategy = 'pack' | 'spread' | 'strict-pack' | 'strict-spread';

/** Packing is NP-hard, so the search gives up after this many placements. */
const MAX_STEPS = 10_000;

/**
 * The node of each bundle, or undefined when they do not all fit. `kept` has the nodes of the bundles that are
 * already reserved; only the others are placed.
 */
export function placeGroup(
  view: ClusterView,
  bundles: readonly Amounts[],
  strategy: Strategy,
  measure: Measure,
  kept: readonly (string | undefined)[] = [],
): string[] | undefined {
  const open = [...bundles.keys()].filter((bundle) => kept[bundle] === undefined);
  const favourites = kept.filter((node) => node !== undefined);
  if (strategy === 'pack' || strategy === 'strict-pack') {
    const sum = new Map<string, number>();
    for (const bundle of open) addAmounts(sum, bundles[bundle]);
    const node = view.choose(sum, { measure, favourites });
    if (node !== undefined) return bundles.map((_, bundle) => kept[bundle] ?? node);
    if (strategy === 'strict-pack') return undefined;
  }
  const layout = bundles.map((_, bundle) => kept[bundle]);
  const place = strategy === 'strict-spread' ? matchNodes : searchNodes;
  return place({ view, bundles, measure, open, layout }, strategy === 'pack')
    ? (layout as string[])
    : undefined;
}

interface Problem {
  view: ClusterView;
  bundles: readonly Amounts[];
  measure: Measure;
  open: number[];
  layout: (string | undefined)[];
}

/** One bundle a node is a bipartite matching, which augmenting paths solve exactly. */
function matchNodes({ view, bundles, measure, open, layout }: Problem): boolean {
  const { nodes } = view;
  const barred = new Set(layout);
  const tenants = new Map<number, number>();
  const settle = (bundle: number, visited: Set<number>): boolean => {
    const fits = view.test(bundles[bundle], measure);
    const suits = (row: number): boolean => fits(row) && !barred.has(nodes[row]);
    let row = nodes.findIndex((_, row) => suits(row) && !tenants.has(row));
    if (row < 0) {
      row = nodes.findIndex(
        (_, row) => suits(row) && !visited.has(row) && settle(tenants.get(row)!, visited.add(row)),
      );
    }
    if (row < 0) return false;
    tenants.set(row, bundle);
    layout[bundle] = nodes[row];
    return true;
  };
  return open.every((bundle) => settle(bundle, new Set()));
}

/** The largest bundle first, on the nodes already used when packing and on new ones otherwise, with backtracking. */
function searchNodes({ view, bundles, measure, open, layout }: Problem, packs: boolean): boolean {
  const used = new Map<string, { left: Map<string, number>; count: number }>();
  const use = (node: string, request: Amounts, sign: 1 | -1): void => {
    const entry = used.get(node) ?? { left: view.amounts(node, measure), count: 0 };
    addAmounts(entry.left, request, sign === 1 ? -1 : 1);
    if ((entry.count += sign) > 0) used.set(node, entry);
    else used.delete(node);
  };
  for (const node of layout) if (node !== undefined) use(node, new Map(), 1);

  function* usedNodes(request: Amounts): Generator<string> {
    const byCount = [...used].sort(([, a], [, b]) => (packs ? b.count - a.count : a.count - b.count));
    for (const [node, { left }] of byCount) {
      if ([...request].every(([name, amount]) => amountOf(left, name) >= amount)) yield node;
    }
  }
  function* newNodes(request: Amounts): Generator<string> {
    const fits = view.test(request, measure);
    for (let row = 0; row < view.nodes.length; row++) {
      if (fits(row) && !used.has(view.nodes[row])) yield view.nodes[row];
    }
  }

  const size = (bundle: number, name: string): number => amountOf(bundles[bundle], name);
  const order = open.toSorted(
    (a, b) =>
      size(b, 'gpus') - size(a, 'gpus') ||
      size(b, 'cpus') - size(a, 'cpus') ||
      size(b, 'memory') - size(a, 'memory'),
  );
  let steps = -order.length;
  const placeFrom = (position: number): boolean => {
    if (position === order.length) return true;
    const request = bundles[order[position]];
    for (const candidates of packs ? [usedNodes, newNodes] : [newNodes, usedNodes]) {
      for (const node of candidates(request)) {
        if (++steps > MAX_STEPS) return false;
        use((layout[order[position]] = node), request, 1);
        if (placeFrom(position + 1)) return true;
        use(node, request, -1);
      }
    }
    return false;
  };
  return placeFrom(0);
}
