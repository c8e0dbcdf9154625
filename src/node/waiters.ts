// Those who wait for the same event, which may come more than once.
export class Waiters {
  #waiters: { resolve(): void; reject(error: Error): void }[] = [];

  next(): Promise<void> {
    return new Promise((resolve, reject) => this.#waiters.push({ resolve, reject }));
  }

  resolve(): void {
    for (const waiter of this.#waiters.splice(0)) waiter.resolve();
  }

  reject(error: Error): void {
    for (const waiter of this.#waiters.splice(0)) waiter.reject(error);
  }
}
