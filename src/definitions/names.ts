// Names a function or class that has no name of its own, by what its definition is assigned to in the source.
import { originOf, type Frame, type Position } from './stack.js';

const { readFileSync } = process.getBuiltinModule('node:fs');
const { basename } = process.getBuiltinModule('node:path');

const LOOK_BACK_CHARS = 240;
const NAME = String.raw`([\p{ID_Start}$_][\p{ID_Continue}$]*)`;
/** V8 and source maps put a call somewhere between the start of its callee and its opening bracket. */
const CALLEE = String.raw`\s*(?:await\s+)?[\p{ID_Continue}$.]*(?:<[^=;]*>)?\(?$`;
const VARIABLE = new RegExp(String.raw`\b(?:const|let|var)\s+${NAME}\s*(?::(?:[^=;]|=>)+)?=${CALLEE}`, 'u');
const PROPERTY = new RegExp(String.raw`(?:[.,]\s*${NAME}\s*=|[{,]\s*${NAME}\s*:)${CALLEE}`, 'u');

/** The outermost assignment counts, so a factory's products differ. What is assigned to nothing is known by its line. */
export function nameFromSource(innermostFirst: Frame[]): string {
  const positions = innermostFirst.map(originOf);
  const assigned = positions.map(assignedAt).findLast(Boolean);
  return assigned ?? `<${basename(positions[0].path)}:${positions[0].line}>`;
}

function assignedAt({ path, line, column }: Position): string | undefined {
  const [above = '', own = ''] = [line - 2, line - 1].map((index) => linesOf(path)[index]);
  const before = `${above}\n${own.slice(0, column - 1)}`.slice(-LOOK_BACK_CHARS);
  const [, name, key] = VARIABLE.exec(before) ?? PROPERTY.exec(before) ?? [];
  return name ?? key;
}

/** A file's definitions tend to be named one after another, and a bundle may be large. */
let latest: { path: string; lines: WeakRef<string[]> } | undefined;

function linesOf(path: string): string[] {
  const cached = latest?.path === path && latest.lines.deref();
  if (cached) return cached;
  try {
    const lines = readFileSync(path, 'utf8').split(/\r\n|[\n\r\u2028\u2029]/);
    latest = { path, lines: new WeakRef(lines) };
    return lines;
  } catch {
    return []; // A source map may name a file that was not shipped.
  }
}
