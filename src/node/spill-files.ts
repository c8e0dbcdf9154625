// Space on disk for spilled objects. The files have no names, so only this user can read them, and no crash leaves one.
import { closeSync, mkdirSync, openSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { GB, KB } from '../common/sizes.js';
import { uniqueKey } from '../protocol/specs.js';
import { addon } from '../store/native.js';

interface SpillFile {
  fd: number;
  endOffset: number;
  /** For each unit in which extents begin or end, how many do. Neighbours share those, and the last to go frees one. */
  edgeCounts: Map<number, number>;
}

export interface Extent {
  file: SpillFile;
  offset: number;
  sizeBytes: number;
}

/** A file is appended to until it is this large, and closed when its last extent goes. */
const FILE_BYTES = GB;
/** Space goes back to the file system in these. It is the largest page size of the supported machines. */
const UNIT_BYTES = 64 * KB;

const edgesOf = ({ offset, sizeBytes }: Extent): number[] => [
  Math.floor(offset / UNIT_BYTES),
  Math.floor((offset + sizeBytes - 1) / UNIT_BYTES),
];

export class SpillFiles {
  usedBytes = 0;
  readonly #directory: string;
  /** Each thread appends to a file of its own, since writes to one file take turns. */
  readonly #fileByLane = new Map<number, SpillFile>();

  /** Throws if the directory cannot be written to. */
  constructor(directory: string) {
    this.#directory = directory;
    closeSync(this.#open().fd);
  }

  take(sizeBytes: number, lane: number): Extent {
    let file = this.#fileByLane.get(lane);
    if (!file || file.endOffset >= FILE_BYTES) this.#fileByLane.set(lane, (file = this.#open()));
    const extent = { file, offset: file.endOffset, sizeBytes };
    for (const unit of edgesOf(extent)) file.edgeCounts.set(unit, (file.edgeCounts.get(unit) ?? 0) + 1);
    file.endOffset += sizeBytes;
    this.usedBytes += sizeBytes;
    return extent;
  }

  give(extent: Extent): void {
    const { fd, edgeCounts } = extent.file;
    const [first, last] = edgesOf(extent);
    for (const unit of [first, last]) {
      const count = edgeCounts.get(unit)! - 1;
      if (count > 0) edgeCounts.set(unit, count);
      else edgeCounts.delete(unit);
    }
    this.usedBytes -= extent.sizeBytes;
    if (edgeCounts.size > 0) {
      const [from, to] = [edgeCounts.has(first) ? first + 1 : first, edgeCounts.has(last) ? last : last + 1];
      return addon().punchPages(fd, from * UNIT_BYTES, to * UNIT_BYTES);
    }
    closeSync(fd);
    for (const [lane, file] of this.#fileByLane) if (file === extent.file) this.#fileByLane.delete(lane);
  }

  #open(): SpillFile {
    mkdirSync(this.#directory, { recursive: true });
    const path = join(this.#directory, `mobula-spill-${uniqueKey()}`);
    const fd = openSync(path, 'wx+', 0o600);
    unlinkSync(path);
    return { fd, endOffset: 0, edgeCounts: new Map() };
  }
}
