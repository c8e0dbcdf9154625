// Population based training (Jaderberg et al., 2017): the worst trials restart as mutated copies of the best.
import * as v from 'valibot';
import { flag, numberWhere, options, validate } from '../../common/validate.js';
import { Random } from '../random.js';
import { DIVERGED, notNegative, positive, timedScoreEntries, type TimedScoreOptions } from '../score.js';
import type { Config, Trial } from '../types.js';
import { checkMutations, mutate, type Mutations } from './mutation.js';
import { schedulerOf, type Instruct, type Policy } from './policy.js';
import type { Decision, Scheduler } from './scheduler.js';
import { SortedList } from './sorted-list.js';
import { bestFirst, type Standing } from './standings.js';

export interface PbtOptions extends TimedScoreOptions {
  mutations: Mutations;
  /** The time between two comparisons of a trial. By default 1. */
  interval?: number;
  /** No trial is compared before this time. By default 0. */
  gracePeriod?: number;
  /** The share of the population that counts as the best, and as the worst. By default 0.25. */
  quantile?: number;
  /** How often a key is drawn afresh rather than nudged. By default 0.25. */
  resampleProbability?: number;
  /** A number is nudged by one of these. By default 0.8 and 1.2. */
  factors?: readonly number[];
  /** Hold each trial until all have finished the interval, so that they meet at equal times. By default false. */
  synchronous?: boolean;
}

const FACTORS_HELP = 'a list of numbers above 0';
const schema = options({
  ...timedScoreEntries,
  mutations: v.unknown(),
  interval: positive,
  gracePeriod: notNegative,
  quantile: numberWhere('a number above 0, at most 0.5', (n) => n > 0 && n <= 0.5),
  resampleProbability: numberWhere('a number from 0 to 1', (n) => n >= 0 && n <= 1),
  factors: v.pipe(v.array(positive, FACTORS_HELP), v.nonEmpty(FACTORS_HELP)),
  synchronous: flag,
});

/** Tunes a schedule of configs within one run. Its trials must report checkpoints. */
export function pbt(pbtOptions: PbtOptions): Scheduler {
  const checked = validate('pbt()', schema, pbtOptions);
  const { mutations, resampleProbability = 0.25, factors = [0.8, 1.2] } = checked;
  const { interval = 1, gracePeriod = 0, quantile = 0.25, synchronous = false } = checked;
  checkMutations(mutations);

  return schedulerOf('pbt()', checked, (instruct, experiment) => {
    const trialsById = new Map<string, Trial>();
    const mutatedConfigOf = (sourceId: string, random: Random): Config => {
      for (const trial of experiment.trials.slice(trialsById.size)) trialsById.set(trial.id, trial);
      return mutate(trialsById.get(sourceId)!.config, mutations, { resampleProbability, factors }, random);
    };
    const { seed } = experiment;
    return new Population({ interval, gracePeriod, quantile, synchronous, seed, instruct, mutatedConfigOf });
  });
}

interface Settings extends Required<
  Pick<PbtOptions, 'interval' | 'gracePeriod' | 'quantile' | 'synchronous'>
> {
  seed: number;
  instruct: Instruct;
  mutatedConfigOf(sourceId: string, random: Random): Config;
}

interface Member extends Standing {
  time: number;
}

class Population implements Policy {
  readonly #settings: Settings;
  readonly #members = new Map<string, Member>();
  readonly #ranking = new SortedList<Member>(bestFirst);
  #arrivals = 0;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  report(trialId: string, time: number, score: number | undefined): Decision {
    const { interval, gracePeriod, synchronous } = this.#settings;
    const dueTime = Math.max(gracePeriod, (this.#members.get(trialId)?.time ?? 0) + interval);
    if (time < dueTime || score === undefined) return 'continue';

    this.end(trialId);
    const member = { trialId, time, score, arrival: this.#arrivals++ };
    this.#members.set(trialId, member);
    this.#ranking.add(member);
    if (synchronous) return 'hold';
    this.#exploitIfBehind(member);
    // A pause gives the others their turn, and has a class trainable save the state that was just scored.
    return 'pause';
  }

  end(trialId: string): void {
    const member = this.#members.get(trialId);
    if (member) this.#ranking.delete(member);
    this.#members.delete(trialId);
  }

  idle(): void {
    for (const member of this.#members.values()) {
      this.#exploitIfBehind(member);
      this.#settings.instruct({ type: 'resume', trialId: member.trialId });
    }
  }

  #exploitIfBehind(member: Member): void {
    const { quantile, seed, instruct, mutatedConfigOf } = this.#settings;
    const size = this.#ranking.length;
    const places = Math.min(Math.ceil(size * quantile), Math.floor(size / 2));
    if (places === 0) return;
    if (member.score !== DIVERGED && bestFirst(member, this.#ranking.at(size - places)) < 0) return;

    // Each exploit has a stream of its own, so that a replay need not repeat the mutations.
    const random = Random.from(seed, 'pbt', member.arrival);
    const drawn = this.#ranking.at(random.int(places));
    const { trialId: sourceId, score } = drawn.score === DIVERGED ? this.#ranking.at(0) : drawn;
    if (score === DIVERGED) return;
    const { trialId } = member;
    instruct(() => ({ type: 'exploit', trialId, sourceId, config: mutatedConfigOf(sourceId, random) }));
  }
}
