// A sorted list that stays quick at any length, because an insertion moves the items of one short block only.

const MAX_BLOCK_LENGTH = 512;

export class SortedList<T> {
  readonly #blocks: T[][] = [];
  readonly #compare: (a: T, b: T) => number;
  length = 0;

  constructor(compare: (a: T, b: T) => number) {
    this.#compare = compare;
  }

  add(item: T): void {
    if (this.length++ === 0) return void this.#blocks.push([item]);
    const [blockIndex, offset] = this.#locate(item);
    const block = this.#blocks[blockIndex];
    block.splice(offset, 0, item);
    if (block.length > MAX_BLOCK_LENGTH) {
      this.#blocks.splice(blockIndex + 1, 0, block.splice(MAX_BLOCK_LENGTH / 2));
    }
  }

  /** Removes an item that is in the list. */
  delete(item: T): void {
    const [blockIndex, offset] = this.#locate(item);
    this.#blocks[blockIndex].splice(offset, 1);
    if (this.#blocks[blockIndex].length === 0) this.#blocks.splice(blockIndex, 1);
    this.length--;
  }

  /** The item at an index below `length`. */
  at(index: number): T {
    let blockIndex = 0;
    while (index >= this.#blocks[blockIndex].length) index -= this.#blocks[blockIndex++].length;
    return this.#blocks[blockIndex][index];
  }

  #locate(item: T): [blockIndex: number, offset: number] {
    const blocks = this.#blocks;
    const blockIndex = bisect(blocks.length - 1, (i) => this.#compare(blocks[i].at(-1)!, item) < 0);
    const block = blocks[blockIndex];
    return [blockIndex, bisect(block.length, (i) => this.#compare(block[i], item) < 0)];
  }
}

/** The first index below `end` that is not before the target, or `end`. */
function bisect(end: number, isBefore: (index: number) => boolean): number {
  let start = 0;
  while (start < end) {
    const middle = (start + end) >>> 1;
    if (isBefore(middle)) start = middle + 1;
    else end = middle;
  }
  return start;
}
