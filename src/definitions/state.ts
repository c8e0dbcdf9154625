// What this process knows of its definitions. It is global because a process may hold two copies of the package:
// tsx, for one, compiles a second for `require('mobula')`.
import type { Frame } from './stack.js';

/** One chain of calls from a module's top level to `define`. A loop or a factory makes many definitions there. */
export interface Place {
  /** Innermost first; the last is the module's top level. */
  frames: Frame[];
  count: number;
  /** Kept only in a worker, which has to find them again. */
  made: Made[];
  /** The chain as lines of the files on disk, once asked for. */
  lines?: string;
}

export interface Made {
  value: Callable;
  name: string;
}

export type Callable = ((...args: never[]) => unknown) | (abstract new (...args: never[]) => unknown);

export interface Source {
  realPath: string;
  checksum: number;
  isTestFile: boolean;
}

/** Resolves, when a module has loaded as far as it will, to the site of the `init()` that stopped it, if one did. */
export type Load = Promise<string | undefined>;

interface State {
  isWorker: boolean;
  /** The folders of every copy of the package, whose frames are not the user's. */
  ownFolders: string[];
  /** Each module's places, by their chain as this process compiled it. */
  places: Map<string, Map<string, Place>>;
  /** Files as they were when they first made a definition. */
  sources: Map<string, Source>;
  root?: string;
  /** The chain of calls by which the driver first started the runtime. */
  startChain?: string;
  loads: Map<string, Load>;
  lastLoad: Promise<unknown>;
  finishLoad?: (initSite: string) => void;
  /** Where a module of this worker waits for ever in `init()`. */
  parkedAt?: string;
  /** Where the definitions that this worker has loaded are made. */
  loadedSites?: Set<string>;
}

const STATE = Symbol.for('mobula.definitions.v1');

export const state: State = ((globalThis as { [STATE]?: State })[STATE] ??= {
  isWorker: process.env.MOBULA_WORKER === '1',
  ownFolders: [],
  places: new Map(),
  sources: new Map(),
  loads: new Map(),
  lastLoad: Promise.resolve(),
});

// A worker's own children are not workers.
delete process.env.MOBULA_WORKER;

/** True in a worker process. Code that must run only in the driver tests it. */
export const isWorker: boolean = state.isWorker;
