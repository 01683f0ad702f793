// biome-ignore-all lint/suspicious/noArrayIndexKey: an answer never changes, and its rows and labels need not be unique
import type { z } from "zod";
import type { Answer } from "../api.js";

type AnswerData = z.infer<typeof Answer>;

const shown = (value: string | number | null) =>
  typeof value === "number"
    ? value.toLocaleString("en", { maximumFractionDigits: 2, useGrouping: Math.abs(value) >= 10_000 })
    : value;

function Table({ columns, rows }: NonNullable<AnswerData["table"]>) {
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
                  {shown(cell)}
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
  const largest = Math.max(...bars.map(({ value }) => value)) || 1;
  return (
    <figure className="chart">
      <figcaption>{title}</figcaption>
      {bars.map(({ label, value }, at) => (
        <div key={at}>
          <span>{label}</span>
          <span className="bar" style={{ width: `${(100 * value) / largest}%` }} />
          <span className="number">{shown(value)}</span>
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
      {chart && <Chart {...chart} />}
      {table && <Table {...table} />}
    </div>
  );
}
