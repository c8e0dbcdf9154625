// Finds calls that can never start, because all who hold what they need are waiting for them.

import type { State } from './admission.js';
import { holdersOf, obstacleOf } from './explain.js';
import type { Claimant, Site } from './model.js';
import type { Deadlock, Subject, Wait } from './types.js';

/** A worker's id, or one who waits for resources. */
type Party = number | Claimant;
/** A party is stuck if every clause has a list whose members are all stuck. */
type Clause = Party[][];

/** For each resource that the site lacks, its holders; unless a group or a worker yet to start is among them. */
function shortageClause({ ledger }: State, claimant: Claimant, site: Site): Clause {
  return site.missing(claimant.request).flatMap((name) => {
    const reserved = ledger.reservations.some(
      (claim) => claim.site === site && claim.demand.request.amounts.has(name),
    );
    return reserved || ledger.heldByGroups(site, name) > 0 ? [] : [holdersOf(site, [name])];
  });
}

function claimantClauses(state: State, claimant: Claimant): Clause[] {
  if (claimant.line) return claimant.line.sites.map((site) => shortageClause(state, claimant, site));
  const placement = claimant.kind !== 'group' && claimant.waiting > 0 ? claimant.placement : undefined;
  const group = placement && state.groups.get(placement.group);
  return [group ? [[group]] : []];
}

/** Assumes that all are stuck, then frees whoever has a way out, until nobody has. */
function keepStuck(stuck: Map<Party, Clause[]>): void {
  const holds = (parties: Party[]): boolean => parties.length > 0 && parties.every((one) => stuck.has(one));
  for (let sizeBefore = Infinity; stuck.size < sizeBefore;) {
    sizeBefore = stuck.size;
    for (const [party, clauses] of stuck) {
      const left = clauses.map((clause) => clause.filter(holds));
      if (left.every((clause) => clause.length > 0)) stuck.set(party, left);
      else stuck.delete(party);
    }
  }
}

function awaitsItself(party: Party, stuck: Map<Party, Clause[]>): boolean {
  const reached = new Set(stuck.get(party)!.flat(2));
  for (const other of reached) for (const next of stuck.get(other)!.flat(2)) reached.add(next);
  return reached.has(party);
}

/** The workers that await each other, or themselves, whatever resources are free. */
export function findWorkerCycle(waits: readonly Wait[]): number[] {
  const stuck = new Map<Party, Clause[]>();
  for (const { worker, on } of waits) {
    const others = on.flatMap((place) => ('worker' in place ? [place.worker] : []));
    if (others.length === on.length) stuck.set(worker, [[others]]);
  }
  keepStuck(stuck);
  return waits
    .map(({ worker }) => worker)
    .filter((worker) => stuck.has(worker) && awaitsItself(worker, stuck));
}

export function findDeadlock(state: State, waits: readonly Wait[]): Deadlock | undefined {
  const stuck = new Map<Party, Clause[]>();
  const claimants = new Set<Claimant>();
  const partyOf = (awaited: Subject | { worker: number }): Party | undefined =>
    'worker' in awaited ? awaited.worker : state.claimant(awaited);
  for (const { worker, on } of waits) {
    const parties = on.map(partyOf).filter((party) => party !== undefined);
    if (parties.length < on.length || state.ledger.leases.get(worker)?.recalled === 'evicted') continue;
    stuck.set(worker, [[parties]]);
    for (const party of parties) if (typeof party !== 'number') claimants.add(party);
  }
  for (const claimant of claimants) {
    const clauses = claimantClauses(state, claimant);
    stuck.set(claimant, clauses);
    for (const party of clauses.flat(2)) if (typeof party !== 'number') claimants.add(party);
  }
  keepStuck(stuck);

  // Those who only queue behind the cycle will run once it is broken, and the deepest call costs least to lose.
  const victim = [...claimants]
    .filter((claimant) => claimant.line && stuck.has(claimant))
    .sort((a, b) => b.depth - a.depth)
    .find((claimant) => awaitsItself(claimant, stuck));
  if (!victim) return undefined;
  const workersIn = (parties: Party[]): number[] =>
    [...new Set(parties)].filter((party) => typeof party === 'number');
  const awaits = (party: Party): boolean =>
    stuck
      .get(party)!
      .flat(2)
      .some((next) => next === victim || (typeof next !== 'number' && !next.line && awaits(next)));
  return {
    subject: victim.kind === 'group' ? { group: victim.id } : { demand: victim.id },
    waitingFor: obstacleOf(state, victim)!.waitingFor,
    holders: workersIn(stuck.get(victim)!.flat(2)),
    waiters: workersIn([...stuck.keys()]).filter(awaits),
  };
}
