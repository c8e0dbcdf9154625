// Keeps the books for spinning, which saves a sleep when work comes in time, and otherwise loses that time.

const SLEEP_COST_US = 15;
const FIRST_CREDIT_US = 500;
const MAX_CREDIT_US = 5000;
/** Each skipped spin earns a little, so that there is another. It earns half as much after each that ends in debt. */
const MAX_ALLOWANCE_US = 8;
const MIN_ALLOWANCE_US = 1;

export class SpinCredit {
  #creditUs = FIRST_CREDIT_US;
  #allowanceUs = MAX_ALLOWANCE_US;

  allowsSpin(): boolean {
    if (this.#creditUs > 0) return true;
    this.#creditUs += this.#allowanceUs;
    return false;
  }

  record(lostUs: number): void {
    if (lostUs === 0) {
      this.#creditUs = Math.min(MAX_CREDIT_US, this.#creditUs + SLEEP_COST_US);
      if (this.#creditUs === MAX_CREDIT_US) this.#allowanceUs = MAX_ALLOWANCE_US;
    } else {
      this.#creditUs -= Math.min(lostUs, MAX_CREDIT_US);
      if (this.#creditUs <= 0) this.#allowanceUs = Math.max(MIN_ALLOWANCE_US, this.#allowanceUs / 2);
    }
  }
}
