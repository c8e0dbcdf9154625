// Memory and calls over time.
import { useMemo } from 'preact/hooks';
import type uPlot from 'uplot';
import { formatSize } from '../../common/sizes.js';
import type { Sample } from '../api.js';
import { Card } from './parts.js';
import { axis, color, Plot, wordedAxis, type PlotOptions } from './plot.js';

type Line = [label: string, field: keyof Sample, colorName: string];

const LEAST_SPAN_S = 20;
const POWERS_OF_TWO = Array.from({ length: 50 }, (_, power) => 2 ** power);
const compact = new Intl.NumberFormat('en-US', { notation: 'compact' }).format;

function optionsFor(lines: Line[], isBytes: boolean): PlotOptions {
  const format = isBytes ? formatSize : compact;
  const series = lines.map(([label, , colorName], at): uPlot.Series => ({
    label,
    stroke: color(colorName),
    fill: at === 0 ? () => `${color(colorName)()}22` : undefined,
    width: 1.5,
    points: { show: false },
    // Away from the cursor, the legend shows the latest.
    value: (plot, value, column) => format(value ?? plot.data[column].at(-1) ?? 0),
  }));
  const clock: uPlot.Axis.Values = (_, ticks) =>
    ticks.map((s) => new Date(s * 1000).toLocaleTimeString('en-GB'));
  return {
    series: [{ class: 'hidden' }, ...series],
    axes: [
      axis({ values: clock, space: 90, size: 24, grid: { show: false } }),
      wordedAxis(format, { incrs: POWERS_OF_TWO, space: 26 }),
    ],
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - LEAST_SPAN_S), last] },
      y: { range: (_, __, most) => [0, Math.max(most * 1.15, isBytes ? 1024 : 2)] },
    },
    padding: [6, 4, 0, 0],
    cursor: { y: false, drag: { x: false, y: false }, sync: { key: 'history', setSeries: false } },
  };
}

function Chart(props: { title: string; lines: Line[]; isBytes: boolean; samples: Sample[] }) {
  const { title, lines, isBytes, samples } = props;
  const options = useMemo(() => optionsFor(lines, isBytes), [title]);
  const data = [
    samples.map(({ timeMs }) => timeMs / 1000),
    ...lines.map(([, field]) => samples.map((each) => each[field])),
  ];
  return (
    <Card title={title}>
      <Plot options={options} data={data} heightPx={130} />
    </Card>
  );
}

const STORE: Line[] = [
  ['in memory', 'storeBytes', 'blue'],
  ['on disk', 'spilledBytes', 'amber'],
];
const WORKERS: Line[] = [
  ['used', 'workerBytes', 'violet'],
  ['requested', 'requestedBytes', 'faint'],
  ['max', 'largestWorkerBytes', 'amber'],
];
const CALLS: Line[] = [
  ['running', 'runningCalls', 'green'],
  ['waiting', 'waitingCalls', 'amber'],
];

export const History = ({ samples }: { samples: Sample[] }) => (
  <div class="row thirds">
    <Chart title="Object store" lines={STORE} isBytes samples={samples} />
    <Chart title="Worker memory" lines={WORKERS} isBytes samples={samples} />
    <Chart title="Calls" lines={CALLS} isBytes={false} samples={samples} />
  </div>
);
