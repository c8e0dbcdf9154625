// HyperBand (Li et al., 2018): brackets of trials that wait for each other at each rung, where the worst are stopped.
import { options, validate } from '../../common/validate.js';
import { DIVERGED, positive, reductionFactor, timedScoreEntries, type TimedScoreOptions } from '../score.js';
import { schedulerOf, type Instruct, type Policy } from './policy.js';
import type { Decision, Scheduler } from './scheduler.js';
import { bestFirst, type Standing } from './standings.js';

export interface HyperBandOptions extends TimedScoreOptions {
  /** Every trial stops at this time. By default 81. */
  maxT?: number;
  /** Each rung is this many times later than the last, and passes one in this many trials. By default 3. */
  reductionFactor?: number;
}

const schema = options({ ...timedScoreEntries, maxT: positive, reductionFactor });

/** Compares trials only at equal times, by holding each until the rest of its bracket has caught up. */
export function hyperBand(hyperBandOptions: HyperBandOptions = {}): Scheduler {
  const checked = validate('hyperBand()', schema, hyperBandOptions);
  const { maxT = 81, reductionFactor: factor = 3 } = checked;
  return schedulerOf('hyperBand()', checked, (instruct) => new HyperBand(maxT, factor, instruct));
}

interface Plan {
  trialCount: number;
  /** The times at which the bracket is cut, all before `maxT`. */
  cuts: number[];
}

/** The brackets of one band, from the one that cuts nothing to the one that cuts earliest. */
function planBand(maxT: number, factor: number): Plan[] {
  const divisors = [1];
  while (divisors.at(-1)! * factor <= maxT) divisors.push(divisors.at(-1)! * factor);
  return divisors.map((divisor, cutCount) => ({
    trialCount: Math.ceil((divisors.length * divisor) / (cutCount + 1)),
    cuts: divisors
      .slice(1, cutCount + 1)
      .map((each) => Math.floor(maxT / each))
      .reverse(),
  }));
}

interface Member extends Standing {
  bracket: Bracket;
  time: number;
}

interface Bracket {
  vacancies: number;
  /** Those still to come. */
  cuts: number[];
  running: Set<Member>;
  held: Set<Member>;
}

class HyperBand implements Policy {
  readonly #maxT: number;
  readonly #factor: number;
  readonly #instruct: Instruct;
  readonly #band: Plan[];
  readonly #members = new Map<string, Member>();
  #newest: Bracket | undefined;
  #bracketCount = 0;
  #arrivals = 0;

  constructor(maxT: number, factor: number, instruct: Instruct) {
    this.#maxT = maxT;
    this.#factor = factor;
    this.#instruct = instruct;
    this.#band = planBand(maxT, factor);
  }

  add(trialId: string): void {
    if (!this.#newest?.vacancies) {
      const { trialCount, cuts } = this.#band[this.#bracketCount++ % this.#band.length];
      this.#newest = { vacancies: trialCount, cuts: [...cuts], running: new Set(), held: new Set() };
    }
    const member = { trialId, bracket: this.#newest, time: 0, score: DIVERGED, arrival: this.#arrivals++ };
    member.bracket.vacancies--;
    member.bracket.running.add(member);
    this.#members.set(trialId, member);
  }

  report(trialId: string, time: number, score: number | undefined): Decision {
    if (time >= this.#maxT) return 'stop';
    if (!this.#members.has(trialId)) this.add(trialId);
    const member = this.#members.get(trialId)!;
    const { bracket } = member;
    // It runs on while its hold waits for a checkpoint, but is judged by what it had at the rung.
    if (bracket.held.has(member)) return 'hold';
    member.time = time;
    member.score = score ?? member.score;
    if (!hasReachedCut(member)) return 'continue';

    bracket.running.delete(member);
    bracket.held.add(member);
    this.#cutIfComplete(bracket, member);
    if (bracket.held.has(member)) return 'hold';
    return bracket.running.has(member) ? 'continue' : 'stop';
  }

  end(trialId: string): void {
    const member = this.#members.get(trialId);
    if (!member) return;
    this.#members.delete(trialId);
    member.bracket.running.delete(member);
    member.bracket.held.delete(member);
    this.#cutIfComplete(member.bracket);
  }

  /** The newest bracket will never fill, so it goes on with the trials that it has. */
  idle(): void {
    if (!this.#newest) return;
    this.#newest.vacancies = 0;
    this.#cutIfComplete(this.#newest);
  }

  /** `reporter` gets no instruction, because the answer to its result says the same. */
  #cutIfComplete(bracket: Bracket, reporter?: Member): void {
    // A loop, because the survivors may all have jumped past the next cut too.
    while (bracket.vacancies === 0 && bracket.running.size === 0 && bracket.held.size > 0) {
      bracket.cuts.shift();
      const places = Math.ceil(bracket.held.size / this.#factor);
      for (const [place, member] of [...bracket.held].sort(bestFirst).entries()) {
        const survives = place < places;
        if (survives && hasReachedCut(member)) continue;
        bracket.held.delete(member);
        if (survives) bracket.running.add(member);
        if (member !== reporter)
          this.#instruct({ type: survives ? 'resume' : 'stop', trialId: member.trialId });
      }
    }
  }
}

function hasReachedCut({ time, bracket }: Member): boolean {
  return bracket.cuts.length > 0 && time >= bracket.cuts[0];
}
