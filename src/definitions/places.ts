// Tells definitions apart, so that a worker runs the function that the driver meant or none at all.
import { checksum } from './sources.js';
import { chainOf, originOf, pathOf, sourceMapOf, type Frame } from './stack.js';
import { state, type Made, type Place } from './state.js';

const { basename } = process.getBuiltinModule('node:path');

/** What a definition looks like in the process that made it. */
export interface Fingerprint {
  /** Equal in two processes that compiled the module alike. */
  compiler: string;
  chain: string;
  /** The function's or class's own, which may be empty. */
  name: string;
  textChecksum: number;
  /** The chain as lines of the files on disk, and which of the places on those lines this is, of how many. */
  lines: string;
  rank: number;
  rivals: number;
  /** Which of the definitions made at this place it is, of how many. */
  ordinal: number;
  count: number;
}

/** Names one evaluation of a file: an ES module is evaluated again for each query in its URL. */
export function moduleKey(realPath: string, query: string): string {
  return `${realPath}\0${query}`;
}

export function queryOf(body: Frame): string {
  return /^file:[^?#]*(.*)$/.exec(body.getFileName() ?? '')?.[1] ?? '';
}

/** Who ran this module body: Node's ESM or CommonJS loader, or a runner such as vitest, which wraps it in a function. */
export function formatOf(body: Frame): 'module' | 'commonjs' | 'wrapped' {
  if (body.getFileName()?.startsWith('file:')) return 'module';
  return body.getEnclosingColumnNumber() === 1 && body.getTypeName() ? 'commonjs' : 'wrapped';
}

export function placeAt(module: string, frames: Frame[]): Place {
  let places = state.places.get(module);
  if (!places) state.places.set(module, (places = new Map()));
  const chain = chainOf(frames);
  let place = places.get(chain);
  if (!place) places.set(chain, (place = { frames, count: 0, made: [] }));
  return place;
}

export function fingerprintOf(module: string, place: Place, ordinal: number, made: Made): Fingerprint {
  const lines = linesOf(place);
  const rivals = placesOn(module, lines);
  return {
    compiler: compilerOf(place),
    chain: chainOf(place.frames),
    name: made.name,
    textChecksum: textChecksumOf(made),
    lines,
    rank: rivals.indexOf(place),
    rivals: rivals.length,
    ordinal,
    count: place.count,
  };
}

/** The definition that this process made in the fingerprint's place, or why there is none to trust. */
export function findMade(module: string, wanted: Fingerprint): Made | 'absent' | 'different' {
  const exact = state.places.get(module)?.get(wanted.chain);
  const candidate = exact && madeAt(exact, wanted);
  if (candidate && textChecksumOf(candidate) === wanted.textChecksum) return candidate;

  // Another compiler changes columns and a function's text, so then only lines and order are left to go by.
  const rivals = placesOn(module, wanted.lines);
  const place = rivals.length === wanted.rivals ? rivals[wanted.rank] : undefined;
  const translated = place && compilerOf(place) !== wanted.compiler && madeAt(place, wanted);
  return translated || (exact || rivals.length > 0 ? 'different' : 'absent');
}

/** A loop that ran more or less often here has shifted its ordinals, and closures cannot be compared. */
function madeAt(place: Place, wanted: Fingerprint): Made | undefined {
  const made = place.count === wanted.count ? place.made[wanted.ordinal] : undefined;
  return made?.name === wanted.name ? made : undefined;
}

function placesOn(module: string, lines: string): Place[] {
  return [...(state.places.get(module)?.values() ?? [])].filter((place) => linesOf(place) === lines);
}

function linesOf(place: Place): string {
  return (place.lines ??= place.frames
    .map((frame) => {
      // A built file's map leads to another file, and only some processes read it.
      const origin = originOf(frame);
      return `${basename(pathOf(frame))}:${origin.path === pathOf(frame) ? origin.line : frame.getLineNumber()}`;
    })
    .join());
}

function compilerOf({ frames }: Place): string {
  const body = frames.at(-1)!;
  if (formatOf(body) === 'wrapped') return 'runner';
  const map = sourceMapOf(body);
  return map && originOf(body).path === pathOf(body) ? `loader ${checksum(map.payload.mappings)}` : 'none';
}

function textChecksumOf({ value }: Made): number {
  return checksum(Function.prototype.toString.call(value));
}
