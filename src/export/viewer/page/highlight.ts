import Prism, { type Tokens } from "prismjs/components/prism-core.js";
import "prismjs/components/prism-clike.js";
import "prismjs/components/prism-javascript.js";
import "prismjs/components/prism-typescript.js";
import "prismjs/components/prism-python.js";
import type { Grammar } from "../page-data.js";

Prism.manual = true;

const MAX_CHARS = 10_000;
const UP_TO_600_QUOTES = /^[^"'`]*(?:["'`][^"'`]*){0,600}/;
const LONG_WORD = /[\w$\xa0-\uffff]{300}/;

/** As much as is quick to highlight. A grammar's time grows with the square of a word's length, or of the quotes. */
function quickStart(text: string): string {
  const [start = ""] = text.slice(0, MAX_CHARS).split(LONG_WORD, 1);
  return UP_TO_600_QUOTES.exec(start)?.[0] ?? "";
}

export interface Run {
  text: string;
  token?: string;
}

/** The text as runs of one colour each. Prism only finds the tokens: it never writes to the page. */
export function runsOf(text: string, grammar: Grammar | undefined): Run[] {
  if (!grammar) return [{ text }];
  const runs: Run[] = [];
  const add = (tokens: Tokens, token?: string) => {
    if (typeof tokens === "string") runs.push({ text: tokens, token });
    else if (Array.isArray(tokens)) for (const each of tokens) add(each, token);
    else add(tokens.content, tokens.type);
  };
  const head = quickStart(text);
  add(Prism.tokenize(head, Prism.languages[grammar]));
  return [...runs, { text: text.slice(head.length) }];
}
