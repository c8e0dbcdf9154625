// Records where a task or an actor is defined, and describes it so that a worker can find it.
import { definitionError, inTestFile, MOVE_IT } from './failure.js';
import { nameFromSource } from './names.js';
import { fingerprintOf, formatOf, moduleKey, placeAt, queryOf, type Fingerprint } from './places.js';
import { checksum, mainScript, projectRoot, rememberSource } from './sources.js';
import { captureFrames, isModuleBody, isUserFrame, pathOf, siteOf, type Frame } from './stack.js';
import { state, type Callable, type Made, type Place } from './state.js';

const { isAbsolute, relative } = process.getBuiltinModule('node:path');

/** Plain JSON data. */
export interface DefinitionId {
  /** Short, unique, and the same in every process and on every machine. */
  key: string;
  /** For listings and messages. */
  name: string;
  /** `file:line`, for messages. */
  site: string;
  /** The project's folder on the machine that made this id. Paths below are relative to it. */
  root: string;
  /** The module whose import makes the definition, which is not always the one that calls `task`. */
  module: { path: string; query: string; format: ReturnType<typeof formatOf> };
  /** That module and every file between it and the call. */
  files: { path: string; checksum: number }[];
  fingerprint: Fingerprint;
  /** The chain of calls by which the driver started the runtime. */
  startChain?: string;
  /** Whether the driver's main script made the definition after that. */
  followsStart: boolean;
}

export interface Definition {
  readonly value: unknown;
  /** Cached. Throws `DefinitionError` when this process can already tell that no worker can reach it. */
  id(): DefinitionId;
}

interface Registration {
  module: string;
  place: Place;
  ordinal: number;
  afterStart: boolean;
}

/** Never throws for a site that no worker can reach, since the plain function must still work in unit tests. */
// eslint-disable-next-line @typescript-eslint/no-unsafe-function-type -- a function or a class of any shape
export function define(value: Function, name: string = value.name): Definition {
  const made = { value: value as Callable, name };
  const stack = captureFrames(define);
  const caller = stack.find(isUserFrame);
  const registration = register(stack, made);
  let id: DefinitionId | undefined;
  return {
    value,
    id() {
      if (registration) return (id ??= describe(registration, made));
      throw definitionError(
        { name: name || (caller ? nameFromSource([caller]) : 'anonymous'), site: siteOf(caller) },
        whyUnreachable(caller),
      );
    },
  };
}

/** A definition belongs to the nearest module body on the stack: importing that module makes it again. */
function register(stack: Frame[], made: Made): Registration | undefined {
  const depth = stack.findIndex(isModuleBody);
  const body = stack[depth];
  if (!body) return undefined;
  const frames = [...stack.slice(0, depth).filter(isUserFrame), body];
  // mobula's modules may define for themselves, but the worker's script, below a running task, defines nothing.
  const source = (frames.length === 1 || isUserFrame(body)) && rememberSource(pathOf(body));
  if (!source) return undefined;

  for (const frame of frames) if (isAbsolute(pathOf(frame))) rememberSource(pathOf(frame));
  const module = moduleKey(source.realPath, queryOf(body));
  const place = placeAt(module, frames);
  if (state.isWorker) place.made.push(made);
  return { module, place, ordinal: place.count++, afterStart: state.startChain !== undefined };
}

function describe({ module, place, ordinal, afterStart }: Registration, made: Made): DefinitionId {
  const site = siteOf(place.frames[0]);
  const body = place.frames.at(-1)!;
  const name = made.name || nameFromSource(place.frames);
  const source = state.sources.get(pathOf(body))!;
  if (source.isTestFile) throw definitionError({ name, site }, inTestFile(pathOf(body)));

  const root = (state.root ??= projectRoot());
  const files = [...new Set(place.frames.map(pathOf))].flatMap((path) => {
    const file = state.sources.get(path);
    return file ? [{ path: relative(root, path), checksum: file.checksum }] : [];
  });
  const fingerprint = fingerprintOf(module, place, ordinal, made);
  const query = queryOf(body);
  const digests = [JSON.stringify([files, query]), `${fingerprint.lines} ${fingerprint.rank}`].map(checksum);
  return {
    key: [...digests, ordinal].map((part) => part.toString(36)).join('-'),
    name,
    site,
    root,
    module: { path: relative(root, pathOf(body)), query, format: formatOf(body) },
    files,
    fingerprint,
    ...(state.startChain !== undefined && { startChain: state.startChain }),
    followsStart: afterStart && source.realPath === mainScript(),
  };
}

function whyUnreachable(caller: Frame | undefined): string {
  const path = caller ? pathOf(caller) : '';
  if (!isAbsolute(path) || !rememberSource(path)) {
    return `is in no file that a worker can import (as with node -e, standard input and the REPL). ${MOVE_IT}`;
  }
  return `is made inside a function, after its module was imported, so a worker that imports the module never makes it. ${MOVE_IT}`;
}
