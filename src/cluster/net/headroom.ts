// Keeps V8 from collecting the whole heap every few chunks of a transfer.
// The NATS client drops several buffers for each chunk. V8 counts them against a limit that it sets in proportion to
// the heap, and a node's heap is small: so the collections would cost more than the copying.
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { MB } from '../../common/sizes.js';
import { setTimeout } from '../../common/timers.js';

const HEADROOM_BYTES = 96 * MB;
const LASTS_MS = 1000;

let isGiven = false;

/** Call it for each chunk. Soon after the last, V8 sets its limit by itself again. */
export function giveHeadroom(): void {
  if (isGiven) return;
  isGiven = true;
  const old = getHeapSpaceStatistics().filter(({ space_name }) => !space_name.startsWith('new_'));
  const oldBytes = old.reduce((sum, { space_used_size }) => sum + space_used_size, 0);
  const percent = Math.round((100 * HEADROOM_BYTES) / oldBytes);
  // A large heap has that much room already.
  if (percent > 100) setFlagsFromString(`--heap-growing-percent=${percent}`);
  setTimeout(() => {
    isGiven = false;
    setFlagsFromString('--heap-growing-percent=0');
  }, LASTS_MS).unref();
}
