import { readdirSync, readFileSync } from "node:fs";
import { isDeepStrictEqual, types } from "node:util";
import type { OpeningParts } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import type { VariablePreview } from "../../core/protocol.js";
import { hasBuiltInDescription } from "../../values/built-in-description.js";
import { runtimeNoteOf, userAppendedTextOf } from "../../values/describe.js";
import { INPUT_RULES } from "../../values/input-rules.js";
import { ownValue } from "../../values/inspect-short.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import { type ShownFunction, shownWithoutSource } from "../../values/preview-context.js";
import { dataOf } from "../../values/readonly-view.js";
import type { TraceGiven, TraceInput, TraceInvoke, TraceMessage } from "../trace.js";
import { withoutUndefined } from "../tree.js";
import { isRuntimeError, outlineOf } from "./outline.js";
import { collapseWhitespace, removeWording, shortHash, wordsOfType } from "./wording.js";

/** A running invoke's opening prompt, to be compared with a record that another release may have worded. */
export interface CurrentOpening {
  readonly language: string;
  readonly messages: readonly TraceMessage[];
  /** `messages` with their images. */
  readonly source: readonly Message[];
  readonly parts: OpeningParts;
  readonly isInConversation: boolean;
  readonly values: Readonly<Record<string, unknown>>;
  readonly inputs: readonly TraceInput[];
  readonly given: TraceGiven;
}

type OpeningSource = Pick<CurrentOpening, "messages" | "parts" | "values" | "isInConversation">;

export type OpeningChange = { readonly part: string; readonly variable?: string };

export const CALLER_TEXT_CHANGE: OpeningChange = { part: "the caller's own sections, or the type of the result" };
export const variableChange = (variable: string): OpeningChange => ({ part: `the variable ${variable}`, variable });

/** The opening's text without the runtime's wording, and the sections whose wording does not appear at all. */
export function callerTextIn({ messages, parts, isInConversation }: Omit<OpeningSource, "values">) {
  const { wording, previews } = parts;
  // A conversation's earlier messages stay in the words of the release that wrote them, so they count as they are.
  const earlier = isInConversation ? messages.slice(1, -1) : [];
  const textOf = (list: readonly TraceMessage[]) => list.map(({ content }) => content).join("\n");
  let text = textOf(messages.toSpliced(1, earlier.length));
  for (const preview of previews) text = text.replace(preview.text, " ");
  const omitted: string[] = [];
  for (const [name, section] of Object.entries(wording)) {
    const rest = section === "" ? text : removeWording(text, section);
    if (rest === undefined) omitted.push(name);
    text = rest ?? text;
  }
  return { text: collapseWhitespace(`${textOf(earlier)} ${text}`), omitted: omitted.sort() };
}

const hashOfFunction = ({ signature, doc }: ShownFunction) =>
  shortHash(`${wordsOfType(signature)}\n${collapseWhitespace(doc)}`);

function functionsIn({ functions }: VariablePreview): Record<string, string> | undefined {
  const hashes = [...functions].map(([path, shown]) => [path, hashOfFunction(shown)]);
  return hashes.length > 0 ? Object.fromEntries(hashes) : undefined;
}

/** Hashes what the caller passed to an invoke. Only `shown` and `build` depend on a release's wording. */
export function hashCallerInput(opening: OpeningSource): TraceGiven {
  const { parts, values } = opening;
  const { text, omitted } = callerTextIn(opening);
  const previews = new Map(parts.previews.map((preview) => [preview.name, preview]));
  const variables = Object.entries(values).map(([name, value]) => {
    const preview = previews.get(name);
    const shown = preview && { shown: shortHash(preview.body), functions: functionsIn(preview) };
    return withoutUndefined({ name, outline: outlineOf(value) + appendedHash(value), ...shown });
  });
  return withoutUndefined({
    text: text === "" ? undefined : shortHash(text),
    omitted: omitted.length > 0 ? omitted : undefined,
    returns: parts.returns === undefined ? undefined : shortHash(wordsOfType(parts.returns)),
    variables,
    build: previewBuildHash(),
    inputRules: INPUT_RULES,
  });
}

function firstMembers(object: object): unknown[] {
  const keys = Array.isArray(object) ? Array.from(object.slice(0, 100).keys(), String) : Object.keys(object);
  return keys.slice(0, 100).map((key) => ownValue(object, key));
}

/** A hash of the texts that are appended to the previews of a value and its members, which its outline leaves out. */
function appendedHash(value: unknown): string {
  const data = dataOf(value);
  const members = !types.isProxy(data) && (isPlainObject(data) || Array.isArray(data)) ? firstMembers(data) : [];
  const texts = [value, ...members].flatMap((part) => userAppendedTextOf(part) ?? []);
  return texts.length > 0 ? shortHash(JSON.stringify(texts)) : "";
}

/** Whether a preview may show a built-in tool's description, or a note or an error of ours. */
function showsRuntimeWording(value: unknown): boolean {
  const members = isObject(value) ? firstMembers(value) : [];
  const fields = members.flatMap((member) => (isPlainObject(member) ? [ownValue(member, "error")] : []));
  return [value, ...members, ...fields].some(
    (part) => hasBuiltInDescription(part) || isRuntimeError(part) || runtimeNoteOf(part) !== undefined,
  );
}

/** What the caller changed, if anything. The variables' names must already be known to match. */
export function changeInGiven(recorded: TraceInvoke, before: TraceGiven, now: CurrentOpening) {
  const { given, inputs, values, parts } = now;
  const whole = ({ text, omitted, returns }: TraceGiven) => [text, omitted, returns];
  if (!isDeepStrictEqual(whole(before), whole(given))) return CALLER_TEXT_CHANGE;
  const changed = given.variables.find(({ name, shown, outline, functions = {} }) => {
    const earlier = before.variables.find((variable) => variable.name === name);
    // A change that no preview shows is never a divergence.
    if (shown !== undefined && shown === earlier?.shown) return false;
    const sameBuild = given.build !== undefined && given.build === before.build;
    if (shown !== undefined && sameBuild && !showsRuntimeWording(values[name])) return true;
    const digestIn = (list: readonly TraceInput[]) => list.find((input) => input.name === name)?.digest;
    // Releases may differ in which methods they show.
    const sameFunctions = Object.entries(functions).every(([path, hash]) => {
      const recordedHash = earlier?.functions?.[path] ?? hash;
      if (recordedHash === hash) return true;
      const current = parts.previews.find((preview) => preview.name === name)?.functions.get(path);
      const plain = current && shownWithoutSource.get(current);
      return plain !== undefined && recordedHash === hashOfFunction(plain);
    });
    return outline !== earlier?.outline || digestIn(inputs) !== digestIn(recorded.inputs) || !sameFunctions;
  });
  return changed && variableChange(changed.name);
}

/** The folders that decide whether an input file has a note. */
const NOTE_FOLDERS = ["files", "files/table", "files/workbook", "files/parquet"];
/** The folders whose code affects the preview of a variable or a type. */
const PREVIEW_FOLDERS = ["values", "values/schema", "values/source", "protocol", "core", ...NOTE_FOLDERS];

let cachedBuild: { hash: string | undefined } | undefined;

/**
 * A hash of the code that writes previews. While it is unchanged, any change in a preview is the caller's. A version
 * number would not do, since builds from git share one. Undefined in a bundle.
 */
function previewBuildHash(): string | undefined {
  cachedBuild ??= { hash: hashOfCode() };
  return cachedBuild.hash;
}

function hashOfCode(): string | undefined {
  try {
    const texts = PREVIEW_FOLDERS.map((name) => new URL(`../../${name}/`, import.meta.url)).flatMap((folder) =>
      readdirSync(folder)
        .filter((file) => file.endsWith(".js"))
        .sort()
        .map((file) => readFileSync(new URL(file, folder), "utf8")),
    );
    return shortHash(texts.join("\n"));
  } catch {
    return undefined;
  }
}
