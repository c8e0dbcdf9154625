// One experiment: its progress, charts and trials.
import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { show, STATUS_WORDS } from '../../common/printable.js';
import { countByStatus, type ExperimentTable, type TrialRow } from '../../inspect/experiment-table.js';
import { formatCount } from '../../inspect/words.js';
import { MAX_CURVES } from '../api.js';
import { Choice, Switch } from './parts.js';
import { usePolled } from './server.js';
import { Curves, Scatter, wantsLog } from './trial-plots.js';
import { Trials, useTrialPage } from './trials.js';

interface Props {
  experiment: number;
  title: ComponentChildren;
}

export function Experiment(props: Props) {
  const { value: table, error } = usePolled<ExperimentTable>(`api/trials?experiment=${props.experiment}`);
  if (table) return <Loaded {...props} table={table} />;
  return (
    <header class="bar">
      {props.title} <span class="faint">{error ?? 'Loading…'}</span>
    </header>
  );
}

function Progress({ table: { trials, bestId, metric } }: { table: ExperimentTable }) {
  const best = trials.find(({ id }) => id === bestId);
  const counts = Object.entries(countByStatus(trials)).filter(([, count]) => count > 0);
  return (
    <span class="progress">
      {counts.map(([status, count]) => {
        const word = STATUS_WORDS[status as TrialRow['status']];
        return <span class={`status ${word}`}>{`${formatCount(count)} ${word}`}</span>;
      })}
      {best && (
        <span>
          best {show(metric, 40)} <strong>{show(best.metrics[0])}</strong>
        </span>
      )}
    </span>
  );
}

function Loaded({ experiment, title, table }: Props & { table: ExperimentTable }) {
  const [choice, choose] = useState<{ metric?: string; isLog?: boolean }>({});
  const [chosenId, mark] = useState<string>();
  const page = useTrialPage(table);
  const cellsOf = (at: number) => table.trials.map(({ metrics }) => metrics[at]);
  const metrics = useMemo(
    () => table.metrics.filter((_, at) => cellsOf(at).some((cell) => typeof cell === 'number')),
    [table],
  );
  const metric = choice.metric ?? metrics[0] ?? table.metric ?? 'metric';
  const isLog = useMemo(
    () => choice.isLog ?? wantsLog(cellsOf(table.metrics.indexOf(metric))),
    [table, choice],
  );
  const markedId = chosenId ?? table.bestId;
  const shown = { table, metric, isLog, markedId };
  const drawn = new Set([
    ...table.trials.filter(({ id }) => id === markedId),
    ...page.rows,
    ...table.trials.filter(({ status }) => status === 'RUNNING'),
  ]);
  return (
    <>
      <header class="bar">
        {title}
        <Progress table={table} />
        {metrics.length > 1 && (
          <Choice
            label="Metric"
            options={metrics}
            chosen={metric}
            onChoose={(at) => choose({ metric: metrics[at] })}
          />
        )}
        <Switch label="log scale" isOn={isLog} onSwitch={(isOn) => choose({ metric, isLog: isOn })} />
      </header>
      <div class="row halves">
        <Curves key={metric} {...shown} experiment={experiment} trials={[...drawn].slice(0, MAX_CURVES)} />
        <Scatter {...shown} />
      </div>
      <Trials {...page} markedId={markedId} onMark={(id) => mark(id === chosenId ? undefined : id)} />
    </>
  );
}
