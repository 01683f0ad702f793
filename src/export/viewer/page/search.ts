import { cached } from "../../../values/once.js";
import type { PagePart } from "../page-data.js";
import { fullTitle, programLabel } from "./labels.js";
import { invokeAt, type PartPosition, partsByInvoke, type TracePosition, textOf } from "./run.js";

/** A browser cannot lay out a list of many more rows. */
export const MAX_MATCHES = 100_000;

/** Matches the query literally, ignoring case. */
export const patternOf = (query: string): RegExp | undefined =>
  query.trim() === "" ? undefined : new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");

/** What an invoke's row says. */
export const rowText = (invoke: number) =>
  [programLabel(invokeAt(invoke)), fullTitle(invokeAt(invoke))].filter(Boolean).join(" · ");

function offsetsIn(text: string, pattern: RegExp): number[] {
  const offsets: number[] = [];
  if (text.search(pattern) < 0) return offsets;
  for (const { index } of text.matchAll(pattern)) if (offsets.push(index) > MAX_MATCHES) break;
  return offsets;
}

function* matchesIn(positions: PartPosition[], pattern: RegExp, offsetsOf: (part: PagePart) => number[]) {
  const countsByTurn: number[] = [];
  for (const position of positions) {
    const { part, turn = -1, fold } = position;
    if (part.kind === "fold") continue;
    const offsets = offsetsOf(part);
    if (offsets.length === 0 && part.label === "Argument" && (fold?.label ?? "").search(pattern) >= 0) yield position;
    // A message that restates the turn before it is listed only if it has matches beyond those of that turn.
    if (part.repeats && offsets.length <= (countsByTurn[turn - 1] ?? 0)) continue;
    if (!fold?.messages && turn >= 0) countsByTurn[turn] = (countsByTurn[turn] ?? 0) + offsets.length;
    for (const offset of offsets) yield { ...position, offset };
  }
}

/** Each match in a text, each tool call whose name matches, and each row that does. One over the limit means more. */
export function search(pattern: RegExp): TracePosition[] {
  const offsetsByText = new Map<number, number[]>();
  const offsetsOf = (part: PagePart) =>
    part.kind === "fold" || part.kind === "image" || part.repeats === "elsewhere"
      ? []
      : cached(offsetsByText, part.text, () => offsetsIn(textOf(part), pattern));
  const found: TracePosition[] = [];
  for (const [invoke, positions] of partsByInvoke.entries()) {
    const before = found.length;
    for (const match of matchesIn(positions, pattern, offsetsOf)) if (found.push(match) > MAX_MATCHES) return found;
    // A row's name is taken from the invoke's texts, or from its conversation's.
    const isNamedElsewhere = found.length > before || invokeAt(invokeAt(invoke).parent?.invoke ?? -1)?.isConversation;
    const heading = isNamedElsewhere ? (programLabel(invokeAt(invoke)) ?? "") : rowText(invoke);
    if (heading.search(pattern) >= 0) found.splice(before, 0, { invoke });
  }
  return found;
}
