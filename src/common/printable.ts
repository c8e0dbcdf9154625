// Shows a user's value as short, inert text, and styles the tables that hold it.

const MAX_CELL_LENGTH = 20;
/** Control characters, which begin every terminal escape, and those that break lines or reorder text. */
export const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

export function show(
  value: string | number | boolean | null | undefined,
  maxLength = MAX_CELL_LENGTH,
): string {
  if (typeof value === 'number')
    return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
  const text = value === undefined ? '' : String(value);
  const characters = [...text.slice(0, 2 * maxLength + 1)];
  const short = characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join('')}…` : text;
  return short.replace(UNPRINTABLE, (character) => (/\s/.test(character) ? ' ' : '\ufffd'));
}

const EDGES = ['top', 'bottom', 'left', 'right', 'mid'];
const JOINTS = ['top-mid', 'top-left', 'top-right', 'bottom-mid', 'bottom-left', 'bottom-right'];
const BORDERS = [...EDGES, ...JOINTS, 'left-mid', 'mid-mid', 'right-mid'];
/** Options for cli-table3. */
export const BORDERLESS = {
  chars: { ...Object.fromEntries(BORDERS.map((name) => [name, ''])), middle: '  ' },
  style: { 'padding-left': 0, 'padding-right': 0, head: [], border: [] },
};

/** For a trial's status. */
export const STATUS_WORDS = {
  RUNNING: 'running',
  PAUSED: 'paused',
  PENDING: 'pending',
  TERMINATED: 'done',
  ERROR: 'failed',
};
