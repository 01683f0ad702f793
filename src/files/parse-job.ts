// The messages between `parseInThread` and its worker.
import type { MessagePort } from "node:worker_threads";
import type { SizeBudget } from "./limits.js";

export type TableSource =
  | { readonly format: "delimited"; readonly text: string; readonly delimiter: string }
  | { readonly format: "workbook"; readonly bytes: Uint8Array }
  | { readonly format: "parquet"; readonly file: ArrayBuffer; readonly bytes: number; readonly values: number };

export interface ParseJob {
  readonly source: TableSource;
  readonly budget: Pick<SizeBudget, "isShared" | "left">;
  readonly rules: number;
  /** Takes the rows of each table in turn, as `RowBatch` messages. */
  readonly port: MessagePort;
}

/** Sent once all the rows are in the port. `problem` is the message of an `InputFileError`. */
export type ParseOutcome =
  | { readonly problem: string }
  | { readonly tables: { name: string; rows: number; notes: string[] }[]; readonly left: SizeBudget["left"] };
