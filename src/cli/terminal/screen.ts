import { showLive } from "../../hooks/observers/live-area.js";

let rows: (() => readonly string[]) | undefined;
let hide: (() => void) | undefined;
/** Output that is held back while a question is open. Undefined if no question is open. */
let heldLines: string[] | undefined;

function redraw(): void {
  hide?.();
  hide = rows && !heldLines ? showLive(process.stderr, rows, "") : undefined;
}

/** Keeps redrawing the rows that `next` returns below all other output. `undefined` removes them. */
export function showRows(next: typeof rows): void {
  rows = next;
  redraw();
}

/** Prints a permanent line. It is held back while a question is open, so that the question cannot scroll away. */
export function printLine(line: string): void {
  if (heldLines) heldLines.push(line);
  else process.stderr.write(`${line}\n`);
}

/** Hides the live rows and holds back `printLine` while `ask` runs. */
export async function holdScreen<T>(ask: () => Promise<T>): Promise<T> {
  const lines: string[] = [];
  heldLines = lines;
  redraw();
  try {
    return await ask();
  } finally {
    heldLines = undefined;
    for (const line of lines) printLine(line);
    redraw();
  }
}
