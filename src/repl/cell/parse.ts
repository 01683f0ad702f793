import { type Options, type Program, parse } from "acorn";
import { simple } from "acorn-walk";
import type { Options as SucraseOptions } from "sucrase";
import { lazyImport } from "../../values/lazy-import.js";
import { clip, formatCount } from "../../values/text.js";

export interface ParsedCell {
  /** The source with its types stripped and its line numbers unchanged. */
  readonly javaScript: string;
  readonly program: Program;
}

const MAX_CELL_CHARS = 1_000_000;
export const ACORN_OPTIONS: Options = {
  ecmaVersion: "latest",
  allowReturnOutsideFunction: true,
  allowAwaitOutsideFunction: true,
  allowImportExportEverywhere: true,
  allowHashBang: false,
  locations: true,
  ranges: true,
};
export const SUCRASE_OPTIONS: SucraseOptions = {
  transforms: ["typescript"],
  disableESTransforms: true,
  keepUnusedImports: true,
};

const loadSucrase = lazyImport(() => import("sucrase"));

/** Each reply is parsed to check it and again to run it, often with other invokes' replies in between. */
const parseCache = new Map<string, ParsedCell>();

export async function parseCell(text: string): Promise<ParsedCell> {
  if (text.length > MAX_CELL_CHARS)
    throw new SyntaxError(`the code is over ${formatCount(MAX_CELL_CHARS)} characters long`);
  const parsed = parseCache.get(text) ?? parsePlain(text) ?? (await parseTyped(text));
  parseCache.set(text, parsed);
  if (parseCache.size > 32) parseCache.delete(parseCache.keys().next().value as string);
  return parsed;
}

export const parseJavaScript = (text: string): Program => parse(text, ACORN_OPTIONS);

/** Fast path that skips type stripping. Declines a possible `f<T>(x)`, which JavaScript reads as comparisons. */
function parsePlain(text: string): ParsedCell | undefined {
  if (text.includes("<") && /(?<!=)>\s*[(`]/.test(text)) return undefined;
  try {
    return { javaScript: text, program: parseJavaScript(text) };
  } catch {
    return undefined;
  }
}

async function parseTyped(text: string): Promise<ParsedCell> {
  const { transform } = await loadSucrase();
  try {
    const { code } = transform(text, SUCRASE_OPTIONS);
    // Sucrase silently drops a namespace, with all the values in it.
    const namespaces = (source: string) => source.match(/^[ \t]*(export )?(namespace|module) [\w$.]+\s*\{/gm)?.length;
    if (namespaces(text) !== namespaces(code)) throw new SyntaxError("namespaces are not supported; use an object");
    return { javaScript: code, program: parseJavaScript(code) };
  } catch (error) {
    throw toSyntaxError(error as Error, text);
  }
}

function toSyntaxError(error: Error & { loc?: { line: number } }, text: string): SyntaxError {
  if (error instanceof RangeError) return new SyntaxError("the code is nested too deeply");
  const reason = error.message.replace(/ \(\d+:\d+\)$/, "");
  const line = error.loc && text.split("\n")[error.loc.line - 1];
  return new SyntaxError(
    line === undefined ? reason : `${reason} at line ${error.loc?.line}: ${clip(line.trim(), 160)}`,
  );
}

/** Returns true if the text can be run, or else the reason why not. */
export async function checkCell(text: string): Promise<true | string> {
  try {
    const { program, javaScript } = await parseCell(text);
    if (program.body.length === 0 && javaScript === text) return "it holds only comments.";
    if (!javaScript.includes("```")) return true;
    // A word followed by a fenced block parses as a tagged template.
    simple(program, {
      TemplateLiteral({ start }) {
        if (javaScript.startsWith("```", start)) throw new SyntaxError("it has a Markdown fence in the code");
      },
    });
    return true;
  } catch (error) {
    return `it is not valid code: ${toSyntaxError(error as Error, text).message}`;
  }
}
