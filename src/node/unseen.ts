// Prints failures that nobody looked at, when their last ref goes or the runtime ends.
import { inspect } from 'node:util';
import { calleeOf } from '../protocol/specs.js';
import { ABSENT } from '../store/reader.js';
import { Role, Survey, type EntryInfo } from '../store/native.js';
import type { Node } from './node.js';

/** A flood of equal failures is told once, and of different ones only so far. */
const MAX_REPORTS = 20;

export class UnseenFailures {
  readonly #node: Node;
  readonly #told = new Set<string>();
  #untold = 0;

  constructor(node: Node) {
    this.#node = node;
  }

  report({ id, role, name, site }: EntryInfo): void {
    const { store, native } = this.#node;
    const callee = role === Role.Call ? `of ${calleeOf(store, name).name} ` : '';
    const subject = `a call ${callee}${site ? `at ${native.text(site)}` : ''}`.trim();
    try {
      if (store.reader.read(id, undefined) === ABSENT)
        this.print(subject, 'Its error is no longer in the store.');
    } catch (error) {
      this.print(subject, error);
    }
  }

  print(subject: string, error: unknown): void {
    const key = String((error as Error | undefined)?.message ?? inspect(error));
    if (this.#told.has(key) || this.#told.size === MAX_REPORTS) return void this.#untold++;
    this.#told.add(key);
    console.error(`mobula: ${subject} failed, and nothing read its result:`, error);
  }

  reportAll(): void {
    const { native, tenants } = this.#node;
    for (const id of native.survey(Survey.Kept, 0, Number.MAX_SAFE_INTEGER)) {
      const info = native.describe(id);
      if (info?.isUnseen) this.report(info);
    }
    for (const tenant of tenants.values()) tenant.reportUnseenDeath?.();
    if (this.#untold > 0)
      console.error(`mobula: ${this.#untold} more failed, and nothing read their results.`);
  }
}
