// `npm run shuffle`: sums sales by customer, by map, shuffle and reduce over five times as much data as the store holds.
import { parseArgs } from 'node:util';
import { init, MB, shutdown, storeStats } from 'mobula';
import { addUp, CUSTOMERS, readSales, ROW_BYTES, split, total } from './stages.js';

const FILES = 40;
const PARTS = 8;
const DATA_PER_STORE = 5;

const { values: flags } = parseArgs({ options: { store: { type: 'string', default: '200MB' } } });
const megabytes = (bytes: number): string => `${Math.round(bytes / MB)} MB`;

await init({ objectStoreMemory: flags.store, spill: true });
const { capacityBytes } = await storeStats();
const rows = Math.ceil((DATA_PER_STORE * capacityBytes) / FILES / ROW_BYTES);
const startMs = performance.now();

const partsByFile = await Promise.all(
  Array.from({ length: FILES }, (_, file) => split.run(file, rows, PARTS)),
);
const { spilledBytes } = await storeStats();
console.log(
  `Split ${megabytes(FILES * rows * ROW_BYTES)} through a store of ${megabytes(capacityBytes)}, ` +
    `with ${megabytes(spilledBytes)} on disk.`,
);

// The shuffle moves only refs: each reducer gets its own part of every file.
const partsByReducer = Array.from({ length: PARTS }, (_, part) => partsByFile.map((parts) => parts[part]));
const totals = new Float64Array(CUSTOMERS);
for await (const { customer, cents } of total.map(partsByReducer)) {
  customer.forEach((id, row) => (totals[id] = cents[row]));
}
console.log(`Summed ${FILES * rows} rows in ${((performance.now() - startMs) / 1000).toFixed(1)} s.`);
await shutdown();

const expected = new Float64Array(CUSTOMERS);
for (let file = 0; file < FILES; file++) addUp(expected, readSales(file, rows));
const wrong = expected.filter((cents, id) => cents !== totals[id]).length;
console.log(`${CUSTOMERS - wrong} of ${CUSTOMERS} totals match a plain loop over the same data.`);
process.exitCode = wrong === 0 ? 0 : 1;
