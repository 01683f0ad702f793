import { type Caller, usesLanguageV1 } from "../core/repl.js";
import { inspectShort } from "../values/inspect-short.js";
import { clip } from "../values/text.js";
import { errorFromThrown } from "../values/thrown.js";
import { hiddenBy } from "./policy/hidden.js";
import type { ReplSettings } from "./settings.js";

/** Agent code may throw anything, and hooks and callers are promised an `Error`. */
export function asError(thrown: unknown, { properties }: ReplSettings, caller?: Caller): Error {
  const hides = hiddenBy(properties);
  if (thrown instanceof Error || !usesLanguageV1(caller?.chance)) return errorFromThrown(thrown, hides);
  // A turn that was recorded under version 1 of the language is replayed with the message that it had.
  const shown = () => inspectShort(thrown, 1000, hides);
  return new Error(typeof thrown === "string" ? thrown : `${shown()} was thrown`, { cause: thrown });
}

/** Adds words of the runtime's own to a turn's output. */
export function printNote(caller: Caller, note: string): void {
  caller.markWording?.(note);
  caller.print(note);
}

/** What the model is told of a rejection that nothing handled. Work that was merely cancelled gets no note. */
export function unhandledNote({ name, message }: Error, trace: string | undefined): string {
  return name === "CancelledError" ? "" : `Uncaught ${name}: ${clip(message, 1000)}\n${trace ? `${trace}\n` : ""}`;
}
