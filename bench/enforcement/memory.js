// Ways to hold a known amount of live memory, and to make garbage.
import { createHash, createSecretKey } from 'node:crypto';
import { createDeflate, gzipSync } from 'node:zlib';

const MB = 2 ** 20;
const times = (count, make) => Array.from({ length: Math.round(count) }, (_, index) => make(index));
const bytes = Buffer.alloc(MB, 'mobula');

/** Each makes a piece of about 1 MB. */
export const pieces = {
  objects() {
    let list;
    // Such an object takes 48 bytes.
    for (let index = 0; index < MB / 48; index++) list = { next: list, index, twice: 2 * index };
    return list;
  },
  strings: () => times(64, (index) => bytes.latin1Slice(index, index + MB / 64 - 16)),
  // A Map takes 28 bytes for each entry that it has room for.
  maps: () =>
    [32768, 4096, 512].map((size) => {
      const map = new Map();
      for (let key = 0; key < size; key++) map.set(key, key);
      return map;
    }),
  arrays: () => times(16, () => new Array(MB / 16 / 8).fill(0.5)),
  smallBuffers: () => times(32, () => Buffer.alloc(MB / 32 - 256, 1)),
  buffers: () => Buffer.alloc(MB, 1),
  keys: () => createSecretKey(bytes),
};

export const hold = (kind, sizeMb) => times(sizeMb, pieces[kind]);

/** Each makes about `sizeMb` of garbage. Some of it lives long enough to reach the old generation. */
export const litter = {
  ...Object.fromEntries(
    Object.keys(pieces).map((kind) => [
      kind,
      (sizeMb, live) => {
        for (let index = 0; index < sizeMb; index++) {
          const place = (index * 7) % Math.min(live.length, 12);
          live[place] = undefined;
          live[place] = pieces[kind]();
        }
      },
    ]),
  ),
  json(sizeMb) {
    const records = times(2000, (id) => ({ id, name: `record ${id}`, tags: ['a', 'b'] }));
    for (let index = 0; index < sizeMb / 2; index++) JSON.parse(JSON.stringify(records));
  },
  native(sizeMb) {
    for (let index = 0; index < sizeMb * 2; index++) createHash('md5').update(gzipSync('mobula')).digest();
  },
};

/** zlib's state, which V8 never sees: a started stream touches over 160 KB. */
export const holdStreams = (sizeMb) =>
  Promise.all(
    times((sizeMb * 1024) / 160, () => {
      const stream = createDeflate({ memLevel: 9, chunkSize: 64 });
      return new Promise((resolve) => stream.write('mobula', () => resolve(stream)));
    }),
  );
