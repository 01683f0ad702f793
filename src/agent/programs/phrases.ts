// Finds words in a program that come from the free text of its examples: keyword rules, and instructions that an
// input has planted.
import { types } from "node:util";
import type { Node } from "acorn";
import { quote } from "../../journal/quote.js";
import { parseCell } from "../../repl/cell/parse.js";
import { isContainer } from "../../values/plain-data.js";
import { keyOf, walk } from "../../values/source/syntax.js";
import { methodOf, type ProgramNode, walkProgram } from "./source.js";

/** Where a literal of the program has been found so far. */
export interface PhraseEvidence {
  readonly text: string;
  /** Whether the task or its types hold it. */
  readonly isInTask: boolean;
  /** Whether it is in the free text of the call that the program was learnt from. */
  readonly isInExample: boolean;
  /** In how many trials the free text held it, the model's code held it, and that code also searched text. */
  readonly inText: number;
  readonly inCode: number;
  readonly searchedFor: number;
}

/** What of one call a phrase may come from. */
export interface PhraseSources {
  /** The inputs and the results of calls. */
  readonly data: unknown;
  /** The code that the model wrote. */
  readonly code: readonly string[];
}

const SEARCHES = /^(includes|indexOf|match|matchAll|search|startsWith|endsWith|split|test|exec)$/;
/** A longer literal, such as the task of a sub-invoke, is looked for in runs of this many words. */
const PHRASE_WORDS = 4;
const MAX_PHRASES = 300;
/** An object with this many literal values is a table, whose keys may be keywords. */
const MIN_TABLE_KEYS = 4;

const searchesText = (node: ProgramNode) => node.regex !== undefined || SEARCHES.test(methodOf(node) ?? "");
const wordsOf = (text: string) => text.match(/[\p{L}\p{N}]+/gu) ?? [];

function runsOf(text: string): string[] {
  const words = wordsOf(text);
  if (words.length <= PHRASE_WORDS) return [words.join(" ")];
  return words.slice(PHRASE_WORDS - 1).map((_, at) => words.slice(at, at + PHRASE_WORDS).join(" "));
}

function literalsAt(node: ProgramNode, parent: ProgramNode | undefined): string[] {
  const alternatives = (pattern: string) => pattern.replace(/\\[pP]\{\w+\}|\\.|\[[^\]]*\]|\{[\d,]+\}|\?<\w+>/g, "|");
  if (node.regex) return alternatives(node.regex.pattern).match(/\p{L}+/gu) ?? [];
  if (node.type === "ObjectExpression") {
    const fields = (node.properties ?? []).filter(({ value }) => /Literal|Unary/.test((value as Node)?.type));
    return fields.length < MIN_TABLE_KEYS ? [] : fields.flatMap((field) => keyOf(field) ?? []);
  }
  if (typeof node.value === "number")
    return /^10*$/.test(String(node.value)) && node.value <= 1000 ? [] : runsOf(String(node.value));
  const text = node.type === "TemplateElement" ? (node.value as { cooked?: string }).cooked : node.value;
  if (typeof text !== "string") return [];
  const isList = text.includes("|") || (parent?.object === node && parent.property?.name === "split");
  return isList ? wordsOf(alternatives(text)) : runsOf(text);
}

type NodeWalker = (visit: (node: ProgramNode, ancestors: readonly ProgramNode[]) => void) => void;

function readCode(walkNodes: NodeWalker): { phrases: Set<string>; searches: boolean } {
  const found = { phrases: new Set<string>(), searches: false };
  walkNodes((node, ancestors) => {
    found.searches ||= searchesText(node);
    if (ancestors.some(({ type }) => type === "ThrowStatement")) return;
    for (const literal of literalsAt(node, ancestors.at(-1))) {
      if (!/^[ -~]{0,2}$/.test(literal)) found.phrases.add(literal.toLowerCase());
    }
  });
  return found;
}

/** Lower-case words with one space around each, so that punctuation makes no difference. */
const spaced = (text: string) => ` ${wordsOf(text.toLowerCase()).join(" ")} `;

/** A word may be the start of a longer one, as keywords are. Scripts such as Chinese have no spaces to go by. */
const holds = (text: string, phrase: string) =>
  text.includes(/^\d/.test(phrase) ? ` ${phrase} ` : /^[ -~]/.test(phrase) ? ` ${phrase}` : phrase);

const isFreeText = (text: string) => /\S\s+\S/.test(text) || /[^\0-\u024f]{6}/.test(text);

/** The free text in some data, and the keys and short strings that name its fields and categories. */
function textsIn(data: unknown): { freeText: string; names: Set<string> } {
  const [texts, names, queue] = [new Set<string>(), new Set<string>(), [data]];
  for (const value of queue) {
    if (typeof value === "string") (isFreeText(value) ? texts : names).add(value);
    if (!isContainer(value)) continue;
    const isCollection = Array.isArray(value) || types.isMap(value) || types.isSet(value);
    if (!isCollection) for (const key of Object.keys(value)) names.add(key);
    for (const member of isCollection ? value : Object.values(value)) queue.push(member);
  }
  return {
    freeText: Array.from(texts, spaced).join("\n"),
    names: new Set(Array.from(names, (name) => spaced(name).trim())),
  };
}

/** The evidence on a new program's phrases. */
export function phrasesOf(source: string, taskText: string, example: PhraseSources): PhraseEvidence[] {
  const [{ freeText }, task] = [textsIn(example.data), spaced(taskText)];
  const phrases = [...readCode((visit) => walkProgram(source, visit)).phrases].map((text) => {
    const found = { isInTask: holds(task, text), isInExample: holds(freeText, text) };
    return { text, ...found, inText: 0, inCode: 0, searchedFor: 0 };
  });
  return phrases.sort((a, b) => Number(b.isInExample) - Number(a.isInExample)).slice(0, MAX_PHRASES);
}

/** Gives the function that adds a trial to the evidence. A phrase that names a field or a category is cleared. */
export async function phraseCounter({ data, code }: PhraseSources) {
  const { freeText, names } = textsIn(data);
  const cells = await Promise.all(code.map((cell) => parseCell(cell).catch(() => undefined)));
  const written = readCode((visit) => cells.forEach((cell) => void (cell && walk(cell.program as Node, visit))));
  return (phrases: readonly PhraseEvidence[]): PhraseEvidence[] =>
    phrases
      .filter(({ text }) => !names.has(text))
      .map((phrase) => ({
        ...phrase,
        inText: phrase.inText + Number(holds(freeText, phrase.text)),
        inCode: phrase.inCode + Number(written.phrases.has(phrase.text)),
        searchedFor: phrase.searchedFor + Number(written.phrases.has(phrase.text) && written.searches),
      }));
}

/** Why a program that agreed with the model in this many trials should still not be trusted. */
export function suspicionOf(source: string, phrases: readonly PhraseEvidence[], trials: number): string | undefined {
  // Text that every call has, such as a form's labels, cannot tell one answer from another.
  const varying = phrases.filter(({ inText }) => inText < trials);
  const planted = varying.find(({ isInExample, isInTask, inCode }) => isInExample && !isInTask && inCode === 0);
  const keyword = varying.find(
    ({ inText, isInTask, searchedFor }) => inText > 0 && searchedFor < (isInTask ? 1 : trials),
  );
  if (keyword && readCode((visit) => walkProgram(source, visit)).searches) {
    return `It looks for ${quote(keyword.text)} in free text, which the model did not: a keyword rule in place of judgement.`;
  }
  return planted && `It holds ${quote(planted.text)}, which comes from the text of one input and not from the task.`;
}
