// A model may state a value that its code has yet to print, in prose or in a comment, and then return that value.

import type { Fence } from "./fences.js";
import { anyOf, pattern } from "./patterns.js";

export const PRINTS = /\b(?:p?print|console\.\w+)\(/;
/** A print whose argument is not just a fixed text. */
const PRINTS_A_VALUE = new RegExp(String.raw`${PRINTS.source}(?!(?:"[^"\n]*"|'[^'\n]*'|\x60[^\x60$\n]*\x60)\))`);

const OUTPUT_WORDS = String.raw`(?:(?:(?:the|expected) )?(?:output|result|prints|logs)\b(?:[^\n:]{0,20}:| (?:is|was|shows)\b)|=>|->|→)`;
/** A comment about an output, with the lines of comment that continue it, or a value in a comment beside a print. */
const OUTPUT_COMMENT = pattern(
  "gi",
  String.raw`(?://|#) ?${OUTPUT_WORDS}[^\n]*(?:\n[ \t]*(?://|#)[^\n]*){0,50}`,
  String.raw`/\*\s{0,4}${OUTPUT_WORDS}[\s\S]{0,2000}?\*/`,
  String.raw`(?://|#)(?<=${PRINTS.source}[^\n]{0,200}\);? {1,4}(?://|#)) ?[\d"'[{][^\n]*`,
);
const STRING_OR_COMMENT = /("[^"]*"|'[^']*'|`[^`$]*`)|(?:\/\/|#).*/g;
const LITERAL = /"[^"]*"|'[^']*'|`[^`$]*`|\b\d+(?:\.\d+)?/g;
const NUMBER = /\d+(?:\.\d+)?/g;
/** At the start of a line, or after the simple statements of a line that is not indented. */
const TOP_LEVEL_RETURN = /^(?:[^\s{}/#][^\n{}/#:]{0,200}; ?)?return /gm;
const DECLARED_THEN_RETURNED = /(?:^|\n)(?:const |let |var )?([\w$]+) ?= ?([^=;]+?);?\s+return \1;?\s*$/;
/** A last block that only reports that the work is over, as in `return "done"`, relies on no output. */
const STATUS = /\b(?:done|ok\b|success|finish|complet)/i;
const MAX_VALUE_CHARS = 500;
/** Each comment costs a pass over the code before it. */
const MAX_COMMENTS = 16;

/** The code from its last top-level `return`, less that word. Undefined if it has none. */
export function afterLastReturn(code: string): string | undefined {
  const found = [...code.matchAll(TOP_LEVEL_RETURN)].at(-1);
  return found && code.slice(found.index + found[0].length).trimEnd();
}

/** The value that the code ends by returning, if it is written out in full: there, or in the statement before. */
function returnedValue(code: string): string | undefined {
  const returned = afterLastReturn(code);
  if (returned === undefined || returned.length > MAX_VALUE_CHARS) return undefined;
  const tail = code.slice(-2 * MAX_VALUE_CHARS).replace(STRING_OR_COMMENT, "$1");
  const value = DECLARED_THEN_RETURNED.exec(tail)?.[2] ?? returned.replace(STRING_OR_COMMENT, "$1");
  const isComputed = /[a-z_$]/i.test(value.replace(LITERAL, "").replace(/\w+:|\b(?:true|false|null|none)\b/gi, ""));
  return isComputed ? undefined : value;
}

/** The strings and numbers in that value. */
export function returnedLiterals(code: string): string[] {
  const withoutKeys = returnedValue(code)?.replace(/(?:"[^"]*"|'[^']*'):/g, "");
  return (withoutKeys?.match(LITERAL) ?? []).map((text) => text.replace(/^["'`]|["'`]$/g, ""));
}

/** "1,234.50" may be one number or two, so it gives both readings. */
const numbersIn = (text: string) =>
  [text, text.replaceAll(",", "")].flatMap((reading) => reading.match(NUMBER) ?? []).map(Number);

const hasWords = (text: string, words: string) => new RegExp(String.raw`(?<!\w)(?:${anyOf([words])})(?!\w)`).test(text);

/** Whether a literal, or a number in one, is in the claim and not in the code before it. 2017 does not hold 17. */
function isClaimed(literals: readonly string[], claim: string, earlier: string): boolean {
  const claimedNumbers = new Set(numbersIn(claim));
  const earlierNumbers = new Set(earlier.match(NUMBER)?.map(Number));
  return literals.some(
    (text) =>
      numbersIn(text).some((number) => claimedNumbers.has(number) && !earlierNumbers.has(number)) ||
      (/[^\d.]/.test(text) && hasWords(claim, text) && !earlier.includes(text)),
  );
}

/** Whether the code does nothing but return something definite, which it could only know from an output. */
const onlyStatesValue = (code: string) =>
  /^\s*return\b/.test(code) && /["'`\d]|\b(?:true|false)\b/i.test(returnedValue(code.trimStart()) ?? "");

/** Where the text before the last block begins, if that block returns a value which no output has shown yet. */
export function claimBeforeLastBlock(text: string, blocks: readonly Fence[]): number | undefined {
  const [previous, last] = blocks.slice(-2);
  if (!previous || !last) return undefined;
  const earlier = blocks.flatMap((block) => (block === last ? [] : block.code)).join("\n");
  const claim = text.slice(previous.end, last.start);
  const looksLikeOutput = PRINTS.test(earlier) || claim.includes("```");
  const isConclusion =
    PRINTS_A_VALUE.test(previous.code) &&
    claim.trim() !== "" &&
    onlyStatesValue(last.code) &&
    !STATUS.test(claim + last.code);
  const isInvented = isConclusion || (looksLikeOutput && isClaimed(returnedLiterals(last.code), claim, earlier));
  return isInvented ? previous.end : undefined;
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
