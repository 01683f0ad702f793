import type { TraceError } from "../../journal/trace.js";
import { terminalLine, terminalText } from "../../values/terminal-text.js";

/** Replaces line breaks inside literals while code is indented. No well-formed text holds this lone surrogate. */
export const LITERAL_NEWLINE = "\ud800";
const WIDTH = 116;

export const escapeUnsafe = (text: string): string =>
  terminalText(text).replace(/\p{Cs}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`);

/** Text from a trace, on one line that can neither end a `//` comment nor drive a terminal. */
export const oneLine = (text: string, limit = 100): string => escapeUnsafe(terminalLine(text, limit));

export const errorLine = ({ name, message }: TraceError): string => oneLine(`${name}: ${message}`, 160);

/** A string literal. */
export const quoted = (text: string): string =>
  JSON.stringify(text).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (mark) => {
    return `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });

/** Wraps a paragraph into `//` lines. A `- ` list item gets a hanging indent. */
export function comment(text: string): string {
  const lines = ["//"];
  for (const word of escapeUnsafe(text).split(/\s+/).filter(Boolean)) {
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

export function proseList(items: readonly string[], max = 8): string {
  const some = items.length > max ? [...items.slice(0, max), `${items.length - max} more`] : items;
  return some.length > 1 ? `${some.slice(0, -1).join(", ")} and ${some.at(-1)}` : some.join("");
}

export const backticked = (names: Iterable<string>): string =>
  proseList([...names].map((name) => `\`${oneLine(name)}\``));

/** Allocates identifiers that do not collide with any name in `taken`. */
export class NameAllocator {
  readonly #counts = new Map<string, number>();
  readonly #assigned = new Map<string, string>();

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

  /** The base names that have been passed to `of`. */
  get requested(): string[] {
    return [...this.#assigned.keys()];
  }

  /** The identifier for a runtime helper, allocated on first use. Asking for one gets the helper emitted. */
  of(base: string): string {
    if (!this.#assigned.has(base)) this.#assigned.set(base, this.fresh(base));
    return this.#assigned.get(base) as string;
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
