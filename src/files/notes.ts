import { setRuntimeNote } from "../values/describe.js";
import { isObject } from "../values/kinds.js";
import { cached } from "../values/once.js";
import { plural, printable, quoted } from "./format.js";
import type { ParsedInput } from "./parsed-input.js";

const MAX_NOTES = 20;
const MAX_CONTENTS_CHARS = 6_000;

export function firstNotes(notes: readonly string[]): string[] {
  const more = notes.length - MAX_NOTES;
  return more > 1 ? [...notes.slice(0, MAX_NOTES), `${more} more notes are left out`] : [...notes];
}

/** Has the notes follow the value's preview in every prompt. A string or a number cannot carry them. */
export function attachNotes({ value, notes, contents }: ParsedInput): void {
  const lines = contents ? [`It has ${contents}.`] : [];
  if (notes.length > 0) lines.push("Notes from reading it:", ...firstNotes(notes).map((note) => `- ${note}.`));
  if (isObject(value) && lines.length > 0) setRuntimeNote(value, lines.join("\n"));
}

function listContents(noun: string, parts: readonly [string, ParsedInput][]): string {
  const entries: string[] = [];
  let room = MAX_CONTENTS_CHARS;
  for (const [name, { value, contents }] of parts) {
    const size = Array.isArray(value) ? plural(value.length, "row") : contents;
    // The name is a key, so it is not clipped.
    const key = printable(JSON.stringify(name));
    const entry = size && key.length + size.length < room ? `${key} (${size})` : key;
    room -= entry.length + 2;
    if (room < 0) break;
    entries.push(entry);
  }
  if (entries.length < parts.length) entries.push(`and ${parts.length - entries.length} more`);
  return `${plural(parts.length, noun)}: ${entries.join(", ")}`;
}

/**
 * Makes one record of the sheets of a workbook or the files of a folder. A note that several have is given once. Each
 * part keeps its own notes too, for a program that passes only that part.
 */
export function combine(noun: "sheet" | "file", parts: readonly [string, ParsedInput][]): ParsedInput {
  const namesByNote = new Map<string, string[]>();
  for (const [name, part] of parts) {
    attachNotes(part);
    for (const note of part.notes) cached(namesByNote, note, () => []).push(name);
  }
  const notes = [...namesByNote].map(([note, [first = "", ...others]]) => {
    const rest = others.length === 1 ? quoted(others[0] as string) : plural(others.length, `more ${noun}`);
    return `${noun} ${quoted(first)}${others.length > 0 ? ` and ${rest}` : ""}: ${note}`;
  });
  const value = Object.fromEntries(parts.map(([name, part]) => [name, part.value]));
  return { value, notes, contents: listContents(noun, parts) };
}
