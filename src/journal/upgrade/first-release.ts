import { fingerprint } from "../../core/identity.js";
import type { Message } from "../../core/model.js";
import type { TraceInvoke } from "../trace.js";
import {
  CALLER_TEXT_CHANGE,
  type CurrentOpening,
  callerTextIn,
  type OpeningChange,
  variableChange,
} from "./caller-input.js";
import { isSameVariable, type RecordedPreview, SEARCH, unescaped } from "./first-previews.js";
import { FIRST_PROTOCOL_SECTIONS, FIRST_REPL_SECTIONS } from "./first-wording.js";
import { collapseWhitespace, removeWording, wordsOfType } from "./wording.js";

// The first release, 0.1.0, did not record `given`. This file recovers the same facts by parsing its prompts.

const VARIABLE = /<variable name="([^"]*)" type="([^"]*)">\n(.*?)\n<\/variable>/gs;
const RETURNS = /<returns>\n(.*?)\n<\/returns>/s;

export const isOfFirstRelease = (invoke: TraceInvoke): boolean => invoke.given === undefined;

const textOf = ({ opening }: TraceInvoke) => opening.map(({ content }) => content).join("\n");

/** The preview of each variable. A variable that the function catalogue left out gets the search function's. */
export function previewsIn(invoke: TraceInvoke): Map<string, RecordedPreview | undefined> {
  const found = [...textOf(invoke).matchAll(VARIABLE)].map(([, name, kind = "", body = ""]) => ({ name, kind, body }));
  const extra = found.find((block) => !invoke.inputs.some(({ name }) => name === block.name));
  const search = extra && { ...extra, kind: SEARCH };
  return new Map(invoke.inputs.map(({ name }) => [name, found.find((block) => block.name === name) ?? search]));
}

function hasSameText(recorded: TraceInvoke, now: CurrentOpening): boolean {
  const { text, omitted } = callerTextIn(now);
  // Under a custom protocol, everything but the REPL's sections is the caller's text.
  const ours = now.parts.wording.role !== undefined;
  let rest = ours ? textOf(recorded).replace(VARIABLE, " ").replace(RETURNS, " ") : textOf(recorded);
  for (const [name, forms] of Object.entries({ ...FIRST_REPL_SECTIONS, ...(ours && FIRST_PROTOCOL_SECTIONS) })) {
    const before = rest;
    for (const form of forms)
      rest = typeof form === "string" ? (removeWording(rest, form) ?? rest) : rest.replace(form, " ");
    // A hook or the depth can also remove these two sections, so their absence is not the caller's change.
    const comparable = now.parts.wording[name] && name !== "invoke" && name !== "history";
    if (comparable && omitted.includes(name) !== (rest === before)) return false;
  }
  const returns = RETURNS.exec(textOf(recorded))?.[1];
  const [was, is] = [returns, now.parts.returns].map((type) => type && wordsOfType(unescaped(type)));
  return collapseWhitespace(rest) === text && (was === is || !ours || omitted.includes("returns"));
}

/** What the caller changed, if anything. The variables' names must already be known to match. */
export function changeSinceFirstRelease(recorded: TraceInvoke, now: CurrentOpening): OpeningChange | undefined {
  const blocks = previewsIn(recorded);
  const changed = recorded.inputs.find((input) => !isSameVariable(input, blocks.get(input.name), now));
  if (changed) return variableChange(changed.name);
  return hasSameText(recorded, now) ? undefined : CALLER_TEXT_CHANGE;
}

/** Release 0.1.0 derived the call ids of a root with no key from its prompt. */
export const firstCallIdSeed = (opening: readonly Message[]): string =>
  `${fingerprint([undefined, undefined, opening, undefined])}-0`;
