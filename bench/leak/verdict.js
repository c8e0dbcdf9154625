// Decides from the leak benchmark's samples whether anything grows.
import { max, median, min, range } from 'd3-array';
import { GB, KB, MB } from 'mobula';
import { formatSize } from '#src/common/sizes.js';

/** A run that gets here is ended at once. */
export const CEILING_BYTES = 3.6 * GB;
export const WARM_UP_SHARE = 0.2;

const MAX_PEAK_BYTES = GB;
const MAX_GROWTH_BYTES_PER_MINUTE = MB;
const MAX_COUNT_GROWTH_PER_MINUTE = 1;
/** Each result is a row in the experiment's state and in two files. That is output, not a leak. */
const MAX_DISK_BYTES_PER_RESULT = 4 * KB;
/** How far the checkpoints that are in flight can shift a floor: by one for each trial. */
const CHECKPOINTS_IN_FLIGHT = 2;
const WINDOWS = 8;
/**
 * Heaps, compilers and backlogs settle in the first two minutes, by about as much whatever the length of the run. A run whose
 * warm-up is shorter is allowed that, so only one of full length proves the rate.
 */
const SETTLING = { minutes: 2, bytes: 64 * MB, count: 512, checkpoints: 6 };

/**
 * The trend of a measure's floor, per minute. Garbage comes and goes, and a leak lifts the floor under it.
 * The median slope between windows (Theil–Sen) is not swayed by one window that is odd.
 */
function growthPerMinute(samples, key) {
  const count = Math.min(WINDOWS, samples.length);
  const floors = range(count).map((i) => {
    const window = samples.slice((i * samples.length) / count, ((i + 1) * samples.length) / count);
    return { minutes: median(window, (each) => each.minutes), value: min(window, (each) => each[key]) };
  });
  const slope = (a, b) => (b.value - a.value) / (b.minutes - a.minutes);
  return median(floors.flatMap((a, i) => floors.slice(i + 1).map((b) => slope(a, b))));
}

function check(name, value, limit, format = formatSize) {
  return { name, value: format(value), limit: format(limit), passed: value <= limit };
}

/** Each check is `{ name, value, limit, passed }`, with the figures as text. */
export function judge(samples, { storeBytesAtEnd, checkpointBytes }) {
  const { minutes, results } = samples.at(-1);
  const warmUpMinutes = WARM_UP_SHARE * minutes;
  const settled = samples.filter((sample) => sample.minutes >= warmUpMinutes);
  const spread = (allowance) => allowance / (minutes - warmUpMinutes);
  const unsettledShare = Math.max(0, 1 - warmUpMinutes / SETTLING.minutes);

  const settlingBytes = spread(unsettledShare * SETTLING.bytes);
  const bytesLimit = MAX_GROWTH_BYTES_PER_MINUTE + settlingBytes;
  const countLimit = MAX_COUNT_GROWTH_PER_MINUTE + spread(unsettledShare * SETTLING.count);
  const inFlightBytes = spread(
    (CHECKPOINTS_IN_FLIGHT + unsettledShare * SETTLING.checkpoints) * checkpointBytes,
  );
  const growth = (name, key, limit, format) =>
    check(`${name}, growth a minute`, growthPerMinute(settled, key), limit, format);
  const asCount = (count) => count.toFixed(1);
  const peakBytes = max(samples, (sample) => sample.memoryBytes);

  return [
    check('Peak memory', peakBytes, MAX_PEAK_BYTES),
    growth('Heaps and buffers', 'anonymousBytes', bytesLimit),
    growth('Pages of the store', 'sharedBytes', bytesLimit + inFlightBytes),
    // The allowance for checkpoints would hide a slow leak of small objects. Their count does not.
    growth('Objects', 'objects', countLimit, asCount),
    growth('Descriptors', 'descriptors', countLimit, asCount),
    growth(
      'Disk',
      'diskBytes',
      (MAX_DISK_BYTES_PER_RESULT * results) / minutes + inFlightBytes + settlingBytes,
    ),
    check('In the store at the end', storeBytesAtEnd, 0),
  ];
}
