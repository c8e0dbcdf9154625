// The charts of an experiment: the trials' curves, and a parameter against the metric.
import { useMemo, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { show } from '../../common/printable.js';
import { variedParameters, type ExperimentTable, type TrialRow } from '../../inspect/experiment-table.js';
import type { Curve } from '../api.js';
import { Card, Choice, Switch } from './parts.js';
import { color, Plot, wordedAxis, type PlotOptions } from './plot.js';
import { axisOf, categoryRuler, numberRuler, UNIT_SCALE } from './ruler.js';
import { usePolled } from './server.js';

export interface Shown {
  table: ExperimentTable;
  metric: string;
  isLog: boolean;
  /** The trial that stands out. */
  markedId: string | undefined;
}

const HEIGHT_PX = 220;
/** More points than this are drawn smaller. */
const CROWD = 500;
const STILL_CURSOR: uPlot.Cursor = { show: false };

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
  const { value, error } = usePolled<Curve[]>(`api/curves?${query}`);
  const running = new Set(trials.filter(({ status }) => status === 'RUNNING').map(({ id }) => id));
  const kindOf = ({ id }: Curve): number => (id === markedId ? 2 : running.has(id) ? 1 : 0);
  // Later series are drawn on top.
  const curves = (value ?? [])
    .filter(({ values }) => values.length > 0)
    .sort((a, b) => kindOf(a) - kindOf(b));
  const kinds = curves.map(kindOf);
  const ruler = numberRuler(
    curves.flatMap(({ values }) => values),
    isLog,
  );
  const options = useMemo((): PlotOptions => {
    const series = kinds.map((kind): uPlot.Series => {
      const stroke = color(['mark', 'green', 'amber'][kind]);
      const isLone = (plot: uPlot, column: number) =>
        [...plot.data[column]].filter((each) => each != null).length === 1;
      return { stroke, width: [1, 1.5, 2.5][kind], spanGaps: true, points: { show: isLone, fill: stroke } };
    });
    const whole = (iteration: number): string => (Number.isInteger(iteration) ? String(iteration) : '');
    return {
      series: [{}, ...series],
      axes: [wordedAxis(whole, { size: 24 }), axisOf(ruler)],
      scales: { x: { time: false }, y: UNIT_SCALE },
      legend: { show: false },
      cursor: STILL_CURSOR,
    };
  }, [kinds.join(), ruler.ticks.join(), isLog]);
  const data = useMemo(
    () =>
      curves.length > 0 &&
      uPlot.join(curves.map(({ iterations, values }) => [iterations, values.map(ruler.place)])),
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
        <p class="empty tall">{value ? 'No results yet.' : (error ?? 'Loading…')}</p>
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

function pointsOf(
  { table, metric, isLog, markedId }: Shown,
  parameter: string,
  logChoice: boolean | undefined,
) {
  const [xAt, yAt] = [table.parameters.indexOf(parameter), table.metrics.indexOf(metric)];
  const xs = table.trials.map(({ parameters }) => parameters[xAt]);
  const ys = table.trials.map(({ metrics }) => metrics[yAt]);
  const isNumeric = xs.every((cell) => cell === null || typeof cell === 'number');
  const isLogX = isNumeric && (logChoice ?? wantsLog(xs));
  const xRuler = isNumeric ? numberRuler(xs, isLogX) : categoryRuler(xs, (category) => show(category, 12));
  const yRuler = numberRuler(ys, isLog);
  const all = table.trials
    .map(({ id }, at) => ({ id, x: xRuler.place(xs[at]), y: yRuler.place(ys[at]) }))
    .filter(({ x, y }) => x !== null && y !== null);
  const columns = (points: typeof all) => [points.map(({ x }) => x), points.map(({ y }) => y)];
  const data = [null, columns(all), columns(all.filter(({ id }) => id === markedId))];
  const options: PlotOptions = {
    mode: 2,
    series: [{}, dots('mark', all.length > CROWD ? 2 : 3.5), dots('amber', 5)],
    axes: [axisOf(xRuler, { size: 24 }), axisOf(yRuler)],
    scales: { x: UNIT_SCALE, y: UNIT_SCALE },
    legend: { show: false },
    cursor: STILL_CURSOR,
  };
  return { data, options, count: all.length, isNumeric, isLogX };
}

export function Scatter(shown: Shown) {
  const { table, metric, isLog, markedId } = shown;
  const varied = useMemo(() => variedParameters(table).map((at) => table.parameters[at]), [table]);
  const [choice, choose] = useState<{ parameter?: string; isLogX?: boolean }>({});
  const parameter = choice.parameter ?? varied[0];
  const { data, options, count, isNumeric, isLogX } = useMemo(
    () => pointsOf(shown, parameter, choice.isLogX),
    [table, metric, isLog, markedId, choice],
  );
  const controls = varied.length > 0 && (
    <>
      <Choice
        label="Parameter"
        options={varied}
        chosen={parameter}
        onChoose={(at) => choose({ parameter: varied[at] })}
      />
      {isNumeric && (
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
