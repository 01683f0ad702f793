import { isDeepStrictEqual } from "node:util";
import type { OpeningParts } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import type { VariablePreview } from "../../core/protocol.js";
import { hasBuiltInDescription } from "../../values/built-in.js";
import { ownValue } from "../../values/inspect-short.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import type { TraceGiven, TraceInput, TraceInvoke, TraceMessage } from "../trace.js";
import { withoutUndefined } from "../tree.js";
import { previewBuild } from "./build.js";
import { isOurError, outlineOf } from "./outline.js";
import { shortHash, squashed, without, wordsOfType } from "./wording.js";

/** How an invoke opens now, to be compared with a record that another release may have worded. */
export interface Opening {
  readonly language: string;
  readonly messages: readonly TraceMessage[];
  /** The same, with their pictures. */
  readonly source: readonly Message[];
  readonly parts: OpeningParts;
  readonly values: Readonly<Record<string, unknown>>;
  readonly inputs: readonly TraceInput[];
  readonly given: TraceGiven;
}

export type Change = { readonly part: string; readonly variable?: string };

export const OWN_TEXT: Change = { part: "the caller's own sections, or the type of the result" };
export const inVariable = (variable: string): Change => ({ part: `the variable ${variable}`, variable });

/** The text that is left of the opening messages without the runtime's, and the sections of which nothing was there. */
export function ownTextIn(messages: readonly TraceMessage[], { wording, previews }: OpeningParts) {
  let text = messages.map(({ content }) => content).join("\n");
  for (const preview of previews) text = text.replace(preview.text, " ");
  const omitted: string[] = [];
  for (const [name, section] of Object.entries(wording)) {
    const rest = section === "" ? text : without(text, section);
    if (rest === undefined) omitted.push(name);
    text = rest ?? text;
  }
  return { text: squashed(text), omitted: omitted.sort() };
}

function functionsIn({ functions }: VariablePreview): Record<string, string> | undefined {
  const hashes = [...functions].map(([path, { signature, doc }]) => [
    path,
    shortHash(`${wordsOfType(signature)}\n${squashed(doc)}`),
  ]);
  return hashes.length > 0 ? Object.fromEntries(hashes) : undefined;
}

/** What the caller gave an invoke, as hashes. Only `shown` and `build` depend on a release's wording. */
export function givenIn({ messages, parts, values }: Pick<Opening, "messages" | "parts" | "values">): TraceGiven {
  const { text, omitted } = ownTextIn(messages, parts);
  const previews = new Map(parts.previews.map((preview) => [preview.name, preview]));
  const variables = Object.entries(values).map(([name, value]) => {
    const preview = previews.get(name);
    const shown = preview && { shown: shortHash(preview.body), functions: functionsIn(preview) };
    return withoutUndefined({ name, outline: outlineOf(value), ...shown });
  });
  return withoutUndefined({
    text: text === "" ? undefined : shortHash(text),
    omitted: omitted.length > 0 ? omitted : undefined,
    returns: parts.returns === undefined ? undefined : shortHash(wordsOfType(parts.returns)),
    variables,
    build: previewBuild(),
  });
}

function firstMembers(object: object): unknown[] {
  const keys = Array.isArray(object) ? Array.from(object.slice(0, 100).keys(), String) : Object.keys(object);
  return keys.slice(0, 100).map((key) => ownValue(object, key));
}

/** Whether a preview may show a built-in tool's description or an error of ours. The build's hash covers neither. */
function showsOurWords(value: unknown): boolean {
  const members = isObject(value) ? firstMembers(value) : [];
  const fields = members.flatMap((member) => (isPlainObject(member) ? [ownValue(member, "error")] : []));
  return [value, ...members, ...fields].some((part) => hasBuiltInDescription(part) || isOurError(part));
}

/** For a record that has `given`, and whose variables have the same names. */
export function changeInGiven(recorded: TraceInvoke, before: TraceGiven, { given, inputs, values }: Opening) {
  const whole = ({ text, omitted, returns }: TraceGiven) => [text, omitted, returns];
  if (!isDeepStrictEqual(whole(before), whole(given))) return OWN_TEXT;
  const changed = given.variables.find(({ name, shown, outline, functions = {} }) => {
    const earlier = before.variables.find((variable) => variable.name === name);
    // What no preview shows may change, as it may when the wording is the same.
    if (shown !== undefined && shown === earlier?.shown) return false;
    const sameBuild = given.build !== undefined && given.build === before.build;
    if (shown !== undefined && sameBuild && !showsOurWords(values[name])) return true;
    const digestIn = (list: readonly TraceInput[]) => list.find((input) => input.name === name)?.digest;
    // Releases may differ in which methods they show.
    const sameFunctions = Object.entries(functions).every(
      ([path, hash]) => (earlier?.functions?.[path] ?? hash) === hash,
    );
    return outline !== earlier?.outline || digestIn(inputs) !== digestIn(recorded.inputs) || !sameFunctions;
  });
  return changed && inVariable(changed.name);
}
