// The table of trials, a page at a time.
import { useMemo, useState } from 'preact/hooks';
import { show, STATUS_WORDS } from '../../common/printable.js';
import { bestFirst, sortedBy, variedParameters } from '../../inspect/experiment-table.js';
import type { Cell, ExperimentTable, TrialRow } from '../../inspect/experiment-table.js';
import { formatCount, formatDuration } from '../../inspect/words.js';
import { Card, Status } from './parts.js';

interface Column {
  key: string;
  title: string;
  cellOf(trial: TrialRow): Cell;
}

const PAGE_ROWS = 50;

function columnsOf(table: ExperimentTable): Column[] {
  const columnOf =
    (kind: 'metrics' | 'parameters') =>
    (at: number): Column => ({
      key: `${kind} ${table[kind][at]}`,
      title: table[kind][at],
      cellOf: (trial) => trial[kind][at],
    });
  return [
    { key: 'id', title: 'trial', cellOf: ({ id }) => id },
    { key: 'status', title: 'status', cellOf: ({ status }) => STATUS_WORDS[status] },
    { key: 'iteration', title: 'iterations', cellOf: ({ iteration }) => iteration },
    { key: 'time', title: 'time', cellOf: ({ timeMs }) => timeMs },
    ...[...table.metrics.keys()].map(columnOf('metrics')),
    ...variedParameters(table).map(columnOf('parameters')),
  ];
}

/** Which rows are on show, and the means to change that. */
export function useTrialPage(table: ExperimentTable) {
  const [order, setOrder] = useState<{ key: string; isDescending: boolean }>();
  const [filter, setFilter] = useState('');
  const [wantedPage, setPage] = useState(0);
  const columns = useMemo(() => columnsOf(table), [table]);
  const all = useMemo(() => {
    const column = columns.find(({ key }) => key === order?.key);
    const sorted = column ? sortedBy(table.trials, column.cellOf, order!.isDescending) : bestFirst(table);
    const words = filter.trim().toLowerCase();
    const textOf = ({ id, status, error, parameters }: TrialRow): string =>
      [id, STATUS_WORDS[status], error, ...parameters].join(' ').toLowerCase();
    return words ? sorted.filter((trial) => textOf(trial).includes(words)) : sorted;
  }, [table, order, filter]);
  const page = Math.max(0, Math.min(wantedPage, Math.ceil(all.length / PAGE_ROWS) - 1));
  const shownOrder =
    order ?? (table.mode && { key: `metrics ${table.metric}`, isDescending: table.mode === 'max' });
  return {
    columns,
    page,
    setPage,
    order: shownOrder,
    count: all.length,
    rows: all.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS),
    sortBy(key: string): void {
      setOrder({ key, isDescending: shownOrder?.key === key && !shownOrder.isDescending });
      setPage(0);
    },
    filterBy(text: string): void {
      setFilter(text);
      setPage(0);
    },
  };
}

type Props = ReturnType<typeof useTrialPage> & { markedId: string | undefined; onMark(id: string): void };

function Controls({ page, rows, count, setPage, filterBy }: Props) {
  const [first, last] = [page * PAGE_ROWS + Math.min(1, count), page * PAGE_ROWS + rows.length].map(
    formatCount,
  );
  return (
    <>
      <input
        type="search"
        placeholder="Filter"
        aria-label="Filter"
        onInput={(event) => filterBy(event.currentTarget.value)}
      />
      <span class="range">{`${first}–${last} of ${formatCount(count)}`}</span>
      <button aria-label="Previous page" disabled={page === 0} onClick={() => setPage(page - 1)}>
        ‹
      </button>
      <button
        aria-label="Next page"
        disabled={(page + 1) * PAGE_ROWS >= count}
        onClick={() => setPage(page + 1)}
      >
        ›
      </button>
    </>
  );
}

function contentOf({ key, cellOf }: Column, trial: TrialRow) {
  if (key === 'id') return <button>{trial.id}</button>;
  if (key === 'status') return <Status word={STATUS_WORDS[trial.status]} />;
  return key === 'time' ? formatDuration(trial.timeMs) : show(cellOf(trial) ?? '', 40);
}

export function Trials(props: Props) {
  const { columns, rows, order, sortBy, markedId, onMark } = props;
  const styleOf = ({ key }: Column) => (key === 'id' || key === 'status' ? undefined : 'number');
  const hasErrors = rows.some(({ error }) => error);
  return (
    <Card title="Trials" controls={<Controls {...props} />}>
      <div class="scroll trials">
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <th
                  class={styleOf(column)}
                  aria-sort={
                    column.key !== order?.key ? undefined : order.isDescending ? 'descending' : 'ascending'
                  }
                >
                  <button onClick={() => sortBy(column.key)}>{show(column.title, 40)}</button>
                </th>
              ))}
              {hasErrors && <th>error</th>}
            </tr>
          </thead>
          <tbody>
            {rows.map((trial) => (
              <tr
                key={trial.id}
                class={trial.id === markedId ? 'marked' : undefined}
                onClick={() => onMark(trial.id)}
              >
                {columns.map((column) => (
                  <td class={styleOf(column)}>{contentOf(column, trial)}</td>
                ))}
                {hasErrors && <td title={trial.error}>{show(trial.error, 60)}</td>}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Card>
  );
}
