// Which workers to end when the machine is past its memory threshold: those whose loss costs least.

import type { VictimCandidate } from './types.js';

/** All idle workers if there are any; otherwise the newest retriable call, the newest other task, or the newest actor. */
export function chooseVictims(candidates: readonly VictimCandidate[]): number[] {
  const idle = candidates.filter(({ state }) => state === 'idle');
  if (idle.length > 0) return idle.map(({ worker }) => worker);
  const loss = ({ state, retriable }: VictimCandidate): number =>
    (state === 'actor' ? 2 : 0) + (retriable ? 0 : 1);
  return candidates
    .toSorted((a, b) => loss(a) - loss(b) || b.startedAtMs - a.startedAtMs || b.privateBytes - a.privateBytes)
    .slice(0, 1)
    .map(({ worker }) => worker);
}
