import { isDeepStrictEqual } from "node:util";
import type { VariablePreview } from "../../core/protocol.js";
import { hasBuiltInDescription, userDescriptionOf } from "../../values/built-in-description.js";
import { findProperty, isObject } from "../../values/kinds.js";
import { isHistory } from "../../values/preview.js";
import { type ShownFunction, shownWithoutSource } from "../../values/preview-context.js";
import type { TraceInput } from "../trace.js";
import type { CurrentOpening } from "./caller-input.js";
import { collapseWhitespace, wordsOfType } from "./wording.js";

// Compares a variable with its preview from release 0.1.0, whose wording may differ from the current preview's.

/** A `<variable>` element in a recorded prompt. */
export interface RecordedPreview {
  readonly kind: string;
  readonly body: string;
}

/** Matches the parts of a preview that come from the value, not from the runtime's wording. */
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
const RUNTIME_MESSAGE = /\b((?:Syntax|Policy|ReturnType|ToolArgument|Validation|\w+Limit)Error\()"(?:[^"\\\n]|\\.)*"/g;
const TYPE_OF_A_SAMPLE = /Type of a sample: .*/;
/** Where a preview is truncated depends on the runtime's wording, so literals near the cut are not compared. */
const ROOM_CHARS = 180;
const LITERALS_NEAR_THE_CUT = 3;

/** A `kind` for the preview of the search function, which a prompt shows in place of a variable's functions. */
export const SEARCH = "search";

export const unescaped = (text: string): string => text.replaceAll("&lt;", "<");

const literalsIn = (text: string): string[] => text.match(LITERAL) ?? [];
const withoutRuntimeMessages = (text: string) => unescaped(text).replace(RUNTIME_MESSAGE, "$1");

/** The literals of a line that would survive truncation under any wording. */
function uncutLiteralsIn(line: string): string[] {
  const all = literalsIn(line.replace(/… [\d,]+/g, "")).filter((literal) => !/…["(]?\)?$/.test(literal));
  return line.length > ROOM_CHARS && line.includes("…") ? all.slice(0, -LITERALS_NEAR_THE_CUT) : all;
}

/** Whether the current preview has all the literals of the recorded one, in the same order. */
function hasSameData(before: string, now: string): boolean {
  const [was, is] = [withoutRuntimeMessages(before), withoutRuntimeMessages(now)];
  // With the same words around the data, nothing was reworded.
  if (was.replace(LITERAL, "") === is.replace(LITERAL, "")) return was === is;
  const [typeBefore, typeNow] = [was, is].map((text) => TYPE_OF_A_SAMPLE.exec(text)?.[0]);
  if (typeBefore && typeNow && wordsOfType(typeBefore) !== wordsOfType(typeNow)) return false;
  const literals = literalsIn(is);
  let at = 0;
  return was
    .replace(TYPE_OF_A_SAMPLE, "")
    .split("\n")
    .flatMap(uncutLiteralsIn)
    .every((literal) => {
      at = literals.indexOf(literal, at) + 1;
      return at > 0;
    });
}

/** Each function's lines begin with its path, and end with its description, which is indented. */
function hasSameFunctions(
  { kind, body }: RecordedPreview,
  { name, functions }: VariablePreview,
  value: unknown,
): boolean {
  const entries = unescaped(body)
    .split(/\n(?=[^\s)\]}>])/)
    .map((entry) => entry.replace(/^(new|async) /, ""));
  const members = entries.flatMap(
    (entry) => (entry.startsWith(`${name}.`) && /^[^.]+\.([\w$]+)/.exec(entry)?.[1]) || [],
  );
  if (!members.every((key) => isObject(value) && (findProperty(value, key) || key in value))) return false;
  const wasShownAs = (path: string, { signature, doc }: ShownFunction) => {
    const own = entries
      .filter((entry) => entry.startsWith(`${path}(`) || entry.startsWith(`${path}<`))
      .map((entry) => /^(.*?)((?:\n(?: {2}[^\n]*)?)*)$/s.exec(entry.slice(path.length)) ?? []);
    if (own.length === 0) return kind === "function";
    const [was, is] = [collapseWhitespace(own.map((parts) => parts[2]).join("\n")), collapseWhitespace(unescaped(doc))];
    // The doc comments of a large class were cut short.
    const sameDoc = kind === "function" || kind === "Object" ? was === is : is.startsWith(was.replace(/…$/, ""));
    return sameDoc && wordsOfType(own.map((parts) => parts[1]).join(" ")) === wordsOfType(unescaped(signature));
  };
  return [...functions].every(
    ([path, shown]) => wasShownAs(path, shown) || wasShownAs(path, shownWithoutSource.get(shown) ?? shown),
  );
}

function showsTheSame(block: RecordedPreview, preview: VariablePreview, value: unknown): boolean {
  const listsMembers = (body: string) => body.split("\n").some((line) => line.startsWith(`${preview.name}.`));
  if (typeof value !== "function" && !listsMembers(block.body)) return hasSameData(block.body, preview.body);
  const [was, is] = [block.body, preview.body].map((body) => body.match(/^\S+ = .*/gm)?.join("\n") ?? "") as [
    string,
    string,
  ];
  return hasSameFunctions(block, preview, value) && hasSameData(was, is);
}

/** Whether a variable is unchanged since it was recorded. `block` is absent if the prompt did not show it. */
export function isSameVariable(before: TraceInput, block: RecordedPreview | undefined, now: CurrentOpening): boolean {
  const { name } = before;
  const value = now.values[name];
  const preview = now.parts.previews.find((shown) => shown.name === name);
  const input = now.inputs.find((one) => one.name === name);
  if (block && preview && unescaped(block.body) === unescaped(preview.body)) return true;
  if (before.digest !== input?.digest) return false;
  if (hasBuiltInDescription(value)) return true;
  const described = typeof value === "function" ? undefined : userDescriptionOf(value);
  if (block && described !== undefined)
    return collapseWhitespace(unescaped(block.body)) === collapseWhitespace(unescaped(described));
  // The hash is of JSON, in which some types look alike. The short previews tell those apart.
  const isData = before.digest !== undefined;
  const withoutDescriptions = (text = "") => (isData ? text : text.replace(/\(.*?\)(?=[,}\]]|$)/gs, ""));
  const [was, is] = [before, input].map((one) =>
    uncutLiteralsIn(withoutRuntimeMessages(withoutDescriptions(one?.preview))),
  );
  const [shorter, longer] = (was && is && was.length > is.length ? [is, was] : [was, is]) as [string[], string[]];
  const cut = before.preview.includes("…");
  if (!isDeepStrictEqual(shorter, cut ? longer.slice(0, shorter.length) : longer)) return false;
  // Release 0.1.0 showed a history as plain data. Its turns were compared when they were replayed.
  if (isHistory(value)) return true;
  return isData || !block || !preview || block.kind === SEARCH || showsTheSame(block, preview, value);
}
