import type { Repl } from "../core/repl.js";
import { replFailure } from "../values/errors.js";

export interface Fence {
  readonly label: string;
  readonly code: string;
  /** The offsets of its opening marker, and of the line after its closing one. */
  readonly start: number;
  readonly end: number;
  /** The offsets of the code in the reply, if the REPL accepts its syntax. */
  readonly codeRange?: { readonly from: number; readonly to: number };
}

const OPENS = /^[ \t]*(`{3,}|~{3,}(?!~))(?=[^`]*$)[ \t]*(\S*)/;
const OPENS_AFTER_PROSE = /^[^`]+(`{3,})(\w+)\s*$/;
const IN_A_LINE = /```(?:([a-z]+)[ \t]+)?([^`\n]+)```/;
/** How many later fence lines to try as a block's end, in case the first one is inside a string literal. */
const MAX_EXTENSIONS = 4;

export async function checkSyntax(repl: Repl, text: string): Promise<true | string> {
  try {
    return await repl.check(text);
  } catch (cause) {
    throw replFailure(cause);
  }
}

export const startsWithFence = (text: string): boolean => /^\s*(```|~~~)/.test(text);

export async function fencesIn(text: string, repl: Repl): Promise<Fence[]> {
  const lines = text.split("\n");
  const offsets = [0];
  for (const line of lines) offsets.push((offsets.at(-1) as number) + line.length + 1);
  const fences: Fence[] = [];
  let extensions = 0;
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at] as string;
    const [, marker, word = ""] = OPENS.exec(line) ?? OPENS_AFTER_PROSE.exec(line) ?? [];
    if (!marker) continue;
    const label = word.toLowerCase();
    const from = offsets[at + 1] as number;
    const start = (offsets[at] as number) + line.indexOf(marker);
    const closes = new RegExp(`^\\s*${marker[0]}{${marker.length},}\\s*$`);
    const closerAfter = (after: number) => {
      let end = after + 1;
      while (end < lines.length && !closes.test(lines[end] as string)) end++;
      return end;
    };
    const codeUpTo = (end: number) => text.slice(from, (offsets[end] as number) - 1).replaceAll("\r\n", "\n");
    let codeRange: Fence["codeRange"];
    at = closerAfter(at);
    const mayBeCode = label === "" || repl.fences.includes(label);
    for (let end = at; mayBeCode && end < lines.length && extensions < MAX_EXTENSIONS; end = closerAfter(end)) {
      if ((await checkSyntax(repl, codeUpTo(end))) === true) {
        at = end;
        codeRange = { from, to: offsets[end] as number };
        break;
      }
      extensions++;
    }
    const code = codeUpTo(at).replace(/(?<=[^`\n])```$|\r$/, "");
    fences.push({ label, code, start, end: offsets[at + 1] ?? text.length, codeRange });
  }
  return fences;
}

/** Every block in the REPL's language, in order; failing that, the blocks without a label. */
export function codeFences(fences: readonly Fence[], repl: Repl): Fence[] {
  const labelled = fences.filter(({ label }) => repl.fences.includes(label));
  return labelled.length > 0 ? labelled : fences.filter(({ label }) => label === "");
}

/** The code of those blocks, or else of a fence on one line. */
export function fencedCode(text: string, fences: readonly Fence[], repl: Repl): string | undefined {
  const chosen = codeFences(fences, repl);
  if (chosen.length > 0) return chosen.map(({ code }) => code).join("\n");
  const [, word, code] = IN_A_LINE.exec(text) ?? [];
  return word === undefined || repl.fences.includes(word) ? code : `${word} ${code}`;
}

/** Whether a match has the same quote on both sides. One fence that ends and another that begins are no quotes. */
export function isQuoted(text: string, { 0: found, index }: RegExpExecArray): boolean {
  const end = index + found.length;
  return /[`"']/.test(text.charAt(end)) && text[end] === text[index - 1] && !text.startsWith("```", end);
}

/** The matches of a global pattern that are neither in quotes nor in valid fenced code. */
export function matchesInProse(
  text: string,
  pattern: RegExp,
  fences: readonly Pick<Fence, "codeRange">[],
): RegExpExecArray[] {
  const code = fences.flatMap(({ codeRange }) => codeRange ?? []);
  let next = 0;
  return [...text.matchAll(pattern)].filter((match) => {
    while ((code[next]?.to ?? Infinity) <= match.index) next++;
    return match.index < (code[next]?.from ?? Infinity) && !isQuoted(text, match);
  });
}
