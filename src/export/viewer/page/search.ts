import { cached } from "../../../values/once.js";
import { fullTitle, programLabel } from "./labels.js";
import { invokeAt, type PartPosition, partsByInvoke, type TracePosition, textOf } from "./run.js";

/** A browser cannot lay out a list of many more rows. */
export const MAX_MATCHES = 100_000;
const CONTEXT_CHARS = 40;

/** Matches the query literally, ignoring case. */
export const patternOf = (query: string): RegExp | undefined =>
  query.trim() === "" ? undefined : new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");

/** What an invoke's row says. */
export const rowText = (invoke: number) =>
  [programLabel(invokeAt(invoke)), fullTitle(invokeAt(invoke))].filter(Boolean).join(" · ");

interface Hit {
  offset: number;
  /** What surrounds it on its line, by which it is recognised when a prompt restates it. */
  context: string;
}

function hitsIn(text: string, pattern: RegExp): Hit[] {
  const hits: Hit[] = [];
  if (text.search(pattern) < 0) return hits;
  for (const { index: offset, 0: match } of text.matchAll(pattern)) {
    const before = text.slice(Math.max(0, offset - CONTEXT_CHARS), offset);
    const [after] = text.slice(offset, offset + match.length + CONTEXT_CHARS).split("\n", 1);
    const context = (before.slice(before.lastIndexOf("\n") + 1) + after).trim();
    if (hits.push({ offset, context }) > MAX_MATCHES) break;
  }
  return hits;
}

/** Each match in a text, each tool call whose name matches, and each row that does. One over the limit means more. */
export function search(pattern: RegExp): TracePosition[] {
  const hitsByText = new Map<number, Hit[]>();
  /** The contexts that have been listed, for each invoke or, since its prompts restate each other, each conversation. */
  const listedByRow = new Map<number, Set<string>>();

  function* matchesAt(position: PartPosition, row: number) {
    const { isConversation } = invokeAt(row);
    const { part, fold } = position;
    if (part.kind === "fold" || part.kind === "image" || part.repeats === "elsewhere") return;
    const hits = cached(hitsByText, part.text, () => hitsIn(textOf(part), pattern));
    if (hits.length === 0) {
      if (part.label === "Argument" && (fold?.label ?? "").search(pattern) >= 0) yield position;
      return;
    }
    const listed = cached(listedByRow, row, () => new Set());
    const unlisted = part.repeats ? hits.filter(({ context }) => !listed.has(context)) : hits;
    for (const { offset, context } of unlisted) {
      if (!part.repeats || isConversation) listed.add(context);
      yield { ...position, offset };
    }
  }

  const found: TracePosition[] = [];
  for (const [invoke, positions] of partsByInvoke.entries()) {
    const parent = invokeAt(invoke).parent?.invoke;
    const row = parent !== undefined && invokeAt(parent).isConversation ? parent : invoke;
    const before = found.length;
    for (const position of positions) {
      for (const match of matchesAt(position, row)) if (found.push(match) > MAX_MATCHES) return found;
    }
    // A row's name is taken from the invoke's texts, or from its conversation's.
    const heading = found.length > before || row !== invoke ? programLabel(invokeAt(invoke)) : rowText(invoke);
    if ((heading ?? "").search(pattern) >= 0) found.splice(before, 0, { invoke });
  }
  return found;
}
