import { fingerprint } from "../../core/identity.js";
import type { Message } from "../../core/model.js";
import type { TraceInvoke } from "../trace.js";
import { type Block, isSameVariable, SEARCH, unescaped } from "./first-previews.js";
import { FIRST_PROTOCOL_SECTIONS, FIRST_REPL_SECTIONS } from "./first-wording.js";
import { type Change, inVariable, type Opening, OWN_TEXT, ownTextIn } from "./given.js";
import { squashed, without, wordsOfType } from "./wording.js";

// The first release did not record what an invoke was given apart from its prompt. This reads that out of the prompt,
// whose form in that release is known.

const VARIABLE = /<variable name="([^"]*)" type="([^"]*)">\n(.*?)\n<\/variable>/gs;
const RETURNS = /<returns>\n(.*?)\n<\/returns>/s;

export const isOfFirstRelease = (invoke: TraceInvoke): boolean => invoke.given === undefined;

const textOf = ({ opening }: TraceInvoke) => opening.map(({ content }) => content).join("\n");

/** The preview of each variable. Those that a catalogue of functions left out have that of its search function. */
export function previewsIn(invoke: TraceInvoke): Map<string, Block | undefined> {
  const found = [...textOf(invoke).matchAll(VARIABLE)].map(([, name, kind = "", body = ""]) => ({ name, kind, body }));
  const extra = found.find((block) => !invoke.inputs.some(({ name }) => name === block.name));
  const search = extra && { ...extra, kind: SEARCH };
  return new Map(invoke.inputs.map(({ name }) => [name, found.find((block) => block.name === name) ?? search]));
}

function hasSameText(recorded: TraceInvoke, now: Opening): boolean {
  const { text, omitted } = ownTextIn(now.messages, now.parts);
  // In a protocol of the caller's, all but the REPL's sections is the caller's text.
  const ours = now.parts.wording.role !== undefined;
  let rest = ours ? textOf(recorded).replace(VARIABLE, " ").replace(RETURNS, " ") : textOf(recorded);
  for (const [name, forms] of Object.entries({ ...FIRST_REPL_SECTIONS, ...(ours && FIRST_PROTOCOL_SECTIONS) })) {
    const before = rest;
    for (const form of forms) rest = typeof form === "string" ? (without(rest, form) ?? rest) : rest.replace(form, " ");
    // These two are left out by hooks and by depth as well.
    const comparable = now.parts.wording[name] && name !== "invoke" && name !== "history";
    if (comparable && omitted.includes(name) !== (rest === before)) return false;
  }
  const returns = RETURNS.exec(textOf(recorded))?.[1];
  const [was, is] = [returns, now.parts.returns].map((type) => type && wordsOfType(unescaped(type)));
  return squashed(rest) === text && (was === is || !ours || omitted.includes("returns"));
}

/** For a record whose variables have the same names. */
export function changeSinceFirstRelease(recorded: TraceInvoke, now: Opening): Change | undefined {
  const blocks = previewsIn(recorded);
  const changed = recorded.inputs.find((input) => !isSameVariable(input, blocks.get(input.name), now));
  if (changed) return inVariable(changed.name);
  return hasSameText(recorded, now) ? undefined : OWN_TEXT;
}

/** That release derived the call ids of a root with no key from its prompt. */
export const firstCallIdSeed = (opening: readonly Message[]): string =>
  `${fingerprint([undefined, undefined, opening, undefined])}-0`;
