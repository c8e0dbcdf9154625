// A CSV file whose one header names every key, however late a key first appears.
import { readFileSync } from 'node:fs';
import type { stringify as Stringify } from 'csv-stringify/sync';
import type { Scalar } from '../plain.js';
import { GrowingFile } from './trial-logger.js';

/** Each new column lengthens every row, so a trial that invents keys without end must meet a limit. */
const MAX_COLUMNS = 4096;
const QUOTE = 0x22;
const NEWLINE = 0x0a;
/** What a spreadsheet would run as a formula, in ASCII or full width, also after blanks that it may trim. */
const FORMULA = /^[\t\r]|^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]/;

const FORMAT = {
  quoted_match: /\r/,
  cast: { boolean: String, string: (text: string) => (FORMULA.test(text) ? `'${text}` : text) },
};

export class CsvFile {
  readonly #file: GrowingFile;
  readonly #stringify: typeof Stringify;
  readonly #columns = new Set<string>();
  #writtenColumns = 0;
  #rows: Map<string, Scalar>[] = [];

  constructor(path: string, stringify: typeof Stringify) {
    this.#file = new GrowingFile(path);
    this.#stringify = stringify;
  }

  add(row: Map<string, Scalar>): void {
    for (const key of row.keys()) if (this.#columns.size < MAX_COLUMNS) this.#columns.add(key);
    this.#rows.push(row);
  }

  write(): void {
    const columns = [...this.#columns];
    const records = this.#rows.map((row) => columns.map((key) => row.get(key)));
    if (this.#writtenColumns === 0 && columns.length > 0) {
      records.unshift(columns);
    } else if (this.#writtenColumns < columns.length) {
      this.#widen(columns);
      this.#writtenColumns = columns.length;
    }
    this.#file.append(this.#stringify(records, FORMAT));
    this.#writtenColumns = columns.length;
    this.#rows = [];
  }

  /** New columns go last, so an old row needs only more commas. */
  #widen(columns: string[]): void {
    const padding = Buffer.from(`${','.repeat(columns.length - this.#writtenColumns)}\n`);
    const [, ...rows] = splitRecords(readFileSync(this.#file.path).subarray(0, this.#file.sizeBytes));
    const header = Buffer.from(this.#stringify([columns], FORMAT));
    this.#file.replace(Buffer.concat([header, ...rows.flatMap((row) => [row, padding])]));
  }
}

function* splitRecords(bytes: Buffer): Generator<Buffer> {
  for (let start = 0, end = 0, isQuoted = false; end < bytes.length; end++) {
    if (bytes[end] === QUOTE) isQuoted = !isQuoted;
    if (bytes[end] !== NEWLINE || isQuoted) continue;
    yield bytes.subarray(start, end);
    start = end + 1;
  }
}
