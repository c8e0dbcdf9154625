// The events that wait for the controller's next step.
import type { Event } from '../core/messages.js';

export class Inbox {
  readonly #events: Event[] = [];
  #wake: (() => void) | undefined;

  get length(): number {
    return this.#events.length;
  }

  push(event: Event): void {
    this.#events.push(event);
    this.wake();
  }

  shift(): Event | undefined {
    return this.#events.shift();
  }

  wake(): void {
    this.#wake?.();
  }

  /** Resolves at the next event or `wake`, or after this long. */
  wait(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, timeoutMs);
      this.#wake = () => {
        this.#wake = undefined;
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
