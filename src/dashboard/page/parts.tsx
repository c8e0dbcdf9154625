// The small parts that the page is made of.
import type { ComponentChildren } from 'preact';
import { formatCount } from '../../inspect/words.js';

const MAX_ROWS = 100;

export function Card(props: { title: string; controls?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h3>{props.title}</h3>
        {props.controls}
      </header>
      {props.children}
    </section>
  );
}

export function Figure({ label, value, note }: { label: string; value: string; note: string }) {
  return (
    <div class="figure">
      <dt>{label}</dt>
      <dd>
        <strong>{value}</strong> <span title={note}>{note}</span>
      </dd>
    </div>
  );
}

export const Status = ({ word }: { word: string }) => <span class={`status ${word}`}>{word}</span>;

export function Choice(props: {
  label: string;
  options: string[];
  chosen: string;
  onChoose(at: number): void;
}) {
  return (
    <select aria-label={props.label} onChange={(event) => props.onChoose(event.currentTarget.selectedIndex)}>
      {props.options.map((option) => (
        <option selected={option === props.chosen}>{option}</option>
      ))}
    </select>
  );
}

export function Switch({
  label,
  isOn,
  onSwitch,
}: {
  label: string;
  isOn: boolean;
  onSwitch(isOn: boolean): void;
}) {
  return (
    <label>
      <input type="checkbox" checked={isOn} onChange={() => onSwitch(!isOn)} /> {label}
    </label>
  );
}

type Column<Row> = [title: string, cell: (row: Row) => ComponentChildren, style?: 'number' | 'prose'];

export function Table<Row>({ rows, columns, empty }: { rows: Row[]; columns: Column<Row>[]; empty: string }) {
  if (rows.length === 0) return <p class="empty">{empty}</p>;
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {columns.map(([title, , style]) => (
              <th class={style}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, MAX_ROWS).map((row) => (
            <tr>
              {columns.map(([, cell, style]) => (
                <td class={style}>{cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > MAX_ROWS && <p class="empty">and {formatCount(rows.length - MAX_ROWS)} more</p>}
    </div>
  );
}
