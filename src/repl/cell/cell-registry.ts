import type { CellSource } from "../../values/agent-code.js";
import { clip } from "../../values/text.js";

const MAX_FRAMES = 5;

/** The turn of the cell that holds the functions which were restored from a save. */
export const RESTORED_TURN = -1;

/** The cells of one REPL, keyed by the file name that appears in their stack frames. */
export class CellRegistry {
  readonly #cells = new Map<string, { source: CellSource; turn: number }>();

  add(source: CellSource, turn: number, unique = false): string {
    const file = unique ? `turn-${turn}-${source.id}` : `turn-${turn}`;
    this.#cells.set(file, { source, turn });
    return file;
  }

  has(source: CellSource): boolean {
    return [...this.#cells.values()].some((cell) => cell.source === source);
  }

  /** Formats the agent's frames of a stack trace, innermost first, leaving out the host's. */
  trace(stack: unknown, currentTurn: number): string | undefined {
    const frames = new Set<string>();
    for (const [, file, line] of String(stack).matchAll(/^\s+at [^\n]{0,200}?\b(turn-[\d-]+):(\d+)/gm)) {
      const cell = this.#cells.get(file as string);
      const text = cell?.source.text.split("\n")[Number(line) - 1];
      if (!cell || text === undefined) continue;
      const turn =
        cell.turn === currentTurn ? "" : cell.turn === RESTORED_TURN ? " of earlier code" : ` of turn ${cell.turn}`;
      if (frames.add(`  at line ${line}${turn}: ${clip(text.trim(), 160)}`).size === MAX_FRAMES) break;
    }
    return [...frames].join("\n") || undefined;
  }
}
