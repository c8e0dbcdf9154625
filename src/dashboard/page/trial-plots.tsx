// The charts of an experiment: the trials' curves, and a parameter against the metric.
import { useMemo, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { show } from '../../common/printable.js';
import { variedParameters, type ExperimentTable, type TrialRow } from '../../inspect/experiment-table.js';
import type { Curve } from '../api.js';
import { Card, Choice, Switch } from './parts.js';
import { color, Plot, wordedAxis, type PlotOptions } from './plot.js';
import { usePolled } from './server.js';

export interface Shown {
  table: ExperimentTable;
  metric: string;
  isLog: boolean;
  /** The trial that stands out. */
  markedId: string | undefined;
}

const HEIGHT_PX = 220;
const MAX_CATEGORIES = 12;
const LOG = 3;
const LINEAR = 1;
const STILL_CURSOR: uPlot.Cursor = { show: false };

const tick = (value: number): string =>
  value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6)
    ? Number(value.toPrecision(3)).toExponential()
    : show(value);

/** Whether they are all positive, and bunched so near 0 that only a log scale tells them apart. */
export function wantsLog(values: unknown[]): boolean {
  const sorted = values.filter((value) => typeof value === 'number').sort((a, b) => a - b);
  return sorted[0] > 0 && sorted.at(-1)! > 50 * sorted[0] && sorted[sorted.length >> 1] < sorted.at(-1)! / 5;
}

export function Curves({
  experiment,
  trials,
  metric,
  isLog,
  markedId,
}: Shown & { experiment: number; trials: TrialRow[] }) {
  const query = new URLSearchParams({ experiment: String(experiment), metric });
  for (const id of trials.map((trial) => trial.id).sort()) query.append('trial', id);
  const { value } = usePolled<Curve[]>(`api/curves?${query}`);
  const running = new Set(trials.filter(({ status }) => status === 'RUNNING').map(({ id }) => id));
  const kindOf = ({ id }: Curve): number => (id === markedId ? 2 : running.has(id) ? 1 : 0);
  // Later series are drawn on top.
  const curves = (value ?? [])
    .filter(({ values }) => values.length > 0)
    .sort((a, b) => kindOf(a) - kindOf(b));
  const kinds = curves.map(kindOf);
  const options = useMemo((): PlotOptions => {
    const series = kinds.map((kind): uPlot.Series => {
      const stroke = color(['mark', 'green', 'amber'][kind]);
      const isLone = (plot: uPlot, column: number) =>
        plot.data[column].filter((each) => each != null).length === 1;
      return { stroke, width: [1, 1.5, 2.5][kind], spanGaps: true, points: { show: isLone, fill: stroke } };
    });
    const whole = (iteration: number): string => (Number.isInteger(iteration) ? String(iteration) : '');
    return {
      series: [{}, ...series],
      axes: [wordedAxis(whole, { size: 24 }), wordedAxis(tick)],
      scales: { x: { time: false }, y: { distr: isLog ? LOG : LINEAR } },
      legend: { show: false },
      cursor: STILL_CURSOR,
    };
  }, [kinds.join(), isLog]);
  const drawable = (each: number | null) => (isLog && each !== null && each <= 0 ? null : each);
  const data = useMemo(
    () =>
      curves.length > 0 &&
      uPlot.join(curves.map(({ iterations, values }) => [iterations, values.map(drawable)])),
    [value, options],
  );
  const key = (
    <span class="key">
      {markedId && <span class="status marked">{markedId}</span>}
      {running.size > 0 && <span class="status running">running</span>}
      <span class="status listed">in the table</span>
    </span>
  );
  return (
    <Card title={`${show(metric, 40)} by iteration`} controls={key}>
      {data ? (
        <Plot options={options} data={data} heightPx={HEIGHT_PX} />
      ) : (
        <p class="empty tall">No results yet.</p>
      )}
    </Card>
  );
}

const dots = (colorName: string, radiusPx: number): uPlot.Series => ({
  facets: [
    { scale: 'x', auto: true },
    { scale: 'y', auto: true },
  ],
  fill: color(colorName),
  paths(plot, column) {
    const [xs, ys] = plot.data[column] as unknown as number[][];
    const radius = radiusPx * uPlot.pxRatio;
    // One by one, so that where they crowd shows darker.
    plot.ctx.fillStyle = color(colorName)();
    for (const [at, x] of xs.entries()) {
      plot.ctx.beginPath();
      plot.ctx.arc(plot.valToPos(x, 'x', true), plot.valToPos(ys[at], 'y', true), radius, 0, 2 * Math.PI);
      plot.ctx.fill();
    }
    return null;
  },
});

function scatterOptions(
  categories: string[] | undefined,
  isLogX: boolean,
  isLog: boolean,
  isCrowded: boolean,
): PlotOptions {
  const scale = (log: boolean): uPlot.Scale => ({
    time: false,
    distr: log ? LOG : LINEAR,
    range: (_, least, most) =>
      log ? uPlot.rangeLog(least, most, 10, false) : uPlot.rangeNum(least, most, 0.05, true),
  });
  const xAxis = categories
    ? wordedAxis((at) => show(categories[at], 12), {
        size: 24,
        splits: () => (categories.length > MAX_CATEGORIES ? [] : [...categories.keys()]),
      })
    : wordedAxis(tick, { size: 24 });
  return {
    mode: 2,
    series: [{}, dots('mark', isCrowded ? 2 : 3.5), dots('amber', 5)],
    axes: [xAxis, wordedAxis(tick)],
    scales: {
      x: categories ? { time: false, range: [-0.5, categories.length - 0.5] } : scale(isLogX),
      y: scale(isLog),
    },
    legend: { show: false },
    cursor: STILL_CURSOR,
  };
}

function pointsOf(
  { table, metric, isLog, markedId }: Shown,
  parameter: string,
  logChoice: boolean | undefined,
) {
  const [xAt, yAt] = [table.parameters.indexOf(parameter), table.metrics.indexOf(metric)];
  const cells = table.trials.map(({ parameters }) => parameters[xAt]).filter((cell) => cell !== null);
  const categories = cells.every((cell) => typeof cell === 'number')
    ? undefined
    : [...new Set(cells.map(String))].sort();
  const positions = new Map(categories?.map((category, at) => [category, at]));
  const isLogX = !categories && (logChoice ?? wantsLog(cells));
  const fits = (cell: unknown, log: boolean): cell is number =>
    typeof cell === 'number' && (!log || cell > 0);
  const all = table.trials.flatMap(({ id, parameters, metrics }) => {
    const [x, y] = [categories ? positions.get(String(parameters[xAt])) : parameters[xAt], metrics[yAt]];
    return fits(x, isLogX) && fits(y, isLog) ? { id, x, y } : [];
  });
  const columns = (points: typeof all) => [points.map(({ x }) => x), points.map(({ y }) => y)];
  const data = [null, columns(all), columns(all.filter(({ id }) => id === markedId))];
  return { data, count: all.length, categories, isLogX };
}

export function Scatter(shown: Shown) {
  const { table, metric, isLog, markedId } = shown;
  const varied = useMemo(() => variedParameters(table).map((at) => table.parameters[at]), [table]);
  const [choice, choose] = useState<{ parameter?: string; isLogX?: boolean }>({});
  const parameter = choice.parameter ?? varied[0];
  const { data, count, categories, isLogX } = useMemo(
    () => pointsOf(shown, parameter, choice.isLogX),
    [table, metric, isLog, markedId, choice],
  );
  const isCrowded = count > 500;
  const options = useMemo(
    () => scatterOptions(categories, isLogX, isLog, isCrowded),
    [categories?.join(), isLogX, isLog, isCrowded],
  );
  const controls = varied.length > 0 && (
    <>
      <Choice
        label="Parameter"
        options={varied}
        chosen={parameter}
        onChoose={(at) => choose({ parameter: varied[at] })}
      />
      {!categories && (
        <Switch label="log" isOn={isLogX} onSwitch={(isOn) => choose({ parameter, isLogX: isOn })} />
      )}
    </>
  );
  return (
    <Card title={`${show(metric, 40)} by parameter`} controls={controls}>
      {count > 0 ? (
        <Plot options={options} data={data} heightPx={HEIGHT_PX} />
      ) : (
        <p class="empty tall">Nothing to plot yet.</p>
      )}
    </Card>
  );
}
