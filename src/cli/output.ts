// Writes a command's answer, for people or as JSON. All text passes through here, so none can steer the terminal.
import { styleText } from 'node:util';
import Table from 'cli-table3';
import { BORDERLESS, show, UNPRINTABLE } from '../common/printable.js';

export interface Format {
  json?: boolean;
}

type Cell = Parameters<typeof show>[0];
/** A title that starts with ">" is of a column that is aligned right. */
export type Columns<Row> = [title: string, cell: (row: Row) => Cell][];

const MAX_CELL_LENGTH = 160;
const MAX_LINE_LENGTH = 2000;
/** The library's time grows with the square of the rows. */
const ROWS_PER_PAGE = 100;

const styled = (style: 'bold' | 'dim', text: string): string =>
  process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;

export const line = (text: string): string => show(text, MAX_LINE_LENGTH);
export const heading = (text: string): string => styled('bold', line(text));
export const hint = (text: string): string => styled('dim', line(text));

/** Nothing at all if there are no lines. */
export const section = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? ['', heading(title), ...lines.map((text) => `  ${text}`)] : [];

/** Leaves out the columns that are empty throughout. */
export function table<Row>(rows: readonly Row[], allColumns: Columns<Row>): string[] {
  const columns = allColumns.filter(([, cell]) => rows.some((row) => (cell(row) ?? '') !== ''));
  const colAligns = columns.map(([title]) =>
    title.startsWith('>') ? ('right' as const) : ('left' as const),
  );
  const lines: string[] = [];
  for (let start = 0; start < rows.length; start += ROWS_PER_PAGE) {
    const page = new Table({ ...BORDERLESS, colAligns });
    page.push(columns.map(([title]) => show(title.replace(/^>/, ''), MAX_CELL_LENGTH)));
    for (const row of rows.slice(start, start + ROWS_PER_PAGE))
      page.push(columns.map(([, cell]) => show(cell(row) ?? '', MAX_CELL_LENGTH)));
    const [header, ...body] = String(page)
      .split('\n')
      .map((text) => text.trimEnd());
    lines.push(styled('dim', header), ...body);
  }
  return lines;
}

export const moreHint = (count: number, limit: number): string[] =>
  count > limit ? [hint(`and ${count - limit} more: raise --limit`)] : [];

/** The first `limit` rows, and a word on the rest. */
export function shortTable<Row>(rows: readonly Row[], limit: number, columns: Columns<Row>): string[] {
  return [...table(rows.slice(0, limit), columns), ...moreHint(rows.length, limit)];
}

export function toJson(value: unknown, indent?: number): string {
  const escape = (character: string): string =>
    character === '\n' ? character : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, undefined, indent).replace(UNPRINTABLE, escape);
}

export function print({ json }: Format, value: unknown, lines: () => string[]): void {
  process.stdout.write(`${json ? toJson(value, 2) : lines().join('\n').replace(/^\n/, '')}\n`);
}
