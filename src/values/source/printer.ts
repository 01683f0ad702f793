import type { Comment } from "acorn";
import { clip } from "../text.js";
import { patternText, type SourceNode, walk } from "./syntax.js";

/** One way to call a function. */
export interface CallForm {
  /** Such as "<T>". */
  readonly generics: string;
  readonly parameters: readonly string[];
  /** Such as ": Promise<number>", where the source says so. */
  readonly result: string;
  readonly doc?: string;
}

const MAX_TYPE_CHARS = 1_000;
const MAX_DOC_CHARS = 2_000;
/** Blank lines and notes for linters may stand between a doc comment and its code. */
const AFTER_DOC = /\s*(?:\/\/ *(?:eslint-|biome-|prettier-|@ts-).*\s*)*/y;
const AFTER_COMMENT = /[ \t]*\r?\n?[ \t]*/y;
const FILE_LEVEL_TAG = /@(license|file|fileoverview|module|packageDocumentation|typedef)\b/;

const isDoc = ({ type, value }: Comment) => type === "Block" && value.startsWith("*");

/** Prints types, signatures and docs from source text. With `anyComment`, plain comments count as docs too. */
export function sourcePrinter(text: string, comments: readonly Comment[], anyComment: boolean) {
  const docs = docsByOffset(text, anyComment ? comments : comments.filter(isDoc));
  const withDocs = blankComments(
    text,
    comments.filter((comment) => !isDoc(comment)),
  );
  let withoutDocs: string | undefined;

  /** A type on one line. The names of the types in it are added to `uses`. */
  function type(root: SourceNode | undefined, uses: Set<string>, from = root?.start ?? 0, keepDocs = true): string {
    if (!root) return "";
    if (!keepDocs) withoutDocs ??= blankComments(text, comments);
    const stripped = keepDocs ? withDocs : (withoutDocs as string);
    const missingSemicolons: number[] = [];
    walk(root, (node) => {
      const used = node.typeName ?? (node.type === "TSExpressionWithTypeArguments" ? node.expression : undefined);
      if (used?.name) uses.add(used.name);
      const members = node.type === "TSInterfaceBody" ? node.body : node.type === "TSTypeLiteral" && node.members;
      if (!Array.isArray(members)) return;
      for (const { end } of members.slice(0, -1))
        if (!/[;,]/.test(stripped.charAt(end - 1))) missingSemicolons.push(end);
    });
    const ends = [...missingSemicolons.sort((a, b) => a - b), root.end];
    const pieces = ends.map((end, index) => stripped.slice(ends[index - 1] ?? from, end));
    const line = pieces
      .join(";")
      .replace(/^[ \t]*\*(?!\/)/gm, "")
      .replace(/\s+/g, " ");
    return clip(line.replace(/[;,] \}/g, " }").replace(/;$/, ""), MAX_TYPE_CHARS);
  }

  function parameter(written: SourceNode, uses: Set<string>): string {
    const node = written.parameter ?? written;
    const annotation = node.typeAnnotation ?? node.left?.typeAnnotation;
    const fallback = typeof node.right?.value;
    const implied = /^(string|number|boolean|bigint)$/.test(fallback) ? `: ${fallback}` : "";
    return `${patternText(node)}${node.optional ? "?" : ""}${type(annotation, uses) || implied}`;
  }

  /** The comment before the first of these nodes that has one. */
  const doc = (nodes: readonly SourceNode[]) => nodes.map(({ start }) => docs.get(start)).find(Boolean);

  function form(fn: SourceNode, wrappers: readonly SourceNode[], uses: Set<string>): CallForm {
    // In `const handle: Handler = (request) => …`, the constant has the type, and the function has none.
    const named = wrappers[1]?.id?.typeAnnotation?.typeAnnotation;
    const note = !fn.returnType && named?.typeName ? ` satisfies ${type(named, uses)}` : "";
    return {
      generics: type(fn.typeParameters ?? (wrappers[1]?.key && wrappers[1].typeParameters), uses),
      parameters: (fn.params ?? []).filter(({ name }) => name !== "this").map((node) => parameter(node, uses)),
      result: type(fn.returnType, uses).replace(/^=>/, ":") + note,
      doc: doc(wrappers),
    };
  }

  return { type, doc, form };
}

export type SourcePrinter = ReturnType<typeof sourcePrinter>;

function blankComments(text: string, comments: readonly Comment[]): string {
  const pieces = comments.map(
    ({ start, end }, at) => text.slice(comments[at - 1]?.end ?? 0, start) + " ".repeat(end - start),
  );
  return pieces.join("") + text.slice(comments.at(-1)?.end ?? 0);
}

/** Each comment, or run of line comments, keyed by the offset of the code that follows it. */
function docsByOffset(text: string, comments: readonly Comment[]): Map<number, string> {
  const docs = new Map<number, string>();
  for (const comment of comments) {
    const { type, value, start, end } = comment;
    const gap = isDoc(comment) ? AFTER_DOC : AFTER_COMMENT;
    gap.lastIndex = end;
    gap.test(text);
    const trailing = type === "Line" && text.slice(text.lastIndexOf("\n", start) + 1, start).trim() !== "";
    if (trailing || docs.has(gap.lastIndex) || FILE_LEVEL_TAG.test(value)) continue;
    const lines = type === "Line" ? [docs.get(start) ?? [], value.trim()].flat().join("\n") : value;
    const doc = (type === "Line" ? lines : lines.replace(/^[ \t]*\*+ ?/gm, "")).replaceAll("\r", "").trim();
    docs.set(gap.lastIndex, clip(doc, MAX_DOC_CHARS));
  }
  return docs;
}
