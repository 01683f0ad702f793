import { painter, type TextStream } from "../../values/terminal-text.js";
import { clip } from "../../values/text.js";
import { plural, seconds } from "../format.js";
import { showLive } from "./live-area.js";

/** A running invoke. Its texts are already safe for a terminal. */
export interface Branch {
  readonly number: number;
  readonly title: string;
  readonly started: number;
  readonly parent: Branch | undefined;
  readonly children: Set<Branch>;
  status: string;
  /** Counts of the children that have ended. */
  done: number;
  failed: number;
}

interface Row {
  readonly level: number;
  /** A branch, or a note in place of those that are left out. */
  readonly item: Branch | string;
}

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const SIBLINGS_SHOWN = 6;
const DEEPEST_INDENT = 8;
const MAX_ROWS = 20;

/** Runs that share a terminal share one drawing, even if each has a hook of its own. */
const screens = new WeakMap<TextStream, { readonly roots: Set<Branch>; readonly close: () => void }>();

export function showTree(stream: TextStream, root: Branch): void {
  if (screens.get(stream)?.roots.add(root)) return;
  const roots = new Set([root]);
  screens.set(stream, { roots, close: showLive(stream, () => drawTree(roots, stream)) });
}

export function hideTree(stream: TextStream, root: Branch): void {
  const screen = screens.get(stream);
  if (!screen?.roots.delete(root) || screen.roots.size > 0) return;
  screens.delete(stream);
  screen.close();
}

/** The running invokes as lines that fit the screen, however wide or deep the tree is. */
function drawTree(roots: ReadonlySet<Branch>, stream: TextStream): string[] {
  const columns = stream.columns || 80;
  const height = Math.max(1, Math.min(MAX_ROWS, (stream.rows || 24) - 2));
  const paint = painter(stream);
  const now = Date.now();
  const spinner = paint("cyan", SPINNER.charAt(Math.floor(now / 100) % SPINNER.length));
  return shorten(rowsOf(roots), height).map(({ level, item }) => {
    const indent = "  ".repeat(Math.min(level, DEEPEST_INDENT));
    const room = Math.max(10, columns - indent.length - 4);
    if (typeof item === "string") return indent + paint("dim", clip(item, room));
    const title = clip(`#${item.number} ${item.title}`, Math.floor(room * 0.4));
    const facts = [seconds(now - item.started), tally(item), item.status].filter(Boolean).join(" · ");
    return `${indent}${spinner} ${title} ${paint("dim", clip(facts, room - title.length - 1))}`;
  });
}

function tally({ children, done, failed }: Branch): string {
  const all = children.size + done + failed;
  return all < 2 ? "" : `${done}/${all} done${failed > 0 ? `, ${failed} failed` : ""}`;
}

function rowsOf(roots: ReadonlySet<Branch>): Row[] {
  const rows: Row[] = [];
  const stack = siblingRows(roots, 0);
  for (let row = stack.pop(); row; row = stack.pop()) {
    rows.push(row);
    if (typeof row.item !== "string") stack.push(...siblingRows(row.item.children, row.level + 1));
  }
  return rows;
}

/** Last first, for a stack. */
function siblingRows(siblings: ReadonlySet<Branch>, level: number): Row[] {
  const rows: Row[] = [];
  for (const item of siblings) {
    if (rows.length === SIBLINGS_SHOWN) {
      rows.push({ level, item: `… and ${siblings.size - SIBLINGS_SHOWN} more running` });
      break;
    }
    rows.push({ level, item });
  }
  return rows.reverse();
}

/** Keeps the root and the last rows, because in a chain of delegates the work is at the far end. */
function shorten(rows: Row[], height: number): Row[] {
  if (rows.length <= height) return rows;
  const tail = rows.slice(rows.length - Math.max(0, height - 2));
  const note = { level: 1, item: `… ${plural(rows.length - tail.length - 1, "row")} left out` };
  return [...rows.slice(0, 1), note, ...tail].slice(0, height);
}
