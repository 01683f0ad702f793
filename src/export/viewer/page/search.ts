import { fullTitle } from "./labels.js";
import { blocksByInvoke, invokeAt, type Place, run } from "./run.js";

export interface Found extends Place {
  within?: string;
}

/** Matches the words as typed, in any case. */
export const patternOf = (query: string): RegExp | undefined =>
  query.trim() === "" ? undefined : new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");

/** One result for each block that holds a match, or is named by one, as a tool's call is. */
export function search(pattern: RegExp): Found[] {
  const offsets = run.texts.map((text) => text.search(pattern));
  return blocksByInvoke.flatMap((places, invoke): Found[] => {
    const found = places.flatMap((place) => {
      const offset = offsets[place.block.text] as number;
      if (offset >= 0 && place.block.kind !== "image") return [{ ...place, offset }];
      return place.block.label === "Argument" && (place.within ?? "").search(pattern) >= 0 ? [place] : [];
    });
    if (found.length === 0) return fullTitle(invokeAt(invoke)).search(pattern) >= 0 ? [{ invoke }] : [];
    return found.filter(({ block, turn }, at) => !block.echo || at === 0 || found[at - 1]?.turn !== turn);
  });
}
