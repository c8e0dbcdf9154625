// Values of many shapes for benchmarks. Each family makes one that v8.serialize writes in about so many bytes.
import { readFileSync } from 'node:fs';

const list = (count, make) => Array.from({ length: Math.ceil(count) }, (_, i) => make(i));
const keyed = (count, entry) => Object.fromEntries(list(count, entry));
const record = (i) => ({ id: i, name: `user ${i}`, score: i / 7, active: i % 2 === 0, tags: ['a', 'bc'] });
const tree = (nodes) =>
  nodes < 2
    ? { value: nodes, left: null, right: null }
    : { value: nodes, left: tree(nodes >> 1), right: tree((nodes - 1) >> 1) };
const event = (i) => ({
  at: new Date(1.7e12 + i * 1000),
  level: ['info', 'warning', 'error'][i % 3],
  message: `GET /api/items/${i * 31} answered in ${i % 997} ms`,
  ...(i % 2 ? { user: { id: i, region: 'eu-west' } } : { retries: i % 5 }),
});

function linkedRecords(count) {
  const groups = list(count / 10, (id) => ({ id, title: `group ${id}` }));
  return list(count, (id) => ({ id, weight: id / 3, group: groups[(id * 7) % groups.length] }));
}

const lockfile = JSON.parse(readFileSync(new URL('../../package-lock.json', import.meta.url), 'utf8'));
const packages = Object.values(lockfile.packages)
  .slice(1)
  .map((entry) => JSON.stringify(entry));

export const tinyValues = {
  number: 1234.5,
  'short string': 'hello',
  '[1, 2]': [1, 2],
  '{ a: 1 }': { a: 1 },
  'small object': { id: 1, name: 'small', values: [1, 2, 3] },
};

export const families = {
  records: (bytes) => list(bytes / 70, record),
  tree: (bytes) => tree(Math.ceil(bytes / 30)),
  events: (bytes) => list(bytes / 110, event),
  'lockfile entries': (bytes) => list(bytes / 400, (i) => JSON.parse(packages[i % packages.length])),
  'shared objects': (bytes) => linkedRecords(bytes / 40),
  'wide rows': (bytes) => list(bytes / 3000, (i) => keyed(200, (k) => [`column${k}`, i + k])),
  'objects keyed by id': (bytes) => list(bytes / 300, (i) => keyed(20, (k) => [`id-${i * 20 + k}`, k])),
  points: (bytes) => list(bytes / 32, (i) => [i / 3, i / 5, i / 7]),
  words: (bytes) => list(bytes / 12, (i) => `word-${i}`),
  'two-byte words': (bytes) => list(bytes / 20, (i) => `単語-${i}`),
  lines: (bytes) => list(bytes / 80, (i) => `${i} ${'lorem ipsum '.repeat(1 + (i % 12))}`),
  'long string': (bytes) => 'abcdefghié'.repeat(bytes / 10),
  'long two-byte string': (bytes) => 'abcd€'.repeat(bytes / 10),
  integers: (bytes) => list(bytes / 4, (i) => i * 7),
  floats: (bytes) => list(bytes / 9, (i) => i + 0.5),
  'typed arrays': (bytes) => list(bytes / 140, (i) => new Float32Array(32).fill(i)),
  map: (bytes) => new Map(list(bytes / 15, (i) => [`key-${i}`, i])),
  dictionary: (bytes) => keyed(bytes / 15, (i) => [`key-${i}`, i]),
};
