// The literals of a program, or of the model's own code, that can bear on what it does.
import type { Node } from "acorn";
import { parseCell } from "../../repl/cell/parse.js";
import { keyOf, type SourceNode, walk } from "../../values/source/syntax.js";
import { isCodeNumber } from "../data/shape.js";
import { methodOf, type ProgramNode } from "./source.js";

interface CodeLiterals {
  /** Whole strings, the keys of tables, and codes that are compared with, in lower case. */
  readonly strings: ReadonlySet<string>;
  /** The numbers, words and short runs of words in the literals and regular expressions, in lower case. */
  readonly phrases: ReadonlySet<string>;
  /** The keys whose value is a literal in every object literal that has them. */
  readonly constantKeys: ReadonlySet<string>;
  readonly searchesText: boolean;
}

const SEARCHES = /^(includes|indexOf|match|matchAll|search|startsWith|endsWith|split|test|exec)$/;
/** A longer literal, such as the task of a sub-invoke, is looked for in runs of this many words. */
const PHRASE_WORDS = 4;
/** Programs use these for percentages and units, so they are not evidence of anything. */
const COMMON_NUMBERS = new Set([100, 1000]);

export const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
const withoutSyntax = (pattern: string) =>
  pattern.replace(/\[(\p{L})\1\]/giu, "$1").replace(/\\[pP]\{\w+\}|\\.|\[[^\]]*\]|\{[\d,]+\}|\?<\w+>/g, " ");

function runsOf(text: string): string[] {
  const words = wordsOf(text);
  if (words.length <= PHRASE_WORDS) return [words.join(" ")];
  return words.slice(PHRASE_WORDS - 1).map((_, at) => words.slice(at, at + PHRASE_WORDS).join(" "));
}

const isLiteral = (node: unknown): boolean => {
  const { type, argument, elements } = (node ?? {}) as SourceNode;
  if (type === "ArrayExpression") return elements?.every(isLiteral) === true;
  return type === "Literal" || (type === "UnaryExpression" && isLiteral(argument));
};

function onlyThrows(statement: ProgramNode): boolean {
  const [first] = statement.type === "BlockStatement" ? (statement.body as ProgramNode[]) : [statement];
  return first?.type === "ThrowStatement";
}

/** Whether a literal can only lead to a `throw`, or is compared with `typeof`. Such a literal decides no answer. */
function isHarmless(node: ProgramNode, ancestors: readonly ProgramNode[]): boolean {
  const path = [...ancestors, node];
  const { left, right } = ancestors.at(-1) ?? {};
  if ([left, right].some((side) => (side as ProgramNode | undefined)?.operator === "typeof")) return true;
  return ancestors.some(
    ({ type, test, consequent }, at) =>
      type === "ThrowStatement" ||
      (type === "IfStatement" && test === path[at + 1] && onlyThrows(consequent as ProgramNode)),
  );
}

/** Code that cannot be parsed has no literals. */
export async function literalsIn(code: readonly string[]): Promise<CodeLiterals> {
  const [strings, phrases, areConstant] = [new Set<string>(), new Set<string>(), new Map<string, boolean>()];
  let searchesText = false;
  const addPhrases = (found: readonly string[]) => {
    for (const phrase of found) if (!/^[ -~]{0,2}$/.test(phrase)) phrases.add(phrase);
  };
  function addString(text: string, isList: boolean): void {
    strings.add(text.trim().toLowerCase());
    addPhrases(isList ? wordsOf(withoutSyntax(text)) : runsOf(text));
  }
  function visit(node: ProgramNode, ancestors: readonly ProgramNode[]): void {
    searchesText ||= node.regex !== undefined || SEARCHES.test(methodOf(node) ?? "");
    if (node.type === "ObjectExpression") {
      const fields = (node.properties ?? []).map((field) => [keyOf(field) ?? "", isLiteral(field.value)] as const);
      for (const [key, isConstant] of fields) areConstant.set(key, isConstant && areConstant.get(key) !== false);
      if (fields.every(([, isConstant]) => isConstant)) for (const [key] of fields) addString(key, false);
    }
    if ((node.type !== "Literal" && node.type !== "TemplateElement") || isHarmless(node, ancestors)) return;
    const value = node.type === "Literal" ? node.value : (node.value as { cooked?: string }).cooked;
    const parent = ancestors.at(-1);
    const isCompared =
      /^[=!]==?$/.test(parent?.operator ?? "") || /SwitchCase|ArrayExpression/.test(parent?.type ?? "");
    if (typeof value === "number" && isCodeNumber(value) && isCompared) strings.add(String(value));
    if (node.regex) addPhrases(wordsOf(withoutSyntax(node.regex.pattern)));
    else if (typeof value === "number" && !COMMON_NUMBERS.has(value)) addPhrases(runsOf(String(value)));
    else if (typeof value === "string") addString(value, value.includes("|") || parent?.property?.name === "split");
  }
  for (const cell of code) {
    const parsed = await parseCell(cell).catch(() => undefined);
    if (parsed) walk(parsed.program as Node, visit);
  }
  const constantKeys = new Set([...areConstant].flatMap(([key, isConstant]) => (isConstant ? key : [])));
  return { strings, phrases, constantKeys, searchesText };
}

export const literalsOfProgram = (source: string): Promise<CodeLiterals> => literalsIn([`(${source})`]);
