// Waits until enough of some entries have settled.
import { onAbort } from '../common/abort.js';
import { clearTimeout, setTimeout } from '../common/timers.js';
import type { Holding } from '../store/handles.js';
import { Phase, type Id } from '../store/native.js';
import type { Listener } from '../store/waits.js';

/**
 * Updates each holding's phase. Returns nothing if there is no need to wait; otherwise a promise of whether that was
 * in time. The caller borrows the holdings meanwhile.
 */
export function untilSettled(
  holdings: readonly Holding[],
  wanted: number,
  endsAtError: boolean,
  timeoutMs: number | undefined,
  signal: AbortSignal | undefined,
): Promise<boolean> | undefined {
  let missing = wanted;
  for (let index = 0; index < holdings.length && missing > 0; index++) {
    const holding = holdings[index];
    if (holding.phase === Phase.Pending) holding.phase = holding.store.native.phase(holding.id);
    if (holding.phase === Phase.Error && endsAtError) return undefined;
    if (holding.phase !== Phase.Pending) missing--;
  }
  return missing > 0 ? new Settling(holdings, missing, endsAtError).start(timeoutMs, signal) : undefined;
}

class Settling implements Listener {
  readonly #pending: Holding[];
  readonly #endsAtError: boolean;
  /** How many of those that were pending. */
  readonly #wanted: number;
  #heard = 0;
  #end: ((outcome: boolean | { reason: unknown }) => void) | undefined;

  constructor(holdings: readonly Holding[], wanted: number, endsAtError: boolean) {
    this.#pending = holdings.filter(({ phase }) => phase === Phase.Pending);
    this.#wanted = wanted;
    this.#endsAtError = endsAtError;
  }

  start(timeoutMs = Infinity, signal: AbortSignal | undefined): Promise<boolean> {
    const { store } = this.#pending[0];
    const { waits } = store;
    const timed = Number(timeoutMs !== Infinity || signal !== undefined);
    return new Promise((resolve, reject) => {
      const timer = timeoutMs === Infinity ? undefined : setTimeout(() => this.#timeOut(), timeoutMs);
      const stopListening = signal && onAbort(signal, () => this.#end!({ reason: signal.reason }));
      waits.timed += timed;
      waits.begin(true);
      this.#end = (outcome) => {
        this.#end = undefined;
        if (timer) clearTimeout(timer);
        stopListening?.();
        waits.timed -= timed;
        waits.end(true);
        if (!store.ended) this.#takeStock();
        if (typeof outcome === 'boolean') resolve(outcome);
        else reject(outcome.reason);
      };
      for (let index = 0; index < this.#pending.length && this.#end; index++) {
        const { id } = this.#pending[index];
        const phase = waits.listen(id, this);
        if (phase !== Phase.Pending) this.heard(id, phase);
      }
      store.pump.schedule();
    });
  }

  heard(_id: Id, phase: Phase): void {
    this.#heard++;
    if (phase === Phase.Gone) this.#end?.({ reason: this.#pending[0].store.ended });
    else if (this.#heard === this.#wanted || (phase === Phase.Error && this.#endsAtError)) this.#end?.(true);
  }

  /** After a blocked event loop, timers fire before the notices that came in time are read. */
  #timeOut(): void {
    const { native } = this.#pending[0].store;
    const phases = this.#pending.map(({ id }) => native.phase(id));
    const settled = phases.filter((phase) => phase !== Phase.Pending).length;
    this.#end!(settled >= this.#wanted || (this.#endsAtError && phases.includes(Phase.Error)));
  }

  #takeStock(): void {
    const { native, waits, pump } = this.#pending[0].store;
    const heardAll = this.#heard === this.#pending.length;
    for (const holding of this.#pending) {
      if (!heardAll) waits.unlisten(holding.id, this);
      holding.phase = native.phase(holding.id);
    }
    // Its next sleep lets the process exit.
    pump.schedule();
  }
}
