import type { TraceInvoke } from "../../journal/trace.js";
import { terminalLine } from "../../values/terminal-text.js";
import { programOfTurn } from "../saved-programs.js";

const MAX_CHARS = 200;

/** The text in a string's preview, whether JavaScript or Python quoted it. */
function unquoted(preview = ""): string {
  const text = /^(["'])(.*?)\1?$/s.exec(preview)?.[2];
  return text?.replace(/\\(["'\\nt])/g, (_, escaped: string) => (/[nt]/.test(escaped) ? " " : escaped)) ?? preview;
}

/** What an invoke is about: its task, or else its key, its first text input or its opening request. */
function titleOf({ key, inputs, opening }: TraceInvoke): string {
  const own = inputs.filter(({ scope }) => !scope);
  const candidates = [
    unquoted(own.find(({ name }) => name === "task")?.preview),
    key,
    unquoted(own.find(({ preview }) => /^["']/.test(preview))?.preview),
    own.map(({ name }) => name).join(", "),
    opening.findLast(({ role }) => role === "user")?.content,
  ];
  return candidates.map((text) => terminalLine(text ?? "", MAX_CHARS)).find(Boolean) ?? "Untitled invoke";
}

/** A fan-out gives every child the same task, so each also gets its key, or the first input in which they differ. */
export function titlesOf(siblings: readonly TraceInvoke[]): { title: string; detail?: string }[] {
  const titled = siblings.map((invoke) => ({ invoke, title: titleOf(invoke) }));
  const firstPreviews = new Map<string, string>();
  const varying = new Set<string>();
  for (const { invoke, title } of titled) {
    for (const { name, preview } of invoke.inputs) {
      const slot = `${name} ${title}`;
      if (!firstPreviews.has(slot)) firstPreviews.set(slot, preview);
      else if (firstPreviews.get(slot) !== preview) varying.add(slot);
    }
  }
  return titled.map(({ invoke: { key, inputs, turns }, title }) => {
    const input = inputs.find(({ name }) => varying.has(`${name} ${title}`));
    // A trial's key is made up, whereas its input says which call it repeats.
    const telling = programOfTurn(turns[0])?.isTrial ? undefined : key;
    const detail = terminalLine(telling ?? unquoted(input?.preview), MAX_CHARS);
    return detail === "" || detail === title ? { title } : { title, detail };
  });
}
