import { type Fence, matchesInProse } from "./fences.js";
import { anyOf } from "./patterns.js";
import { END_MARKERS, REASONING_MARKERS, type ReasoningMarkers } from "./reasoning-markers.js";

/** A marker as it was found in a reply. */
export interface FoundMarker {
  readonly role: keyof ReasoningMarkers;
  readonly family: ReasoningMarkers;
  readonly start: number;
  readonly end: number;
}

/** What is left of gpt-oss's channels when a server drops special tokens. The first is simply `analysis`. */
const STRIPPED_CHANNELS = { open: ["assistantanalysis", "assistantcommentary"], close: ["assistantfinal"] };
/** Declines a heading, and a statement about a variable such as `analysis = …` or `analysisRows.push(…)`. */
const STRIPPED_ANALYSIS = /^analysis(?=[^\s:,_])(?![\w$]*\s*(?:[=([]|\.\w))/;
const STRIPPED_FINAL = /^final(?=(?:return|const|let|await|import) |print\(|console\.|\/\/|#)/;

const ROLES = new Map(
  [...REASONING_MARKERS, STRIPPED_CHANNELS].flatMap((family: ReasoningMarkers) =>
    (["open", "close", "closeIfOpen"] as const).flatMap((role) =>
      (family[role] ?? []).map((text) => [text.toLowerCase(), { role, family, text }] as const),
    ),
  ),
);
const ANY_MARKER = new RegExp(anyOf([...ROLES.keys()]), "gi");
const LEADING_MARKER = new RegExp(`^\\s*(${ANY_MARKER.source})`, "i");
/** An element that some families put around the answer, or the rest of the header of gpt-oss's final channel. */
const ANSWER_START = /^\s*(?:<answer>|<response>|(?:<\|constrain\|>)?\w*<\|message\|>)/;
/** Small models imitate the prompt's tags, and wrap their code in this one. */
export const CODE_ELEMENT = /^\s*<code>\n?([\s\S]*)<\/code>$/;

function markerAt(found: string, start: number): FoundMarker[] {
  const known = ROLES.get(found.toLowerCase());
  // A model that was not trained on a tag may write it in any case. Other markers are exact.
  if (!known || (found !== known.text && !found.startsWith("<"))) return [];
  return [{ role: known.role, family: known.family, start, end: start + found.length }];
}

/** Reasoning can look like code: `[THINK]` is an array. So a reply that begins with it is never tried as code. */
export function startsWithReasoning(text: string): boolean {
  return markerAt(LEADING_MARKER.exec(text)?.[1] ?? "", 0)[0]?.role === "open";
}

/** The markers in a text that is not code as a whole, in order. Those in quotes or in fenced code are text. */
export function reasoningMarkersIn(text: string, fences: readonly Fence[]): FoundMarker[] {
  const found = matchesInProse(text, ANY_MARKER, fences).flatMap((match) => markerAt(match[0], match.index));
  const first: FoundMarker[] = STRIPPED_ANALYSIS.test(text)
    ? [{ role: "open", family: STRIPPED_CHANNELS, start: 0, end: "analysis".length }]
    : [];
  const opened = new Set<ReasoningMarkers>();
  const closed = new Set(found.flatMap(({ role, family }) => (role === "open" ? [] : family)));
  return first.concat(found).filter(({ role, family, start, end }) => {
    // An opening phrase is ordinary prose anywhere but at the start.
    if (role === "open" && text[end - 1] === ":" && start > text.length - text.trimStart().length) return false;
    // Any model may begin with "Here is my thought process:", and then simply give its code.
    if (family.close.length === 0 && !closed.has(family)) return false;
    if (role === "open") opened.add(family);
    return role !== "closeIfOpen" || opened.has(family);
  });
}

/** Strips what a chat template puts around an answer. */
export function unwrapped(text: string): string {
  let rest = text.replace(ANSWER_START, "").replace(STRIPPED_FINAL, "").trimEnd();
  const lastMarker = () => END_MARKERS.find((marker) => rest.endsWith(marker));
  for (let marker = lastMarker(); marker; marker = lastMarker()) rest = rest.slice(0, -marker.length).trimEnd();
  return rest.replace(CODE_ELEMENT, "$1").replace(/^\s*\n/, "");
}
