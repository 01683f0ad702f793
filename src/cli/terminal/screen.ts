import { showLive } from "../../hooks/observers/live-area.js";

let rows: (() => readonly string[]) | undefined;
let hide: (() => void) | undefined;
/** The lines that wait for an open question. */
let postponed: string[] | undefined;

function redraw(): void {
  hide?.();
  hide = rows && !postponed ? showLive(process.stderr, rows, "") : undefined;
}

/** Keeps redrawing these rows below all other output, or with none stops. */
export function showRows(next: typeof rows): void {
  rows = next;
  redraw();
}

/** Writes a line that stays. While a question is open it waits, so that it cannot push the question away. */
export function printLine(line: string): void {
  if (postponed) postponed.push(line);
  else process.stderr.write(`${line}\n`);
}

/** Clears the rows and keeps the screen still while `ask` runs. */
export async function holdScreen<T>(ask: () => Promise<T>): Promise<T> {
  const lines: string[] = [];
  postponed = lines;
  redraw();
  try {
    return await ask();
  } finally {
    postponed = undefined;
    for (const line of lines) printLine(line);
    redraw();
  }
}
