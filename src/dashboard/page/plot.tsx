// A uPlot chart that follows its box's width and the colour scheme.
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';

export type PlotOptions = Omit<uPlot.Options, 'width' | 'height'>;

/** Read at each redraw, from the style sheet. */
export const color = (name: string) => (): string =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export const axis = (more: uPlot.Axis = {}): uPlot.Axis => ({
  stroke: color('faint'),
  font: '11px system-ui, sans-serif',
  grid: { stroke: color('grid'), width: 1 },
  ticks: { show: false },
  gap: 4,
  ...more,
});

/** An axis whose ticks are worded by `format`. */
export const wordedAxis = (format: (value: number) => string, more?: uPlot.Axis): uPlot.Axis =>
  axis({ size: 56, values: (_, ticks) => ticks.map((tick) => (tick === null ? '' : format(tick))), ...more });

/** New `options` make a new chart, so callers memoize them. */
export function Plot({
  options,
  data,
  heightPx,
}: {
  options: PlotOptions;
  data: unknown[];
  heightPx: number;
}) {
  const box = useRef<HTMLDivElement>(null);
  const chart = useRef<uPlot>();
  useLayoutEffect(() => {
    const size = () => ({ width: box.current!.clientWidth, height: heightPx });
    const plot = (chart.current = new uPlot(
      { ...options, ...size() },
      data as uPlot.AlignedData,
      box.current!,
    ));
    const resizes = new ResizeObserver(() => plot.setSize(size()));
    const scheme = matchMedia('(prefers-color-scheme: dark)');
    resizes.observe(box.current!);
    scheme.onchange = () => plot.redraw();
    return () => {
      scheme.onchange = null;
      resizes.disconnect();
      plot.destroy();
    };
  }, [options]);
  useEffect(() => chart.current!.setData(data as uPlot.AlignedData), [data]);
  return <div class="plot" ref={box} />;
}
