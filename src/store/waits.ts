// Who in this process waits for which entry, and the delivery of the inbox's notices to them.
import { EntryMap } from './entry-map.js';
import { Out, Phase, RESYNC, type Id, type Native } from './native.js';

export interface Watcher {
  readonly id: Id;
  /** `Gone` means that the runtime has ended. */
  settled(phase: Phase): void;
}

export interface Listener {
  heard(id: Id, phase: Phase): void;
}

/** All who wait for one ref. It stays until the notice comes, so that repeated waits watch only once. */
class Audience implements Watcher {
  readonly id: Id;
  listeners: Listener[];

  constructor(id: Id, first: Listener) {
    this.id = id;
    this.listeners = [first];
  }

  settled(phase: Phase): void {
    const { listeners } = this;
    this.listeners = [];
    for (const listener of listeners) listener.heard(this.id, phase);
  }
}

/** Lets what the first results set off run before the rest are read. */
const NOTICES_PER_STEP = 256;

export class Waits {
  /** Sees every notice. */
  onNotice: ((notice: number) => void) | undefined;
  /** Told when this process begins and ceases to await other calls. */
  onLending: ((lending: boolean) => void) | undefined;
  /** Counts the waits that have ended, so that a probe can tell whether anything moves. */
  progress = 0;
  /** Waits that a timeout or a signal may end. */
  timed = 0;

  readonly #native: Native;
  readonly #out: Float64Array;
  readonly #watchers = new EntryMap<Watcher>();
  #open = 0;
  #lending = 0;
  #isKeptAlive = false;

  constructor(native: Native, out: Float64Array) {
    this.#native = native;
    this.#out = out;
  }

  get size(): number {
    return this.#watchers.size;
  }

  /** Opens a wait that keeps the process alive. One that `lends` is for other calls, not for the runtime's own work. */
  begin(lends: boolean): void {
    this.#open++;
    if (!this.#isKeptAlive) this.#native.keepAlive((this.#isKeptAlive = true));
    if (lends && this.#lending++ === 0) this.onLending?.(true);
  }

  end(lends: boolean): void {
    this.#open--;
    if (!lends) return;
    this.progress++;
    if (--this.#lending === 0) this.onLending?.(false);
  }

  /** Before a sleep: lets the process exit if it awaits nothing. */
  settleDown(): void {
    if (this.#open === 0 && this.#isKeptAlive) this.#native.keepAlive((this.#isKeptAlive = false));
  }

  /** For an entry whose notice is already due, and that has no other watcher. */
  expect(watcher: Watcher): void {
    this.#watchers.add(watcher);
  }

  forget(id: Id): void {
    this.#watchers.take(id);
  }

  /** Returns the entry's phase. Only if that is pending will the listener hear. The caller holds the entry meanwhile. */
  listen(id: Id, listener: Listener): Phase {
    const audience = this.#audienceOf(id);
    const phase = audience ? this.#native.phase(id) : this.#native.watch(id);
    if (phase !== Phase.Pending) return phase;
    if (audience) audience.listeners.push(listener);
    else this.expect(new Audience(id, listener));
    return phase;
  }

  unlisten(id: Id, listener: Listener): void {
    const listeners = this.#audienceOf(id)?.listeners;
    const position = listeners?.lastIndexOf(listener) ?? -1;
    if (position >= 0) listeners!.splice(position, 1);
  }

  /** The entries that someone still waits for. */
  awaited(): Id[] {
    return this.#watchers
      .items()
      .filter((watcher) => !(watcher instanceof Audience) || watcher.listeners.length > 0)
      .map(({ id }) => id);
  }

  /** Returns whether there was any notice. */
  deliver(): boolean {
    for (let count = 0; count < NOTICES_PER_STEP; count++) {
      const notice = this.#native.nextNotice();
      if (notice === 0) return count > 0;
      if (notice === RESYNC) this.#resync();
      else if (notice > RESYNC) this.#settle(notice, this.#out[Out.Phase] as Phase);
      this.onNotice?.(notice);
    }
    return true;
  }

  /** The runtime has ended. */
  abandon(): void {
    this.onLending = undefined;
    for (const { id } of this.#watchers.items()) this.#settle(id, Phase.Gone);
  }

  #audienceOf(id: Id): Audience | undefined {
    return this.#watchers.get(id) as Audience | undefined;
  }

  #settle(id: Id, phase: Phase): void {
    // A sender that died may have announced what never happened.
    if (phase !== Phase.Pending) this.#watchers.take(id)?.settled(phase);
  }

  #resync(): void {
    for (const { id } of this.#watchers.items()) this.#settle(id, this.#native.phase(id));
  }
}
