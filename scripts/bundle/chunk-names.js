// Names esbuild's shared chunks after their contents, so that a stack trace through dist/ tells where it has been.
// Source maps would do more, but every worker would read and parse them as it starts.
import { greatest, rollups, sum } from 'd3-array';

const ANONYMOUS_CHUNK = /chunk-[A-Z0-9]{8}\.js/g;

/** The folder of src/, or the package, that a file belongs to. */
const partOf = (path) => /^(?:src|.*node_modules(?:\/@[^/]+)?)\/([^/.]+)/.exec(path)?.[1] ?? 'shared';

function largestPart(inputs) {
  const bytesOf = (files) => sum(files, ([, { bytesInOutput }]) => bytesInOutput);
  const all = Object.entries(inputs);
  // Our own code in a file named after a library would mislead.
  const own = all.filter(([path]) => path.startsWith('src/'));
  const parts = rollups(own.length > 0 ? own : all, bytesOf, ([path]) => partOf(path));
  return greatest(parts, ([, bytes]) => bytes)?.[0] ?? 'shared';
}

/** The files of one build, as `{ path, text }`. */
export function withReadableNames({ metafile, outputFiles }) {
  const parts = new Map(
    Object.entries(metafile.outputs).map(([path, { inputs }]) => [
      path.match(ANONYMOUS_CHUNK)?.[0],
      largestPart(inputs),
    ]),
  );
  const rename = (text) => text.replace(ANONYMOUS_CHUNK, (name) => name.replace('chunk', parts.get(name)));
  return outputFiles.map(({ path, text }) => ({ path: rename(path), text: rename(text) }));
}
