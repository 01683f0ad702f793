// biome-ignore-all lint/suspicious/noArrayIndexKey: an answer never changes, and its rows and labels need not be unique
import type { z } from "zod";
import type { Answer } from "../api.js";

type AnswerData = z.infer<typeof Answer>;

type Cell = string | number | null;

/** A column with cents gets two decimals throughout. Whole numbers may be ids or years, and no digit is dropped. */
function formatFor(column: readonly (Cell | undefined)[]): (cell: Cell) => Cell {
  const numbers = column.filter((cell) => typeof cell === "number");
  const isMoney =
    !numbers.every(Number.isInteger) &&
    numbers.every((n) => Math.abs(n - Number(n.toFixed(2))) < 1e-9 * Math.abs(n) || n === 0);
  return (cell) =>
    isMoney && typeof cell === "number" ? cell.toLocaleString("en", { minimumFractionDigits: 2 }) : cell;
}

function Table({ columns, rows }: NonNullable<AnswerData["table"]>) {
  const formats = columns.map((_, at) => formatFor(rows.map((row) => row[at])));
  const alignment = (at: number) => (rows.some((row) => typeof row[at] === "number") ? "number" : undefined);
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {columns.map((column, at) => (
              <th key={at} className={alignment(at)}>
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={at}>
              {row.map((cell, at) => (
                <td key={at} className={alignment(at)}>
                  {formats[at]?.(cell) ?? cell}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Chart({ title, bars }: NonNullable<AnswerData["chart"]>) {
  const format = formatFor(bars.map(({ value }) => value));
  const largest = Math.max(...bars.map(({ value }) => value)) || 1;
  return (
    <figure className="chart">
      <figcaption>{title}</figcaption>
      {bars.map(({ label, value }, at) => (
        <div key={at}>
          <span>{label}</span>
          <span className="bar" style={{ width: `${(100 * value) / largest}%` }} />
          <span className="number">{format(value)}</span>
        </div>
      ))}
    </figure>
  );
}

/** The server has checked the answer against the same schema. */
export function Result({ data }: { data: unknown }) {
  const { text, table, chart } = data as AnswerData;
  return (
    <div className="result">
      <p>{text}</p>
      {!!chart?.bars.length && <Chart {...chart} />}
      {!!table?.rows.length && <Table {...table} />}
    </div>
  );
}
