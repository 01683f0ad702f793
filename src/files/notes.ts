import { setRuntimeNote } from "../values/describe.js";
import { isObject } from "../values/kinds.js";
import { cached } from "../values/once.js";
import { type ParsedInput, plural, quoted } from "./parsed-input.js";

const MAX_NOTES = 20;

export function firstNotes(notes: readonly string[]): string[] {
  const more = notes.length - MAX_NOTES;
  return more > 1 ? [...notes.slice(0, MAX_NOTES), `${more} more notes are left out`] : [...notes];
}

/** Has the notes follow the value's preview in every prompt. A string or a number cannot carry them. */
export function attachNotes({ value, notes }: ParsedInput): void {
  if (!isObject(value) || notes.length === 0) return;
  setRuntimeNote(value, ["Notes from reading it:", ...firstNotes(notes).map((note) => `- ${note}.`)].join("\n"));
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
  return { value: Object.fromEntries(parts.map(([name, { value }]) => [name, value])), notes };
}
