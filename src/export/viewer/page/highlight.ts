import Prism, { type Tokens } from "prismjs/components/prism-core.js";
import "prismjs/components/prism-clike.js";
import "prismjs/components/prism-javascript.js";
import "prismjs/components/prism-typescript.js";
import "prismjs/components/prism-python.js";
import type { Grammar } from "../page-data.js";
import { h } from "./dom.js";

Prism.manual = true;

const MAX_CHARS = 10_000;
const UP_TO_600_QUOTES = /^[^"'`]*(?:["'`][^"'`]*){0,600}/;
const LONG_WORD = /[\w$\xa0-\uffff]{300}/;

/** The prefix that is quick to highlight. Prism's time is quadratic in a word's length and in the number of quotes. */
function highlightablePrefix(text: string): string {
  const [start = ""] = text.slice(0, MAX_CHARS).split(LONG_WORD, 1);
  return UP_TO_600_QUOTES.exec(start)?.[0] ?? "";
}

interface TokenRun {
  text: string;
  token?: string;
}

/** Splits text into runs of one colour each. Prism only finds the tokens: it never writes to the page. */
export function runsOf(text: string, grammar: Grammar | undefined): TokenRun[] {
  if (!grammar) return [{ text }];
  const runs: TokenRun[] = [];
  const add = (tokens: Tokens, token?: string) => {
    if (typeof tokens === "string") runs.push({ text: tokens, token });
    else if (Array.isArray(tokens)) for (const each of tokens) add(each, token);
    else add(tokens.content, tokens.type);
  };
  const head = highlightablePrefix(text);
  add(Prism.tokenize(head, Prism.languages[grammar]));
  return [...runs, { text: text.slice(head.length) }];
}

const MAX_MARKS = 500;

interface Marking {
  pattern: RegExp | undefined;
  /** The offset of the match that the reader is at. */
  activeAt?: number;
}

function matchesIn(text: string, { pattern, activeAt = -1 }: Marking) {
  const spans: [start: number, end: number][] = [];
  for (const { index, 0: match } of pattern ? text.matchAll(pattern) : []) {
    if (spans.length < MAX_MARKS || index === activeAt) spans.push([index, index + match.length]);
    else if (index > activeAt) break;
  }
  return spans;
}

/** The runs as lines of nodes, with the pattern's matches marked even where they cross from one run to the next. */
export function paintLines(runs: TokenRun[], marking: Marking, split = true): (Node | string)[][] {
  const marks = matchesIn(runs.map(({ text }) => text).join(""), marking);
  const lines: (Node | string)[][] = [[]];
  let [at, next] = [0, 0];
  for (const { text, token } of runs) {
    for (let from = 0; from < text.length; ) {
      const [start, end] = marks[next] ?? [Infinity, Infinity];
      const inside = at >= start;
      const piece = text.slice(from, from + (inside ? end : start) - at);
      const classes = [token && `t-${token}`, inside && start === marking.activeAt && "active"]
        .filter(Boolean)
        .join(" ");
      for (const [index, part] of (split ? piece.split("\n") : [piece]).entries()) {
        if (index > 0) lines.push([]);
        if (part !== "") lines.at(-1)?.push(inside || token ? h(inside ? "mark" : "span", classes, part) : part);
      }
      from += piece.length;
      at += piece.length;
      if (at === end) next++;
    }
  }
  return lines;
}

export const marked = (text: string, pattern: RegExp | undefined) => paintLines([{ text }], { pattern }, false).flat();
