// A model may state a value that its code has yet to print, in prose or in a comment, and then return that value.

import type { Fence } from "./fences.js";

export const PRINTS = /\b(?:p?print|console\.\w+)\(/;

/** A comment about an output, with the lines of comment that continue it. */
const OUTPUT_COMMENT =
  /(?:\/\/|#) ?(?:(?:output|result|prints|logs)\b[^\n:]{0,20}:|=>|->|→)[^\n]*(?:\n[ \t]*(?:\/\/|#)[^\n]*){0,50}/gi;
const STRING_OR_COMMENT = /("[^"]*"|'[^']*')|(?:\/\/|#).*/g;
const LITERAL = /"[^"]*"|'[^']*'|\b\d+(?:\.\d+)?/g;
const NUMBER = /\d+(?:\.\d+)?/g;
const MAX_VALUE_CHARS = 500;
/** Each comment costs a pass over the code before it. */
const MAX_COMMENTS = 16;

/** The code from its last top-level `return`, less that word. Undefined if it has none. */
export function afterLastReturn(code: string): string | undefined {
  const at = `\n${code}`.lastIndexOf("\nreturn ");
  return at < 0 ? undefined : code.slice(at + "return ".length).trimEnd();
}

/** The strings and numbers that the code ends by returning, if that value is written out in full. */
export function returnedLiterals(code: string): string[] {
  const returned = afterLastReturn(code) ?? "";
  const value = returned.length > MAX_VALUE_CHARS ? "" : returned.replace(STRING_OR_COMMENT, "$1");
  if (/[a-z_$]/i.test(value.replace(LITERAL, "").replace(/\w+:|\b(?:true|false|null|none)\b/gi, ""))) return [];
  const withoutKeys = value.replace(/(?:"[^"]*"|'[^']*'):/g, "");
  return (withoutKeys.match(LITERAL) ?? []).map((text) => text.replace(/^["']|["']$/g, ""));
}

/** Whether one of the literals is in the claim and not in the code before it. 2017 does not hold the number 17. */
function isClaimed(literals: readonly string[], claim: string, earlier: string): boolean {
  const claimedNumbers = new Set([claim, claim.replaceAll(",", "")].flatMap((text) => text.match(NUMBER) ?? []));
  const earlierNumbers = new Set(earlier.match(NUMBER));
  return literals.some((text) =>
    /^[\d.]+$/.test(text)
      ? claimedNumbers.has(text) && !earlierNumbers.has(text)
      : claim.includes(text) && !earlier.includes(text),
  );
}

/** Where the text before the last block begins, if it states a value that the block then returns. */
export function claimBeforeLastBlock(text: string, blocks: readonly Fence[]): number | undefined {
  const [previous, last] = blocks.slice(-2);
  if (!previous || !last) return undefined;
  const earlier = blocks.flatMap((block) => (block === last ? [] : block.code)).join("\n");
  const claim = text.slice(previous.end, last.start);
  const looksLikeOutput = PRINTS.test(earlier) || claim.includes("```");
  return looksLikeOutput && isClaimed(returnedLiterals(last.code), claim, earlier) ? previous.end : undefined;
}

/** Where the first comment about an output begins that states a value which the code then returns. */
export function claimInComment(code: string): number | undefined {
  const literals = returnedLiterals(code);
  const from = literals.length > 0 ? code.search(PRINTS) : -1;
  const comments = from < 0 ? [] : [...code.matchAll(OUTPUT_COMMENT)].filter(({ index }) => index > from);
  return comments.slice(0, MAX_COMMENTS).find(({ 0: comment, index }) => {
    // A cut before an indented line would leave half a function or statement, which can be valid code.
    const isBetweenStatements = /^\s*\n\S/.test(code.slice(index + comment.length));
    return isBetweenStatements && isClaimed(literals, comment, code.slice(0, index));
  })?.index;
}
