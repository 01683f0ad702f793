import { painter, type TextStream } from "../../values/terminal-text.js";
import { clip } from "../../values/text.js";
import { plural, seconds } from "../format.js";
import { SPINNER, showLive } from "./live-area.js";

/** A running invoke. `title` and `status` are already safe to print on a terminal. */
export interface ProgressNode {
  readonly number: number;
  readonly title: string;
  readonly started: number;
  readonly parent: ProgressNode | undefined;
  readonly children: Set<ProgressNode>;
  status: string;
  /** Counts of the children that have ended. */
  done: number;
  failed: number;
}

interface ProgressRow {
  readonly level: number;
  /** An invoke, or a note in place of those that are left out. */
  readonly item: ProgressNode | string;
}

const MAX_SIBLINGS = 6;
const MAX_INDENT = 8;
const MAX_ROWS = 20;

/** Runs on the same terminal share one live area, even if each has its own hook. */
const screens = new WeakMap<TextStream, { readonly roots: Set<ProgressNode>; readonly close: () => void }>();

export function showTree(stream: TextStream, root: ProgressNode): void {
  if (screens.get(stream)?.roots.add(root)) return;
  const roots = new Set([root]);
  screens.set(stream, { roots, close: showLive(stream, () => drawTree(roots, stream)) });
}

export function hideTree(stream: TextStream, root: ProgressNode): void {
  const screen = screens.get(stream);
  if (!screen?.roots.delete(root) || screen.roots.size > 0) return;
  screens.delete(stream);
  screen.close();
}

/** The running invokes as lines that fit the screen, however wide or deep the tree is. */
function drawTree(roots: ReadonlySet<ProgressNode>, stream: TextStream): string[] {
  const columns = stream.columns || 80;
  const height = Math.max(1, Math.min(MAX_ROWS, (stream.rows || 24) - 2));
  const paint = painter(stream);
  const now = Date.now();
  const spinner = paint("cyan", SPINNER.charAt(Math.floor(now / 100) % SPINNER.length));
  return fitToHeight(rowsOf(roots), height).map(({ level, item }) => {
    const indent = "  ".repeat(Math.min(level, MAX_INDENT));
    const room = Math.max(10, columns - indent.length - 4);
    if (typeof item === "string") return indent + paint("dim", clip(item, room));
    const title = clip(`#${item.number} ${item.title}`, Math.floor(room * 0.4));
    const details = [seconds(now - item.started), childCounts(item), item.status].filter(Boolean).join(" · ");
    return `${indent}${spinner} ${title} ${paint("dim", clip(details, room - title.length - 1))}`;
  });
}

function childCounts({ children, done, failed }: ProgressNode): string {
  const all = children.size + done + failed;
  return all < 2 ? "" : `${done}/${all} done${failed > 0 ? `, ${failed} failed` : ""}`;
}

function rowsOf(roots: ReadonlySet<ProgressNode>): ProgressRow[] {
  const rows: ProgressRow[] = [];
  const stack = siblingRows(roots, 0);
  for (let row = stack.pop(); row; row = stack.pop()) {
    rows.push(row);
    if (typeof row.item !== "string") stack.push(...siblingRows(row.item.children, row.level + 1));
  }
  return rows;
}

/** Returns the rows in reverse order, ready to push on a stack. */
function siblingRows(siblings: ReadonlySet<ProgressNode>, level: number): ProgressRow[] {
  const rows: ProgressRow[] = [];
  for (const item of siblings) {
    if (rows.length === MAX_SIBLINGS) {
      rows.push({ level, item: `… and ${siblings.size - MAX_SIBLINGS} more running` });
      break;
    }
    rows.push({ level, item });
  }
  return rows.reverse();
}

/** Keeps the root and the last rows, because in a chain of sub-invokes the deepest one is doing the work. */
function fitToHeight(rows: ProgressRow[], height: number): ProgressRow[] {
  if (rows.length <= height) return rows;
  const tail = rows.slice(rows.length - Math.max(0, height - 2));
  const note = { level: 1, item: `… ${plural(rows.length - tail.length - 1, "row")} left out` };
  return [...rows.slice(0, 1), note, ...tail].slice(0, height);
}
