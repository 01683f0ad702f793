import type { Repl } from "../core/repl.js";
import { replFailure } from "../values/errors.js";

export interface Fence {
  readonly label: string;
  readonly code: string;
  /** The offsets of the block in the reply, if the REPL accepts its syntax. */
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
    const closes = new RegExp(`^\\s*${marker[0]}{${marker.length},}\\s*$`);
    const closerAfter = (start: number) => {
      let end = start + 1;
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
    fences.push({ label, code: codeUpTo(at).replace(/(?<=[^`\n])```$|\r$/, ""), codeRange });
  }
  return fences;
}

/** Every block in the REPL's language, in order; failing that, the blocks without a label. */
export function fencedCode(text: string, fences: readonly Fence[], repl: Repl): string | undefined {
  const labelled = fences.filter(({ label }) => repl.fences.includes(label));
  const chosen = labelled.length > 0 ? labelled : fences.filter(({ label }) => label === "");
  if (chosen.length > 0) return chosen.map(({ code }) => code).join("\n");
  const [, word, code] = IN_A_LINE.exec(text) ?? [];
  return word === undefined || repl.fences.includes(word) ? code : `${word} ${code}`;
}
