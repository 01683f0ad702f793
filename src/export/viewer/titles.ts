import type { TraceInvoke } from "../../journal/trace.js";
import { cached } from "../../values/once.js";
import { terminalLine } from "../../values/terminal-text.js";
import { sliceText } from "../../values/text.js";
import { programOfTurn } from "../saved-programs.js";

const MAX_CHARS = 200;
/** A narrow row shows little more than this, so names that agree for longer look the same. */
const MAX_SHARED_CHARS = 16;
/** How much of the shared part stays before the first difference, so that it can be understood. */
const CONTEXT_CHARS = 6;

interface RowName {
  title: string;
  detail?: string;
}

/** The text in a string's preview, whether JavaScript or Python quoted it. */
function unquoted(preview = ""): string {
  const text = /^(["'])(.*?)\1?$/s.exec(preview)?.[2];
  return text?.replace(/\\(["'\\nt])/g, (_, escaped: string) => (/[nt]/.test(escaped) ? " " : escaped)) ?? preview;
}

const requestOf = ({ opening }: TraceInvoke) => opening.findLast(({ role }) => role === "user")?.content ?? "";

/** What an invoke is about: its message or task, or else its key, its first text input or its opening request. */
function titleOf(invoke: TraceInvoke): string {
  const { conversation, key, inputs } = invoke;
  const own = inputs.filter(({ scope }) => !scope);
  const candidates = [
    conversation?.text,
    unquoted(own.find(({ name }) => name === "task")?.preview),
    key,
    unquoted(own.find(({ preview }) => /^["']/.test(preview))?.preview),
    own.map(({ name }) => name).join(", "),
    requestOf(invoke),
  ];
  return candidates.map((text) => terminalLine(text ?? "", MAX_CHARS)).find(Boolean) ?? "Untitled invoke";
}

/** A fan-out gives every child the same task, so each also gets its key, or the first input in which they differ. */
function withDetails(siblings: readonly TraceInvoke[]): RowName[] {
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
  return titled.map(({ invoke: { conversation, key, inputs, turns }, title }, at) => {
    if (conversation) {
      const isResumed = siblings[at - 1]?.conversation?.messageId === conversation.messageId;
      return isResumed ? { title, detail: "Resumed" } : { title };
    }
    const input = inputs.find(({ name }) => varying.has(`${name} ${title}`));
    // A trial's key is made up, whereas its input says which call it repeats.
    const telling = programOfTurn(turns[0])?.isTrial ? undefined : key;
    const detail = terminalLine(telling ?? unquoted(input?.preview), MAX_CHARS);
    return detail === "" || detail === title ? { title } : { title, detail };
  });
}

function sharedLength(a: string, b = ""): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** For each text, the line that follows the start which it shares with another. Undefined if that start is short. */
function tailsOf(texts: readonly string[]): (string | undefined)[] {
  const sorted = [...new Set(texts)].sort();
  const tails = new Map<string, string>();
  for (const [at, text] of sorted.entries()) {
    const shared = Math.max(sharedLength(text, sorted[at - 1]), sharedLength(text, sorted[at + 1]));
    if (shared <= MAX_SHARED_CHARS) continue;
    const before = text.slice(shared - MAX_SHARED_CHARS, shared);
    const wordStart = before.slice(0, -CONTEXT_CHARS).lastIndexOf(" ") + 1 || MAX_SHARED_CHARS - CONTEXT_CHARS;
    const start = shared - MAX_SHARED_CHARS + Math.max(wordStart, before.lastIndexOf("\n") + 1);
    const [line = ""] = sliceText(text, start, shared + MAX_CHARS).split("\n", 1);
    tails.set(text, `…${terminalLine(line, MAX_CHARS)}`);
  }
  return texts.map((text) => tails.get(text));
}

/** Names that differ from each other within their first words, however alike the siblings are. */
export function titlesOf(siblings: readonly TraceInvoke[]): RowName[] {
  const names = withDetails(siblings);
  const shown = names.map(({ title, detail = title }) => detail);
  const twins = new Map<string, { name: RowName; invoke: TraceInvoke }[]>();
  for (const [at, tail] of tailsOf(shown).entries()) {
    const [name, invoke] = [names[at] as RowName, siblings[at] as TraceInvoke];
    if (invoke.conversation) continue;
    cached(twins, JSON.stringify(name), () => []).push({ name, invoke });
    if (tail) name.detail = tail;
  }
  // Previews are cut short, so siblings with equal ones may still have been asked different things.
  for (const group of [...twins.values()].filter(({ length }) => length > 1)) {
    const tails = tailsOf(group.map(({ invoke }) => requestOf(invoke)));
    const areDistinct = new Set(tails).size === group.length;
    for (const [at, { name }] of group.entries()) {
      const number = [name.detail, `#${at + 1}`].filter(Boolean).join(" ");
      name.detail = (areDistinct && tails[at]) || number;
    }
  }
  return names;
}
