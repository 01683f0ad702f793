import { isAgentMade } from "./agent-code.js";
import { hasBuiltInDescription } from "./built-in-description.js";
import { declaredSignature, descriptionOf, isTool } from "./describe.js";
import { handleKind } from "./handles.js";
import { kindOf } from "./infer-type.js";
import { accessorText, GETTER, type InspectOptions, inspectBounded, ownValue } from "./inspect-short.js";
import { isObject, isPlainObject } from "./kinds.js";
import { memberValue } from "./own-members.js";
import { attachImage, type PreviewContext } from "./preview-context.js";
import { unwrapFunction } from "./schema/function-wrappers.js";
import { type FunctionSignature, signatureOf } from "./signature.js";
import { clip, formatCount } from "./text.js";

const MAX_MEMBERS = 100;
/** A library's class can have pages of doc comments. Above this total, each is cut to its first sentence. */
const MAX_INSTANCE_CHARS = 6_000;
const MAX_SENTENCE_CHARS = 160;
const FIELD_LIMITS = { chars: 200, items: 10, stringChars: 200, depth: 4 };
const PREFIXES = { class: "new ", "async function": "async ", function: "" };
const NO_PARAMETERS = { generics: "", parameters: [], result: "", doc: undefined };

const indented = (text: string | undefined) => (text ? [text.replace(/^(?=.)/gm, "  ")] : []);

export function holdsFunctions(record: Record<string, unknown>, depth = 0): boolean {
  return Object.keys(record)
    .slice(0, MAX_MEMBERS)
    .map((key) => memberValue(record, key))
    .some((member) => typeof member === "function" || (depth === 0 && isNamespace(member)));
}

const isNamespace = (value: unknown): value is Record<string, unknown> =>
  isPlainObject(value) && descriptionOf(value) === undefined && !handleKind(value) && holdsFunctions(value, 1);

function addTypes(types: readonly string[] | undefined, context: PreviewContext): void {
  for (const type of types ?? []) context.types.add(type);
}

/** The signature and documentation of a function, a tool or a class. */
export async function callableLines(
  name: string,
  given: object,
  context: PreviewContext,
  nested = false,
): Promise<string[]> {
  const fn = unwrapFunction(given);
  const described = descriptionOf(given) ?? descriptionOf(fn);
  const declared = await declaredSignature(fn, context);
  if (declared) {
    if (!hasBuiltInDescription(given)) context.functions.set(name, { signature: declared, doc: described ?? "" });
    return [`${name}${declared}`, ...indented(described)];
  }

  const signature = await signatureOf(fn, context.readSources);
  const isClass = signature.kind === "class";
  const prototype = isClass && !isAgentMade(fn) ? ownValue(fn, "prototype") : undefined;
  const classes = isObject(prototype) ? await classesOf(prototype, context) : [];
  const { forms, types } = [signature, ...classes].find(({ forms }) => forms.length > 0) ?? signature;
  addTypes(types, context);
  context.functions.set(name, {
    signature: forms.map(({ generics, parameters, result }) => `${generics}(${parameters})${result}`).join("\n"),
    doc: described ?? [...forms.map(({ doc }) => doc), isClass ? signature.owner?.doc : ""].join("\n"),
  });
  const lines = (forms.length > 0 ? forms : [NO_PARAMETERS]).flatMap(({ generics, parameters, result, doc }) => [
    `${PREFIXES[signature.kind]}${name}${generics}(${parameters.join(", ")})${result}`,
    ...indented(described === undefined ? doc : undefined),
  ]);
  if (described !== undefined) return [...lines, ...indented(described)];
  if (!isClass) return lines;
  lines.push(...indented(signature.owner?.doc));
  if (!isObject(prototype) || nested) return lines;

  const isHidden = hiddenKeyTest(classes, context);
  const statics = Object.getOwnPropertyNames(fn).filter((key) => typeof ownValue(fn, key) === "function");
  for (const key of statics.filter((key) => !isHidden(key)).slice(0, MAX_MEMBERS)) {
    lines.push(...(await callableLines(name + accessorText(key), ownValue(fn, key) as object, context, true)));
  }
  const fields = classes.flatMap(({ owner }) => [...(owner?.fields.keys() ?? [])]);
  const members = membersOf(prototype, isHidden);
  for (const key of fields) if (!members.has(key) && !isHidden(key)) members.set(key, GETTER);
  return [...lines, ...(await instanceLines("instance", members, classes, context))];
}

/** A line for each method and field of an object. */
export async function objectLines(name: string, object: object, context: PreviewContext): Promise<string[]> {
  if (isPlainObject(object)) return recordLines(name, object, context, false);
  const classes = isAgentMade(object) ? [] : await classesOf(Object.getPrototypeOf(object), context);
  const lines = await instanceLines(name, membersOf(object, hiddenKeyTest(classes, context)), classes, context);
  return [classes[0]?.owner?.doc ?? [], lines].flat();
}

/** The signatures of the classes along a prototype chain. */
async function classesOf(prototype: object | null, { readSources }: PreviewContext): Promise<FunctionSignature[]> {
  const classes: FunctionSignature[] = [];
  for (let holder = prototype; holder && holder !== Object.prototype; holder = Object.getPrototypeOf(holder)) {
    const ctor = ownValue(holder, "constructor");
    const signature = typeof ctor === "function" ? await signatureOf(ctor, readSources) : undefined;
    if (signature?.kind === "class") classes.push(signature);
  }
  return classes;
}

const hiddenKeyTest =
  (classes: readonly FunctionSignature[], { hides }: PreviewContext) =>
  (key: string) =>
    key === "constructor" ||
    key.startsWith("_") ||
    !!hides?.(key) ||
    classes.some(({ owner }) => owner?.hidden.has(key));

function membersOf(object: object, isHidden: (key: string) => boolean): Map<string, unknown> {
  const members = new Map<string, unknown>();
  let holder: object | null = object;
  for (; holder && holder !== Object.prototype; holder = Object.getPrototypeOf(holder)) {
    for (const key of Object.getOwnPropertyNames(holder)) {
      if (members.has(key) || isHidden(key)) continue;
      members.set(key, members.size < MAX_MEMBERS ? memberValue(holder, key) : undefined);
    }
  }
  return members;
}

const omittedLine = ({ size }: Map<string, unknown>) =>
  size > MAX_MEMBERS ? [`… ${formatCount(size - MAX_MEMBERS)} more members`] : [];

/** An instance's fields show only their type, since their values may be secrets. */
async function instanceLines(
  name: string,
  members: Map<string, unknown>,
  classes: FunctionSignature[],
  context: PreviewContext,
) {
  const fieldLines = (path: string, key: string, value: unknown) => {
    const declaring = classes.find(({ owner }) => owner?.fields.has(key));
    const field = declaring?.owner?.fields.get(key);
    if (field?.type) addTypes(declaring?.fieldTypes, context);
    return [path + (field?.type || `: ${kindOf(value)}`), ...indented(field?.doc)];
  };
  const [whole, brief]: [string[], string[]] = [[], []];
  for (const [key, value] of [...members].slice(0, MAX_MEMBERS)) {
    const path = name + accessorText(key);
    const isMethod = typeof value === "function";
    const lines = isMethod ? await callableLines(path, value, context, true) : fieldLines(path, key, value);
    whole.push(...lines);
    brief.push(...(descriptionOf(value) === undefined ? lines.map(firstSentence) : lines));
  }
  const chars = whole.reduce((sum, line) => sum + line.length, 0);
  return [...(chars > MAX_INSTANCE_CHARS ? brief : whole), ...omittedLine(members)];
}

function firstSentence(line: string): string {
  if (!line.startsWith("  ")) return line;
  const [sentence = ""] = line.trim().split(/(?<=\.)\s|\n\s*[\n@]/, 1);
  return `  ${clip(sentence.replace(/\s+/g, " "), MAX_SENTENCE_CHARS)}`;
}

async function recordLines(name: string, record: object, context: PreviewContext, nested: boolean): Promise<string[]> {
  const { hides, images } = context;
  const inspectOptions: InspectOptions = { ...FIELD_LIMITS, hides, image: (image) => attachImage(images, image) };
  const isPrivate = hiddenKeyTest([], context);
  // A tool is shown even if its name begins with an underscore, since it is meant to be called.
  const members = membersOf(record, (key) => isPrivate(key) && (!!hides?.(key) || !isTool(ownValue(record, key))));
  const lines: string[] = [];
  for (const [key, value] of [...members].slice(0, MAX_MEMBERS)) {
    const path = name + accessorText(key);
    if (typeof value === "function") lines.push(...(await callableLines(path, value, context, true)));
    else if (value === GETTER) lines.push(`${path}: unknown`);
    else if (!nested && isNamespace(value)) lines.push(...(await recordLines(path, value, context, true)));
    else lines.push(`${path} = ${inspectBounded(value, inspectOptions).text}`);
  }
  return [...(await literalDoc(members, context)), ...lines, ...omittedLine(members)];
}

/** The doc comment of an object literal, found through the source of the functions that are defined in it. */
async function literalDoc(members: Map<string, unknown>, { readSources }: PreviewContext): Promise<string[]> {
  const functions = [...members.values()].filter((member) => typeof member === "function" && !isTool(member));
  const signatures = await Promise.all(functions.map((fn) => signatureOf(fn as object, readSources)));
  const owners = new Set(signatures.map(({ kind, owner }) => (kind === "class" ? undefined : owner)));
  const [owner] = owners;
  return owners.size === 1 && owner?.doc ? [owner.doc] : [];
}
