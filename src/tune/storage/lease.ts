// Keeps a second writer out of an experiment. Each contender leaves a file and then looks for others, so two can
// never both go ahead, and the storage needs no locks.
import { randomBytes } from 'node:crypto';
import { TuneError } from '../../common/errors.js';
import { STATE_DIRECTORY } from './names.js';
import { processMark, readMark } from './process-mark.js';
import type { Shelf } from './shelf.js';

const PREFIX = 'owner-';
const RENEWAL_INTERVAL_MS = 5000;
/** Whether a process on another machine still runs can only be told from how long it has been silent. */
const EXPIRY_MS = 30_000;

export class Lease {
  readonly #shelf: Shelf;
  readonly #address: string;
  readonly #key = `${STATE_DIRECTORY}/${PREFIX}${processMark()}-${randomBytes(3).toString('hex')}`;
  #timer: NodeJS.Timeout | undefined;
  #renewal: Promise<unknown> = Promise.resolve();

  constructor(shelf: Shelf, address: string) {
    this.#shelf = shelf;
    this.#address = address;
  }

  async take(): Promise<void> {
    await this.#shelf.touch(this.#key);
    for (const name of await this.#shelf.list(STATE_DIRECTORY)) {
      const key = `${STATE_DIRECTORY}/${name}`;
      if (!name.startsWith(PREFIX) || key === this.#key) continue;
      const rival = await this.#describeIfAlive(key, name.slice(PREFIX.length));
      if (rival) throw new TuneError(`The experiment ${this.#address} is open in ${rival}`);
      await this.#shelf.remove(key);
    }
    this.#timer = setInterval(() => this.#renew(), RENEWAL_INTERVAL_MS).unref();
  }

  /** Comes before every write of the state. */
  async confirm(): Promise<void> {
    if ((await this.#shelf.modifiedMs(this.#key)) !== undefined) return;
    throw new TuneError(
      `The experiment ${this.#address} was moved, removed or taken over by another process, so this one has stopped.`,
    );
  }

  async release(): Promise<void> {
    clearInterval(this.#timer);
    await this.#renewal;
    await this.#shelf.remove(this.#key);
  }

  #renew(): void {
    const touch = (): Promise<void> => this.confirm().then(() => this.#shelf.touch(this.#key));
    // What goes wrong here goes wrong at the next commit too, which reports it.
    this.#renewal = this.#renewal.then(touch).catch(() => {});
  }

  async #describeIfAlive(key: string, mark: string): Promise<string | undefined> {
    const { pid, fate } = readMark(mark);
    if (fate === 'ended') return undefined;
    if (fate === 'running') return `process ${pid}. Let that end, or use another name.`;
    const [nowMs, renewedMs] = await Promise.all(
      [this.#key, key].map((each) => this.#shelf.modifiedMs(each)),
    );
    const leftMs = (renewedMs ?? -Infinity) + EXPIRY_MS - nowMs!;
    if (leftMs <= 0) return undefined;
    return `process ${pid} of another machine or container. If that has died, try again in ${Math.ceil(leftMs / 1000)} s.`;
  }
}
