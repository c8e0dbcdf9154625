// In a worker: imports the module that makes a definition, as far as its `init()`, and finds the definition.
import { MAX_TIMER_MS } from '../common/timers.js';
import type { DefinitionId } from './define.js';
import { definitionError, inTestFile, MOVE_IT } from './failure.js';
import { findMade, moduleKey, queryOf } from './places.js';
import { findSource } from './sources.js';
import { captureFrames, chainOf, isModuleBody, isUserFrame, pathOf, siteOf } from './stack.js';
import { state, type Load } from './state.js';

const { createRequire } = process.getBuiltinModule('node:module');
const { resolve } = process.getBuiltinModule('node:path');
const { pathToFileURL } = process.getBuiltinModule('node:url');

const LOAD_TIMEOUT_MS = 60_000;
/** For an import that almost surely waits on a module that has stopped at `init()`. */
const DOOMED_LOAD_TIMEOUT_MS = 2_000;

const NEEDS_LOADER = new Set([
  'ERR_UNKNOWN_FILE_EXTENSION',
  'ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX',
  'ERR_UNSUPPORTED_NODE_MODULES_TYPE_STRIPPING',
]);
const UNRESOLVED = new Set(['ERR_MODULE_NOT_FOUND', 'ERR_UNSUPPORTED_DIR_IMPORT']);
/** From a test file that the driver did not know for one. */
const NEEDS_TEST_RUNNER = /^(describe|context|suite|it|test|(before|after)(Each|All)?) is not defined/;

export interface LoadContext {
  nodeId: string;
  /** The project's folder on this node, when that is not the driver's. */
  root?: string;
}

/** Resolves to the function or class. Rejects with the module's own error if importing it throws. */
export async function loadDefinition(id: DefinitionId, context: LoadContext): Promise<unknown> {
  // Ids that this worker makes for nested calls must agree with the driver's.
  const root = (state.root = context.root === undefined ? id.root : realFolder(context.root));
  state.startChain ??= id.startChain;
  (state.loadedSites ??= new Set()).add(id.site);

  checkFiles(id, root, context.nodeId);
  const path = resolve(root, id.module.path);
  const module = moduleKey(findSource(path)!.realPath, id.module.query);
  const initSite = await loadOnce(module, path, id).catch((error: unknown) => {
    if (error instanceof ReferenceError && NEEDS_TEST_RUNNER.test(error.message))
      throw definitionError(id, inTestFile(path), { cause: error });
    throw needsLoader(error, id) ? loaderError(id, path, error) : error;
  });
  checkFiles(id, root, context.nodeId); // An edit may have raced with the import.

  const made = findMade(module, id.fingerprint);
  if (typeof made === 'object') return made.value;
  throw definitionError(id, whyNotFound(made, path, initSite));
}

/**
 * `init()` and `Cluster.start()` call this first. In a worker that is loading a module, it counts that load as finished
 * and returns a promise that never settles, so that the rest of the script runs only in the driver.
 */
export function endLoad(): Promise<never> | undefined {
  const frames = captureFrames(endLoad).filter(isUserFrame);
  if (!state.isWorker) {
    state.startChain ??= chainOf(frames);
    return undefined;
  }

  // An async main() that nobody awaits reaches init() after its import has ended, by the calls that it did in the driver.
  const bodies = frames.filter(isModuleBody);
  const isStraggler = bodies.length === 0 && chainOf(frames) === state.startChain;
  if (!isStraggler) {
    if (!state.finishLoad) return undefined;
    const site = (state.parkedAt = siteOf(frames[0]));
    // Importing one of these modules again would wait for ever.
    for (const body of bodies) {
      const module = moduleKey(findSource(pathOf(body))?.realPath ?? '', queryOf(body));
      if (!state.loads.has(module)) state.loads.set(module, Promise.resolve(site));
    }
    // A script that does not await init() runs on, and may yet define more, or throw.
    setImmediate(state.finishLoad, site);
  }
  return new Promise(() => {});
}

/** One load runs at a time, so that an `init()` ends the right one. */
function loadOnce(module: string, path: string, id: DefinitionId): Load {
  const known = state.loads.get(module);
  if (known) return known;
  const load = state.lastLoad.then(() => state.loads.get(module) ?? startLoad(module, path, id));
  state.lastLoad = load.catch(() => {});
  return load;
}

function startLoad(module: string, path: string, id: DefinitionId): Load {
  let timer: NodeJS.Timeout;
  const load = new Promise<string | undefined>((finish, fail) => {
    state.finishLoad = finish;
    const blockedAt = id.followsStart ? state.parkedAt : undefined;
    const timeoutMs = blockedAt ? DOOMED_LOAD_TIMEOUT_MS : loadTimeoutMs();
    timer = setTimeout(
      () => (blockedAt ? finish(blockedAt) : fail(timeoutError(id, path, timeoutMs))),
      timeoutMs,
    );
    evaluate(path, id.module).then(() => finish(undefined), fail);
  }).finally(() => {
    clearTimeout(timer);
    state.finishLoad = undefined;
  });
  state.loads.set(module, load);
  return load;
}

/** Loads the module as the driver did, since a hook such as `--require tsx/cjs` serves only one of the two ways. */
async function evaluate(path: string, { format, query }: DefinitionId['module']): Promise<void> {
  await undefined; // The load is recorded before any of the module runs.
  if (format === 'commonjs') createRequire(import.meta.url)(path);
  else await import(pathToFileURL(path).href + query);
}

function loadTimeoutMs(): number {
  const timeoutMs = Number(process.env.MOBULA_LOAD_TIMEOUT_MS);
  return timeoutMs > 0 ? Math.min(timeoutMs, MAX_TIMER_MS) : LOAD_TIMEOUT_MS;
}

function realFolder(path: string): string {
  const { existsSync, realpathSync } = process.getBuiltinModule('node:fs');
  return existsSync(path) ? realpathSync.native(path) : resolve(path);
}

function checkFiles(id: DefinitionId, root: string, nodeId: string): void {
  for (const file of id.files) {
    const path = resolve(root, file.path);
    const source = findSource(path);
    if (source?.checksum === file.checksum) continue;
    const problem = source
      ? 'has changed since the driver loaded it, or is another version'
      : 'is missing or unreadable';
    throw definitionError(
      id,
      `cannot be loaded on node ${nodeId}: ${path} ${problem}. ` +
        'Restart the program after an edit, and on a cluster put the same project on every machine.',
    );
  }
}

function whyNotFound(reason: 'absent' | 'different', path: string, initSite: string | undefined): string {
  if (reason === 'different') {
    return (
      `is not the same in a worker: importing ${path} there made other definitions at that place. ` +
      'Make the same definitions in the same order in every process, whatever isWorker, the time or chance say, ' +
      'and restart the program after an edit.'
    );
  }
  if (initSite) {
    return (
      `is not made before the runtime starts at ${initSite}, and what comes after that runs only in the driver. ` +
      `Move it above init(), outside any condition, or into a module of its own.`
    );
  }
  return `is not made when a worker imports ${path}: it is under a condition, or in a function, that runs only in the driver. ${MOVE_IT}`;
}

/** Whether the import failed only because the driver has a compiler that this worker lacks. */
function needsLoader(error: unknown, { module }: DefinitionId): boolean {
  const { code = '', message = '', url } = Object(error) as { code?: string; message?: string; url?: string };
  if (NEEDS_LOADER.has(code)) return true;
  if (module.format !== 'wrapped' && !/\.[cm]?tsx?$/.test(module.path)) return false;
  // The driver parsed these very bytes, and resolved './x' or './x.js' to x.ts. A missing package has no url.
  return (
    (error instanceof SyntaxError && !message.includes('JSON')) || (UNRESOLVED.has(code) && url !== undefined)
  );
}

function loaderError(id: DefinitionId, path: string, cause: unknown): Error {
  return definitionError(
    id,
    `needs a loader that workers do not have: importing ${path} failed with "${(cause as Error).message}". ` +
      "Install tsx and call init({ execArgv: ['--import', 'tsx'] }), or compile the module to JavaScript.",
    { cause },
  );
}

function timeoutError(id: DefinitionId, path: string, timeoutMs: number): Error {
  const suspect = state.parkedAt
    ? ` It may import the module that stops at init(), at ${state.parkedAt}.`
    : '';
  return definitionError(
    id,
    `cannot be loaded: a worker was still importing ${path} after ${timeoutMs} ms.${suspect} ` +
      'Move a top-level await that never ends below init() or under `if (!isWorker)`; if it is only slow, raise MOBULA_LOAD_TIMEOUT_MS.',
  );
}
