// Reads the call stack as V8 holds it, whatever the program has done to `Error`, and maps it back to the user's source.
import { state } from './state.js';

// An `import` of a built-in evaluates all of its lazy exports, which each worker would pay for as it starts.
const { findSourceMap } = process.getBuiltinModule('node:module');
const { basename, isAbsolute } = process.getBuiltinModule('node:path');
const { fileURLToPath } = process.getBuiltinModule('node:url');

export type Frame = NodeJS.CallSite;

export interface Position {
  path: string;
  line: number;
  column: number;
}

const NEAR_FRAMES = 4;
const MAX_FRAMES = 200;
const UNKNOWN_SITE = '<unknown>';

const packageFolder = fileURLToPath(import.meta.url).replace(/(dist\/[^/]+|\.build\/src\/[^/]+\/[^/]+)$/, '');
state.ownFolders.push(`${packageFolder}dist/`, `${packageFolder}.build/`);

const keepFrames = (_: Error, frames: Frame[]): Frame[] => frames;

/** The frames below the call of `above`, innermost first. */
export function captureFrames(above: (...args: never[]) => unknown, limit = MAX_FRAMES): Frame[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.prepareStackTrace = keepFrames;
  Error.stackTraceLimit = limit;
  try {
    const holder = {} as { stack: Frame[] };
    Error.captureStackTrace(holder, above);
    return holder.stack;
  } finally {
    Error.prepareStackTrace = prepareStackTrace;
    Error.stackTraceLimit = stackTraceLimit;
  }
}

const paths = new Map<string, string>();

/** An absolute path, or a name such as `[eval]` or `node:fs`; empty for V8's own functions. */
export function pathOf(frame: Frame): string {
  const name = frame.getFileName() ?? '';
  let path = paths.get(name);
  if (path === undefined) paths.set(name, (path = toPath(name)));
  return path;
}

function toPath(name: string): string {
  return name.startsWith('file:///') ? fileURLToPath(name) : name;
}

export function isUserFrame(frame: Frame): boolean {
  const path = pathOf(frame);
  return path !== '' && !path.startsWith('node:') && !state.ownFolders.some((own) => path.startsWith(own));
}

/** Whether this is the body of a module, rather than of a function in it. */
export function isModuleBody(frame: Frame): boolean {
  return (
    !frame.getFunctionName() &&
    (frame.getEnclosingLineNumber() ?? 1) <= 1 &&
    (frame.getEnclosingColumnNumber() ?? 1) <= 1 &&
    isAbsolute(pathOf(frame))
  );
}

/** Tells chains of calls apart among processes that compile alike, wherever the project lies. */
export function chainOf(frames: Frame[]): string {
  return frames.map((at) => `${basename(pathOf(at))}:${at.getLineNumber()}:${at.getColumnNumber()}`).join();
}

/** Where the user wrote this frame's call. */
export function originOf(frame: Frame): Position {
  const line = frame.getLineNumber() ?? 1;
  const column = frame.getColumnNumber() ?? 1;
  const entry = sourceMapOf(frame)?.findEntry(line - 1, column - 1);
  if (entry && 'originalSource' in entry && entry.originalSource) {
    return {
      path: toPath(entry.originalSource),
      line: entry.originalLine + 1,
      column: entry.originalColumn + 1,
    };
  }
  return { path: pathOf(frame), line, column, ...formattedPosition(frame) };
}

export function sourceMapOf(frame: Frame): ReturnType<typeof findSourceMap> {
  return findSourceMap(frame.getFileName() ?? '');
}

/** Vitest and ts-node keep their source maps from Node, and apply them only as they format a stack. */
function formattedPosition(frame: Frame): Omit<Position, 'path'> | undefined {
  try {
    const text = String(Error.prepareStackTrace?.(new Error(), [frame]));
    const [, before, line, column] = /^(.*):(\d+):(\d+)\)?$/m.exec(text) ?? [];
    return before?.endsWith(basename(pathOf(frame)))
      ? { line: Number(line), column: Number(column) }
      : undefined;
  } catch {
    return undefined; // The program's own formatter owes us nothing.
  }
}

const sites = new Map<string, string>();

export function siteOf(frame: Frame | undefined): string {
  if (!frame) return UNKNOWN_SITE;
  const key = `${frame.getPosition()}:${frame.getFileName()}`;
  let site = sites.get(key);
  if (site === undefined) {
    const { path, line } = originOf(frame);
    sites.set(key, (site = `${path}:${line}`));
  }
  return site;
}

/** `file:line` of the nearest frame outside mobula. Each frame captured costs time, so the nearest few go first. */
export function callSite(): string {
  const frame =
    captureFrames(callSite, NEAR_FRAMES).find(isUserFrame) ?? captureFrames(callSite).find(isUserFrame);
  // What mobula does by itself in a worker of one definition, such as storing a checkpoint, it does for that one.
  return !frame && state.loadedSites?.size === 1 ? [...state.loadedSites][0] : siteOf(frame);
}
