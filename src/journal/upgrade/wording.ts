import { createHash } from "node:crypto";

// Tells the runtime's words, which each release may change, from those of the caller and the agent.

export const shortHash = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);

export const squashed = (text: string): string => text.replace(/\s+/g, " ").trim();

const sentencesOf = (text: string) => text.split(/(?<=\.)\s+|\n/).filter((sentence) => sentence.trim() !== "");

/**
 * Takes a piece of wording out of a text. If a caller has changed the piece, its other sentences are still taken out.
 * Gives undefined if nothing of it is there.
 */
export function without(text: string, wording: string): string | undefined {
  if (text.includes(wording)) return text.replace(wording, " ");
  const rest = sentencesOf(wording).reduce((left, sentence) => left.replace(sentence, " "), text);
  return rest === text ? undefined : rest;
}

/** What is left of a text between the pieces of wording in it. */
export const fragmentsOf = (text: string, wording: readonly string[]): string[] =>
  wording
    .filter((piece) => piece !== "" && text.includes(piece))
    .sort((a, b) => b.length - a.length)
    .reduce<string[]>((fragments, piece) => fragments.flatMap((fragment) => fragment.split(piece)), [text]);

const linesIn = (text: string) => text.split("\n").length;

/** Whether an earlier text is `now` but for the pieces of wording in that, which may have read otherwise. */
export function differsOnlyIn(wording: readonly string[], earlier: string, now: string): boolean {
  if (earlier === now) return true;
  const [first = "", ...rest] = fragmentsOf(now, wording);
  // A piece may have had one line more, but does not stand for pages of other output.
  if (rest.length === 0 || !earlier.startsWith(first) || linesIn(earlier) > linesIn(now) + rest.length) return false;
  let at = first.length;
  return rest.every((fragment, index) => {
    const found = index < rest.length - 1 ? earlier.indexOf(fragment, at) : earlier.length - fragment.length;
    const fits = found >= at && earlier.startsWith(fragment, found);
    at = found + fragment.length;
    return fits;
  });
}

/** The names, literals and operators in a type or a parameter list, without what the runtime writes around a tool's. */
export const wordsOfType = (type: string): string =>
  (type.replace(/^\(argument\??/, "").match(/[\p{L}\p{N}_$]+|\[\]|[?|&]/gu) ?? [])
    .filter((word) => !/^(Promise|unknown)$/.test(word))
    .join(" ");
