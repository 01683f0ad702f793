import type { TraceError } from "../../journal/trace.js";
import { terminalLine, terminalText } from "../../values/terminal-text.js";

/** Stands for a line break inside a literal while code is indented. No well-formed text holds it. */
export const KEPT_BREAK = "\ud800";
const WIDTH = 116;

export const escaped = (text: string): string =>
  terminalText(text).replace(/\p{Cs}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`);

/** Text from a trace, on one line that can neither end a `//` comment nor drive a terminal. */
export const shown = (text: string, limit = 100): string => escaped(terminalLine(text, limit));

export const shownError = ({ name, message }: TraceError): string => shown(`${name}: ${message}`, 160);

/** A string literal. */
export const quoted = (text: string): string =>
  JSON.stringify(text).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (mark) => {
    return `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });

/** A paragraph as `//` lines. Lines after the first of a `- ` item hang. */
export function comment(text: string): string {
  const lines = ["//"];
  for (const word of escaped(text).split(/\s+/).filter(Boolean)) {
    const last = lines.length - 1;
    const full = `${lines[last]} ${word}`.length > WIDTH && lines[last] !== "//";
    if (full) lines.push(`//${text.startsWith("- ") ? "  " : ""} ${word}`);
    else lines[last] += ` ${word}`;
  }
  return lines.join("\n");
}

export function indent(code: string): string {
  const lines = code.split("\n").map((line) => line.trimEnd());
  return lines
    .filter((line, at) => line !== "" || (at > 0 && lines[at - 1] !== ""))
    .map((line) => line && `  ${line}`)
    .join("\n")
    .trimEnd();
}

export const block = (head: string, parts: readonly string[]): string =>
  `${head} {\n${indent(parts.filter(Boolean).join("\n"))}\n}`;

export function inWords(items: readonly string[], most = 8): string {
  const some = items.length > most ? [...items.slice(0, most), `${items.length - most} more`] : items;
  return some.length > 1 ? `${some.slice(0, -1).join(", ")} and ${some.at(-1)}` : some.join("");
}

export const ticked = (names: Iterable<string>): string => inWords([...names].map((name) => `\`${shown(name)}\``));

/** Hands out names that hide, and are hidden by, none of those taken. */
export class Namer {
  readonly #counts = new Map<string, number>();
  readonly #given = new Map<string, string>();

  constructor(private readonly taken: Set<string>) {}

  fresh(base: string): string {
    for (let count = this.#counts.get(base) ?? 1; ; count++) {
      const name = count === 1 ? base : `${base}${count}`;
      if (this.taken.has(name)) continue;
      this.taken.add(name);
      this.#counts.set(base, count);
      return name;
    }
  }

  /** The names that `of` was asked for. */
  get asked(): string[] {
    return [...this.#given.keys()];
  }

  /** The same name each time. */
  of(base: string): string {
    if (!this.#given.has(base)) this.#given.set(base, this.fresh(base));
    return this.#given.get(base) as string;
  }
}

export const namesOf = (items: readonly { name: string }[]): string[] => items.map(({ name }) => name);

export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
