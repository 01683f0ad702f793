import type { Span } from "../page-data.js";
import { h } from "./dom.js";
import type { Run } from "./highlight.js";

const MAX_MARKS = 500;

function matchesIn(text: string, pattern: RegExp | undefined): Span[] {
  const spans: Span[] = [];
  for (const match of pattern ? text.matchAll(pattern) : []) {
    if (spans.push([match.index, match.index + match[0].length]) === MAX_MARKS) break;
  }
  return spans;
}

/** The runs as lines of nodes, with the pattern's matches marked even where they cross from one run to the next. */
export function paintLines(runs: Run[], pattern: RegExp | undefined, split = true): (Node | string)[][] {
  const marks = matchesIn(runs.map(({ text }) => text).join(""), pattern);
  const lines: (Node | string)[][] = [[]];
  let [at, next] = [0, 0];
  for (const { text, token } of runs) {
    for (let from = 0; from < text.length; ) {
      const [start, end] = marks[next] ?? [Infinity, Infinity];
      const inside = at >= start;
      const piece = text.slice(from, from + (inside ? end : start) - at);
      for (const [index, part] of (split ? piece.split("\n") : [piece]).entries()) {
        if (index > 0) lines.push([]);
        if (part !== "")
          lines.at(-1)?.push(inside || token ? h(inside ? "mark" : "span", token ? `t-${token}` : "", part) : part);
      }
      from += piece.length;
      at += piece.length;
      if (at === end) next++;
    }
  }
  return lines;
}

export const marked = (text: string, pattern: RegExp | undefined) => paintLines([{ text }], pattern, false).flat();
