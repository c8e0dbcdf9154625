// Asynchronous successive halving (Li et al., 2020), in its stopping and its promoting form.
import { InvalidArgumentError } from '../../common/errors.js';
import { count, flag, options, validate } from '../../common/validate.js';
import { Random } from '../random.js';
import { DIVERGED, positive, reductionFactor, timedScoreEntries, type TimedScoreOptions } from '../score.js';
import { schedulerOf, type Instruct, type Policy } from './policy.js';
import type { Decision, Scheduler } from './scheduler.js';
import { SortedList } from './sorted-list.js';
import { bestFirst, Scores, type Standing } from './standings.js';

export interface AshaOptions extends TimedScoreOptions {
  /** Every trial stops at this time. By default 100. */
  maxT?: number;
  /** The time of the first rung. By default 1. */
  gracePeriod?: number;
  /** Each rung is this many times later than the last, and passes one in this many trials. By default 4. */
  reductionFactor?: number;
  /** Each further bracket skips one more of the early rungs. By default 1. */
  brackets?: number;
  /** Hold a trial that is behind, rather than stop it, and resume it if worse ones arrive. By default false. */
  promote?: boolean;
}

const schema = options({
  ...timedScoreEntries,
  maxT: positive,
  gracePeriod: positive,
  reductionFactor,
  brackets: count(1),
  promote: flag,
});

/** Stops the trials that are behind at a series of rungs, without ever waiting for one. */
export function asha(ashaOptions: AshaOptions = {}): Scheduler {
  const checked = validate('asha()', schema, ashaOptions);
  const { maxT = 100, gracePeriod = 1, reductionFactor: factor = 4, brackets = 1, promote } = checked;
  if (gracePeriod > maxT) {
    throw new InvalidArgumentError(
      `asha(): "gracePeriod" (${gracePeriod}) must not be above "maxT" (${maxT}).`,
    );
  }
  const times: number[] = [];
  for (let time = gracePeriod; time < maxT; time *= factor) times.push(time);

  return schedulerOf('asha()', checked, (instruct, { seed }) => {
    const rungAt = (time: number) =>
      promote ? new PromotingRung(time, factor, instruct) : new StoppingRung(time, factor);
    const ladders = Array.from({ length: Math.min(brackets, times.length + 1) }, (_, skipped) =>
      times.slice(skipped).map(rungAt),
    );
    return new Asha(maxT, ladders, Random.from(seed, 'asha'));
  });
}

interface Rung {
  readonly time: number;
  readonly isEmpty: boolean;
  /** Records a finite score. */
  judge(trialId: string, score: number): Decision;
  holds?(trialId: string): boolean;
  release?(trialId: string): void;
  /** Resumes the best held trial if none has gone on from here. */
  passAtLeastOne?(): void;
}

class StoppingRung implements Rung {
  readonly time: number;
  readonly #factor: number;
  readonly #scores = new Scores();

  constructor(time: number, factor: number) {
    this.time = time;
    this.#factor = factor;
  }

  get isEmpty(): boolean {
    return this.#scores.length === 0;
  }

  judge(_trialId: string, score: number): Decision {
    const isBehind = !this.isEmpty && score < this.#scores.quantile(1 - 1 / this.#factor);
    this.#scores.add(score);
    return isBehind ? 'stop' : 'continue';
  }
}

class PromotingRung implements Rung {
  readonly time: number;
  readonly #factor: number;
  readonly #instruct: Instruct;
  readonly #all = new SortedList(bestFirst);
  readonly #held = new SortedList(bestFirst);
  readonly #heldById = new Map<string, Standing>();
  #hasPassedOne = false;

  constructor(time: number, factor: number, instruct: Instruct) {
    this.time = time;
    this.#factor = factor;
    this.#instruct = instruct;
  }

  get isEmpty(): boolean {
    return this.#all.length === 0;
  }

  judge(trialId: string, score: number): Decision {
    const standing = { trialId, score, arrival: this.#all.length };
    this.#all.add(standing);
    const passes = this.#isInTop(standing);
    if (passes) this.#hasPassedOne = true;
    while (this.#held.length > 0 && this.#isInTop(this.#held.at(0))) this.#promoteBest();
    if (passes) return 'continue';
    this.#held.add(standing);
    this.#heldById.set(trialId, standing);
    return 'hold';
  }

  holds(trialId: string): boolean {
    return this.#heldById.has(trialId);
  }

  release(trialId: string): void {
    const standing = this.#heldById.get(trialId);
    if (standing) this.#held.delete(standing);
    this.#heldById.delete(trialId);
  }

  passAtLeastOne(): void {
    if (!this.#hasPassedOne && this.#held.length > 0) this.#promoteBest();
  }

  #isInTop(standing: Standing): boolean {
    const places = Math.floor(this.#all.length / this.#factor);
    return places > 0 && bestFirst(standing, this.#all.at(places - 1)) <= 0;
  }

  #promoteBest(): void {
    const { trialId } = this.#held.at(0);
    this.release(trialId);
    this.#hasPassedOne = true;
    this.#instruct({ type: 'resume', trialId });
  }
}

interface Climber {
  /** The rungs of its bracket where it has no entry, lowest first. */
  ahead: Rung[];
  lastRung?: Rung;
}

class Asha implements Policy {
  readonly #maxT: number;
  readonly #ladders: Rung[][];
  readonly #random: Random;
  readonly #climbers = new Map<string, Climber>();

  constructor(maxT: number, ladders: Rung[][], random: Random) {
    this.#maxT = maxT;
    this.#ladders = ladders;
    this.#random = random;
  }

  report(trialId: string, time: number, score: number | undefined): Decision {
    if (time >= this.#maxT) return 'stop';
    const climber = this.#climbers.get(trialId) ?? this.#enter(trialId);
    if (climber.lastRung?.holds?.(trialId)) return 'hold';
    const index = climber.ahead.findLastIndex((rung) => rung.time <= time);
    if (index < 0 || score === undefined) return 'continue';
    if (score === DIVERGED) return climber.ahead[index].isEmpty ? 'continue' : 'stop';
    [climber.lastRung] = climber.ahead.splice(index, 1);
    return climber.lastRung.judge(trialId, score);
  }

  end(trialId: string): void {
    this.#climbers.get(trialId)?.lastRung?.release?.(trialId);
    this.#climbers.delete(trialId);
  }

  /** A small sweep never fills the upper rungs. Its best trial still deserves to be trained in full. */
  idle(): void {
    for (const ladder of this.#ladders) ladder.findLast((rung) => !rung.isEmpty)?.passAtLeastOne?.();
  }

  /** Each bracket is e times as likely as the next, which has one rung less and so costs more a trial. */
  #enter(trialId: string): Climber {
    const bracket = Math.floor(-Math.log(1 - this.#random.float())) % this.#ladders.length;
    const climber = { ahead: [...this.#ladders[bracket]] };
    this.#climbers.set(trialId, climber);
    return climber;
  }
}
