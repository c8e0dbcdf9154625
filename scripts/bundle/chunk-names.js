// Names esbuild's shared chunks after their contents, so that a stack trace through dist/ tells where it has been.
// Source maps would do more, but every worker would read and parse them as it starts.
import { basename } from 'node:path';
import { greatest, rollups, sum } from 'd3-array';

const ANONYMOUS_CHUNK = /chunk-[A-Z0-9]{8}\.js/g;

/** The folder of src/, or the package, that a file belongs to. */
const partOf = (path) => /^(?:src|.*node_modules(?:\/@[^/]+)?)\/([^/.]+)/.exec(path)?.[1] ?? 'shared';

function largestPart(inputs) {
  const bytesOf = (files) => sum(files, ([, { bytesInOutput }]) => bytesInOutput);
  const parts = rollups(Object.entries(inputs), bytesOf, ([path]) => partOf(path));
  return greatest(parts, ([, bytes]) => bytes)?.[0] ?? 'shared';
}

/** The files of one build, as `{ path, text }`. */
export function withReadableNames({ metafile, outputFiles }) {
  const parts = new Map(
    Object.entries(metafile.outputs).map(([path, { inputs }]) => [basename(path), largestPart(inputs)]),
  );
  const rename = (text) =>
    text.replace(ANONYMOUS_CHUNK, (name) => name.replace('chunk', parts.get(name) ?? 'chunk'));
  return outputFiles.map(({ path, text }) => ({ path: rename(path), text: rename(text) }));
}
