// Recognises a script that a bundler or a minifier wrote. Short names prove nothing, so only layout counts.
import { basename } from "node:path";
import type { SourceLoss } from "../source-loss.js";
import { nameOfFile, readBuildFile } from "./files.js";
import { isLibraryPath } from "./outline.js";

interface BuildOutput {
  readonly isMinified: boolean;
  /** The comments with which esbuild, Bun and Rolldown begin each file of a bundle. */
  readonly parts: readonly { readonly line: number; readonly path: string }[];
}

const SAMPLE_CHARS = 200_000;
const [MIN_LINE_CHARS, MAX_LINE_CHARS] = [100, 2_000];
const STRING = /(["'`])(?:\\.|(?!\1)[^\\])*(?:\1|$)/g;
const TIGHT_STATEMENT = /[;{}](?:var|let|const|function|return|async|await|import|export|class|if)\b/g;
const PART_COMMENT = /^\/\/(?: |#region )(\S+\.[cm]?[jt]sx?)\r?$/;
const BANNER = /^(#!.*\n)?\/\*\*/;

function isMinifiedLine(line: string): boolean {
  if (line.length < MIN_LINE_CHARS || /^(\s|\/[/*])/.test(line)) return false;
  const code = line.slice(0, MAX_LINE_CHARS).replace(STRING, '""');
  return (code.match(TIGHT_STATEMENT)?.length ?? 0) >= 2 && !/ = |, |\) \{/.test(code);
}

/** People begin a file with a name too. Where they write `const`, esbuild and Bun write `var`. */
function looksHandWritten(linesFromName: readonly string[], name: string, script: URL): boolean {
  if (basename(name) === basename(script.pathname)) return true;
  const isRolldown = linesFromName[0]?.startsWith("//#");
  return !isRolldown && linesFromName.some((line) => /^(\/\*\*|(export )?(const|let) )/.test(line));
}

export async function readBuildOutput(script: URL): Promise<BuildOutput> {
  const text = (!/\.[cm]?(tsx?|jsx)$/.test(script.pathname) && (await readBuildFile(script))) || "";
  // A script that still has doc comments at its top level was not stripped of them.
  const hasDocs = /^\/\*\*(?![^/]*@(license|preserve))/m.test(text.replace(BANNER, ""));
  if (!hasDocs && text.slice(0, SAMPLE_CHARS).split("\n").some(isMinifiedLine)) return { isMinified: true, parts: [] };
  const lines = text.split("\n");
  const parts = lines.flatMap((content, line) => {
    const path = PART_COMMENT.exec(content)?.[1];
    return path ? [{ line, path }] : [];
  });
  const [first] = parts;
  const isByHand = first && parts.length === 1 && looksHandWritten(lines.slice(first.line), first.path, script);
  const isLossless = hasDocs && parts.every(({ path }) => /js$/.test(path));
  return { isMinified: false, parts: isByHand || isLossless ? [] : parts };
}

/** What a build with no source map took from the function on this line. */
export function lossInBuild({ isMinified, parts }: BuildOutput, script: URL, line: number): SourceLoss | undefined {
  if (isMinified) return { cause: "minified", file: nameOfFile(script) };
  const part = parts.findLast((part) => part.line <= line);
  return part && !isLibraryPath(`/${part.path}`) ? { cause: "bundled", file: nameOfFile(script) } : undefined;
}
