import { isDeepStrictEqual } from "node:util";
import { fingerprint } from "../../core/identity.js";
import type { Message } from "../../core/model.js";
import type { VariablePreview } from "../../core/protocol.js";
import { ownDescriptionOf } from "../../values/built-in.js";
import type { TraceInput, TraceInvoke } from "../trace.js";
import { FIRST_PROTOCOL_SECTIONS, FIRST_REPL_SECTIONS } from "./first-wording.js";
import { type Change, inVariable, type Opening, OWN_TEXT, ownTextIn } from "./given.js";
import { squashed, without, wordsOfType } from "./wording.js";

// The first release did not record what an invoke was given apart from its prompt. This reads that out of the prompt,
// whose form in that release is known.

const VARIABLE = /<variable name="([^"]*)" type="([^"]*)">\n(.*?)\n<\/variable>/gs;
const RETURNS = /<returns>\n(.*?)\n<\/returns>/s;
/** A string, a number or a key, as in a preview of data. */
const LITERAL = /"(?:[^"\\\n]|\\.)*"|-?\d[\d,]*\d(?:\.\d+)?|-?\d(?:\.\d+)?|\b(?:true|false|null)\b|[\w$]+(?=: )/g;

export const isOfFirstRelease = (invoke: TraceInvoke): boolean => invoke.given === undefined;

const textOf = ({ opening }: TraceInvoke) => opening.map(({ content }) => content).join("\n");
const unescaped = (text: string) => text.replaceAll("&lt;", "<");

interface Block {
  readonly kind: string;
  readonly body: string;
}

/** The preview of each variable. Those that a catalogue of functions left out have that of its search function. */
export function previewsIn(invoke: TraceInvoke): Map<string, Block | undefined> {
  const found = [...textOf(invoke).matchAll(VARIABLE)].map(([, name, kind = "", body = ""]) => ({ name, kind, body }));
  const search = found.find((block) => !invoke.inputs.some(({ name }) => name === block.name));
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

/** Each function's lines begin with its path, and end with its description, which is indented. */
function hasSameFunctions({ kind, body }: Block, { functions }: VariablePreview): boolean {
  const entries = unescaped(body).split(/\n(?=[^\s)\]}>])/);
  return [...functions].every(([path, { signature, doc }]) => {
    const own = entries
      .map((entry) => entry.replace(/^(new|async) /, ""))
      .filter((entry) => entry.startsWith(`${path}(`) || entry.startsWith(`${path}<`))
      .map((entry) => /^(.*?)((?:\n(?: {2}[^\n]*)?)*)$/s.exec(entry.slice(path.length)) ?? []);
    // Of a class, releases may show other methods, and less of their doc comments.
    const ofClass = kind !== "function" && kind !== "Object";
    if (own.length === 0) return ofClass || kind === "function";
    const [was, is] = [squashed(own.map((parts) => parts[2]).join("\n")), squashed(unescaped(doc))];
    const sameDoc = ofClass ? is.startsWith(was.replace(/…$/, "")) : was === is;
    return sameDoc && wordsOfType(own.map((parts) => parts[1]).join(" ")) === wordsOfType(unescaped(signature));
  });
}

const literalsIn = (text: string): string[] => text.match(LITERAL) ?? [];

/** Whether the preview of today has all the data that the old one had, in that order. */
function showsSameData({ kind, body }: Block, preview: VariablePreview): boolean {
  const listsMembers = body.split("\n").some((line) => line.startsWith(`${preview.name}.`));
  const data = listsMembers ? body.split("\n").filter((line) => /^\S+ = /.test(line)) : [body];
  const isData = /^(Object|Map|Set|string|\w*Array|Buffer)$/.test(kind);
  const now = literalsIn(preview.body);
  let at = 0;
  return literalsIn(isData ? data.join("\n").replace(/Type of a sample: .*/, "") : "").every((literal) => {
    at = now.indexOf(literal, at) + 1;
    return at > 0;
  });
}

function isSameVariable(before: TraceInput, block: Block | undefined, now: Opening): boolean {
  const { name } = before;
  const preview = now.parts.previews.find((shown) => shown.name === name);
  const input = now.inputs.find((one) => one.name === name);
  if (block && preview && unescaped(block.body) === unescaped(preview.body)) return true;
  if (before.digest !== input?.digest) return false;
  const value = now.values[name];
  const described = typeof value === "function" ? undefined : ownDescriptionOf(value);
  if (block && described !== undefined) return squashed(unescaped(block.body)) === squashed(unescaped(described));
  if (before.digest !== undefined) return true;
  // A description is compared whole below, and this short preview has only its start.
  const [was, is] = [before, input].map((one) => literalsIn(one?.preview.replace(/\(.*?\)(?=[,}\]]|$)/gs, "") ?? ""));
  if (!isDeepStrictEqual(was, is)) return false;
  return !block || !preview || (hasSameFunctions(block, preview) && showsSameData(block, preview));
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
