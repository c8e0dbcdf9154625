// Draws the leak benchmark's samples as an SVG: a panel for each thing that could leak, on one time axis.
import { max } from 'd3-array';
import { scaleLinear } from 'd3-scale';
import { MB } from 'mobula';

const [WIDTH, LEFT, RIGHT, TOP, PANEL_HEIGHT, GAP] = [900, 60, 20, 80, 120, 55];
const COLOURS = ['#1f6fb2', '#d9730d', '#3b8f4d'];
const PANELS = [
  {
    title: 'Memory of the process tree (MB)',
    unit: MB,
    series: { memoryBytes: 'total', anonymousBytes: 'heaps and buffers', sharedBytes: 'pages of the store' },
  },
  { title: 'Objects in the store (MB)', unit: MB, series: { storeBytes: '' } },
  { title: 'Open descriptors', unit: 1, series: { descriptors: '' } },
  { title: 'Disk (MB)', unit: MB, series: { diskBytes: '' } },
];

const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${content}</text>`;

function drawPanel({ title, unit, series }, top, samples, x) {
  const keys = Object.keys(series);
  const highest = max(samples, (sample) => max(keys, (key) => sample[key] / unit));
  const y = scaleLinear([0, Math.max(highest, 1)], [top + PANEL_HEIGHT, top]).nice(4);
  const line = (key) =>
    samples.map((each) => `${x(each.minutes).toFixed(1)},${y(each[key] / unit).toFixed(1)}`);
  return [
    text(LEFT, top - 10, title, 'font-weight="bold"'),
    ...y
      .ticks(4)
      .flatMap((tick) => [
        `<path d="M${LEFT} ${y(tick)}H${WIDTH - RIGHT}" stroke="#ddd"/>`,
        text(LEFT - 6, y(tick) + 4, tick, 'text-anchor="end"'),
      ]),
    ...x.ticks(10).map((tick) => text(x(tick), y(0) + 16, tick, 'text-anchor="middle"')),
    ...keys.flatMap((key, i) => [
      `<polyline points="${line(key).join(' ')}" fill="none" stroke="${COLOURS[i]}"/>`,
      text(
        WIDTH - RIGHT - 150 * (keys.length - 1 - i),
        top - 10,
        series[key],
        `text-anchor="end" fill="${COLOURS[i]}"`,
      ),
    ]),
  ];
}

export function plot(samples, { title, subtitle, warmUpMinutes }) {
  const x = scaleLinear([0, samples.at(-1).minutes], [LEFT, WIDTH - RIGHT]);
  const topOf = (panel) => TOP + panel * (PANEL_HEIGHT + GAP);
  const height = topOf(PANELS.length);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12">`,
    '<rect width="100%" height="100%" fill="white"/>',
    text(LEFT, 24, title, 'font-size="16" font-weight="bold"'),
    text(LEFT, 44, subtitle),
    ...PANELS.flatMap((panel, i) => [
      `<rect x="${LEFT}" y="${topOf(i)}" width="${x(warmUpMinutes) - LEFT}" height="${PANEL_HEIGHT}" fill="#f1f1f1"/>`,
      ...drawPanel(panel, topOf(i), samples, x),
    ]),
    text(WIDTH / 2, height - 16, 'Minutes. The shaded part is the warm-up.', 'text-anchor="middle"'),
    '</svg>\n',
  ].join('\n');
}
