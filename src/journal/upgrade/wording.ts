import { createHash } from "node:crypto";

// "Wording" is text that the runtime writes and any release may change, as opposed to the caller's or agent's text.

/** Journals and stored programs hold these hashes, so this must never change. */
export const shortHash = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);

export const collapseWhitespace = (text: string): string => text.replace(/\s+/g, " ").trim();

const sentencesOf = (text: string) => text.split(/(?<=\.)\s+|\n/).filter((sentence) => sentence.trim() !== "");

/**
 * Removes a piece of wording from a text. If a caller has edited the piece, its remaining sentences are removed.
 * Returns undefined if none of it is found.
 */
export function removeWording(text: string, wording: string): string | undefined {
  if (text.includes(wording)) return text.replace(wording, " ");
  const rest = sentencesOf(wording).reduce((left, sentence) => left.replace(sentence, " "), text);
  return rest === text ? undefined : rest;
}

/** Splits a text at the pieces of wording in it, and drops those. */
export const fragmentsOf = (text: string, wording: readonly string[]): string[] =>
  wording
    .filter((piece) => piece !== "" && text.includes(piece))
    .sort((a, b) => b.length - a.length)
    .reduce<string[]>((fragments, piece) => fragments.flatMap((fragment) => fragment.split(piece)), [text]);

const linesIn = (text: string) => text.split("\n").length;

/** Whether `earlier` equals `now` if each piece of wording in `now` may match other text. */
export function differsOnlyIn(wording: readonly string[], earlier: string, now: string): boolean {
  if (earlier === now) return true;
  const [first = "", ...rest] = fragmentsOf(now, wording);
  // Each piece may have been one line longer, but must not match pages of other output.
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
