// Keeps a search from settling on the first option that did well, when options have parameters of their own.
// An option whose parameters are not tuned yet looks worse than it is.
import type { Cube, Row } from './cube.js';
import type { SearchTrial } from './searcher.js';

/** For each such option that `leader` lacks: its best trial, with the leader's values for what both have. */
export function rivalsOf(leader: Row, cube: Cube, trials: readonly SearchTrial[]): Row[] {
  const champions = new Set<Row>();
  cube.axes.forEach((_, axis) => {
    if (!Number.isNaN(leader[axis])) return;
    let champion: Row | undefined;
    for (let number = 0, least = Infinity; number < trials.length; number++) {
      const { loss } = trials[number];
      if (loss < least && !Number.isNaN(cube.rows[number][axis]))
        [champion, least] = [cube.rows[number], loss];
    }
    if (champion) champions.add(champion);
  });
  return [...champions].map((champion) =>
    champion.map((own, axis) =>
      cube.forks.includes(axis) || Number.isNaN(own + leader[axis]) ? own : leader[axis],
    ),
  );
}
