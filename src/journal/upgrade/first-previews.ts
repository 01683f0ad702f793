import { isDeepStrictEqual } from "node:util";
import type { VariablePreview } from "../../core/protocol.js";
import { hasBuiltInDescription, ownDescriptionOf } from "../../values/built-in.js";
import { findProperty, isObject } from "../../values/kinds.js";
import type { TraceInput } from "../trace.js";
import type { Opening } from "./given.js";
import { squashed, wordsOfType } from "./wording.js";

// Compares a variable with the preview that the first release wrote of it, which today's may word otherwise.

export interface Block {
  readonly kind: string;
  readonly body: string;
}

/** The parts of a preview that are the value's own. */
const LITERAL = new RegExp(
  [
    /"(?:[^"\\\n]|\\.)*"/,
    /(?<=[ [{])\((?!function\)|getter\)|an? \w+\)|attached |image)[^()\n]+\)(?=[,}\]])/,
    /-?\d(?:[\d,]*\d)?(?:\.\d+)?n?/,
    /\b(?:true|false|null|undefined|\w*Error(?=\())\b/,
    /[\w$]+(?=: )/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);
/** The message of an error that the runtime worded, as in a `__history__` that was passed on. */
const OUR_MESSAGE = /\b((?:Syntax|Policy|ReturnType|ToolArgument|Validation|\w+Limit)Error\()"(?:[^"\\\n]|\\.)*"/g;
const TYPE_OF_A_SAMPLE = /Type of a sample: .*/;
/** Where a preview runs out of room depends on how long the runtime's words in it are. */
const ROOM_CHARS = 180;
const LITERALS_NEAR_THE_CUT = 3;

/** In place of a kind: the block is that of the function which searches for the variable's functions. */
export const SEARCH = "search";

export const unescaped = (text: string): string => text.replaceAll("&lt;", "<");

const literalsIn = (text: string): string[] => text.match(LITERAL) ?? [];
const withoutOurs = (text: string) => unescaped(text).replace(OUR_MESSAGE, "$1");

/** Those that any wording has room for. */
function sureLiteralsIn(line: string): string[] {
  const all = literalsIn(line.replace(/… [\d,]+/g, "")).filter((literal) => !/…["(]?\)?$/.test(literal));
  return line.length > ROOM_CHARS && line.includes("…") ? all.slice(0, -LITERALS_NEAR_THE_CUT) : all;
}

/** Whether today's text has all the data of the old one, in that order. */
function hasSameData(before: string, now: string): boolean {
  const [was, is] = [withoutOurs(before), withoutOurs(now)];
  // With the same words around the data, nothing was reworded.
  if (was.replace(LITERAL, "") === is.replace(LITERAL, "")) return was === is;
  const [typeBefore, typeNow] = [was, is].map((text) => TYPE_OF_A_SAMPLE.exec(text)?.[0]);
  if (typeBefore && typeNow && wordsOfType(typeBefore) !== wordsOfType(typeNow)) return false;
  const literals = literalsIn(is);
  let at = 0;
  return was
    .replace(TYPE_OF_A_SAMPLE, "")
    .split("\n")
    .flatMap(sureLiteralsIn)
    .every((literal) => {
      at = literals.indexOf(literal, at) + 1;
      return at > 0;
    });
}

/** Each function's lines begin with its path, and end with its description, which is indented. */
function hasSameFunctions({ kind, body }: Block, { name, functions }: VariablePreview, value: unknown): boolean {
  const entries = unescaped(body)
    .split(/\n(?=[^\s)\]}>])/)
    .map((entry) => entry.replace(/^(new|async) /, ""));
  const members = entries.flatMap(
    (entry) => (entry.startsWith(`${name}.`) && /^[^.]+\.([\w$]+)/.exec(entry)?.[1]) || [],
  );
  if (!members.every((key) => isObject(value) && (findProperty(value, key) || key in value))) return false;
  return [...functions].every(([path, { signature, doc }]) => {
    const own = entries
      .filter((entry) => entry.startsWith(`${path}(`) || entry.startsWith(`${path}<`))
      .map((entry) => /^(.*?)((?:\n(?: {2}[^\n]*)?)*)$/s.exec(entry.slice(path.length)) ?? []);
    if (own.length === 0) return kind === "function";
    const [was, is] = [squashed(own.map((parts) => parts[2]).join("\n")), squashed(unescaped(doc))];
    // The doc comments of a large class were cut short.
    const sameDoc = kind === "function" || kind === "Object" ? was === is : is.startsWith(was.replace(/…$/, ""));
    return sameDoc && wordsOfType(own.map((parts) => parts[1]).join(" ")) === wordsOfType(unescaped(signature));
  });
}

function showsTheSame(block: Block, preview: VariablePreview, value: unknown): boolean {
  const listsMembers = (body: string) => body.split("\n").some((line) => line.startsWith(`${preview.name}.`));
  if (typeof value !== "function" && !listsMembers(block.body)) return hasSameData(block.body, preview.body);
  const [was, is] = [block.body, preview.body].map((body) => body.match(/^\S+ = .*/gm)?.join("\n") ?? "") as [
    string,
    string,
  ];
  return hasSameFunctions(block, preview, value) && hasSameData(was, is);
}

/** `block` is absent if the prompt did not show the variable. */
export function isSameVariable(before: TraceInput, block: Block | undefined, now: Opening): boolean {
  const { name } = before;
  const value = now.values[name];
  const preview = now.parts.previews.find((shown) => shown.name === name);
  const input = now.inputs.find((one) => one.name === name);
  if (block && preview && unescaped(block.body) === unescaped(preview.body)) return true;
  if (before.digest !== input?.digest) return false;
  if (hasBuiltInDescription(value)) return true;
  const described = typeof value === "function" ? undefined : ownDescriptionOf(value);
  if (block && described !== undefined) return squashed(unescaped(block.body)) === squashed(unescaped(described));
  // The hash is of JSON, in which some types look alike. The short previews tell those apart.
  const isData = before.digest !== undefined;
  const withoutDescriptions = (text = "") => (isData ? text : text.replace(/\(.*?\)(?=[,}\]]|$)/gs, ""));
  const [was, is] = [before, input].map((one) => sureLiteralsIn(withoutOurs(withoutDescriptions(one?.preview))));
  const [shorter, longer] = (was && is && was.length > is.length ? [is, was] : [was, is]) as [string[], string[]];
  const cut = before.preview.includes("…");
  if (!isDeepStrictEqual(shorter, cut ? longer.slice(0, shorter.length) : longer)) return false;
  return isData || !block || !preview || block.kind === SEARCH || showsTheSame(block, preview, value);
}
