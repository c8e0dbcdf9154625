// Makes deterministic state resumable: it saves the events that built the state, and replays them.
import { TuneError } from '../../common/errors.js';

const VERSION = 1;

/** Scores travel as text, because JSON would turn an infinite one into the null of a missing one. */
export type SavedScore = string | null;

export const saveScore = (score: number | undefined): SavedScore => (score === undefined ? null : `${score}`);
export const loadScore = (saved: SavedScore): number | undefined => (saved === null ? undefined : +saved);

interface Page<Event> {
  version: number;
  owner: string;
  events: Event[];
}

export class Journal<Event, Answer> {
  readonly #owner: string;
  readonly #apply: (event: Event) => Answer;
  #unsaved: Event[] = [];

  constructor(owner: string, apply: (event: Event) => Answer) {
    this.#owner = owner;
    this.#apply = apply;
  }

  record(event: Event): Answer {
    this.#unsaved.push(event);
    return this.#apply(event);
  }

  save(): Page<Event> | undefined {
    if (this.#unsaved.length === 0) return undefined;
    return { version: VERSION, owner: this.#owner, events: this.#unsaved.splice(0) };
  }

  restore(saved: unknown[]): void {
    for (const page of saved as (Page<Event> | null)[]) {
      if (page?.owner !== this.#owner) {
        const before = page?.owner ?? 'a custom rule';
        throw new TuneError(
          `This experiment ran with ${before} and cannot resume with ${this.#owner}. Use ${before} again, or a new name.`,
        );
      }
      if (page.version > VERSION) {
        throw new TuneError(`The state of ${this.#owner} was saved by a newer mobula. Upgrade to resume it.`);
      }
      for (const event of page.events) this.#apply(event);
    }
  }
}
