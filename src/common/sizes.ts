// Byte sizes as people write and read them. Every unit is a power of 1024.

export const KB = 1024;
export const MB = 1024 * KB;
export const GB = 1024 * MB;

/** A number of bytes, or a string such as `'100MB'`, `'1.5 GiB'`, `'512m'` or `'2Gi'`. */
export type Size = number | string;

const PREFIXES = ['', 'k', 'm', 'g', 't'];
const SPELLING = /^(\d+(?:\.\d*)?|\.\d+)\s*(?:([kmgt])i?)?(?:b|bytes?)?$/;

/** The number of bytes, or NaN for what is not a size. */
export function parseSize(size: Size): number {
  if (typeof size === 'number') return size >= 0 && size <= Number.MAX_SAFE_INTEGER ? Math.ceil(size) : NaN;
  const match = SPELLING.exec(size.trim().toLowerCase());
  return match ? parseSize(Number(match[1]) * KB ** PREFIXES.indexOf(match[2] ?? '')) : NaN;
}

export function formatSize(bytes: number): string {
  let power = 0;
  while (power < PREFIXES.length - 1 && Math.abs(bytes) >= KB ** (power + 1)) power++;
  return `${Number((bytes / KB ** power).toFixed(1))} ${PREFIXES[power].toUpperCase()}B`;
}
