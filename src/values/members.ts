import { types as valueTypes } from "node:util";
import { isAgentMade } from "./agent-code.js";
import { hasBuiltInDescription } from "./built-in-description.js";
import { appendedTextOf, declaredSignature, descriptionOf, isTool } from "./describe.js";
import { docSummary, firstSentence } from "./doc-summary.js";
import { handleKind } from "./handles.js";
import { kindOf } from "./infer-type.js";
import { accessorText, GETTER, type InspectOptions, inspectBounded, ownValue } from "./inspect-short.js";
import { previewedInstance, previewedValue } from "./instances.js";
import { className, isObject, isPlainObject } from "./kinds.js";
import { memberValue } from "./own-members.js";
import { attachImage, type PreviewContext, type ShownFunction, shownWithoutSource } from "./preview-context.js";
import { nodeGlobal } from "./realm.js";
import { RUNTIME } from "./runtime.js";
import { unwrapFunction } from "./schema/function-wrappers.js";
import { type FunctionSignature, signatureOf } from "./signature.js";
import { MAX_MINIFIED_NAME_CHARS, warnOfSourceLoss } from "./source-loss.js";
import { formatCount } from "./text.js";

const MAX_MEMBERS = 100;
/** Above this total, each doc comment of an instance is cut to its first sentence. */
const MAX_INSTANCE_CHARS = 6_000;
/** A reference to an earlier description is harder to read than the words, so it must save this much. */
const MIN_SAVED_CHARS = 40;
/** The most that is shown of a library's doc comments for the members of one object. */
const MAX_LIBRARY_DOC_CHARS = 1_200;
/** On Deno and under Jest, earlier releases found no source, and their journals must still resume. */
const HAD_NO_SOURCES = RUNTIME === "deno" || nodeGlobal !== globalThis;
const FIELD_LIMITS = { chars: 200, items: 10, stringChars: 200, depth: 4 };
const PREFIXES = { class: "new ", "async function": "async ", function: "" };
const NO_PARAMETERS = { generics: "", parameters: [], result: "", doc: undefined };

/** The lines of one member: its signatures or type, and below them its documentation, which is indented. */
interface MemberLines {
  readonly lines: readonly string[];
  readonly docFrom: "describe" | "user" | "library";
}

const indented = (text: string | undefined) => (text ? [text.replace(/^(?=.)/gm, "  ")] : []);

/** The tools of one service often all begin with the same sentences about it, which are then shown once. */
function withoutSharedStart(name: string, description: string, { lastTool }: PreviewContext): string {
  if (!lastTool) return description;
  let same = 0;
  while (same < description.length && description[same] === lastTool.description[same]) same++;
  const end = Math.max(...[". ", ": ", "\n"].map((stop) => description.slice(0, same).lastIndexOf(stop)));
  const reference = `(Starts like that of ${lastTool.name}.)`;
  if (end - reference.length >= MIN_SAVED_CHARS) return `${reference} ${description.slice(end + 1).trimStart()}`;
  Object.assign(lastTool, { name, description });
  return description;
}

const shownDoc = (doc: string | undefined, source: FunctionSignature | undefined) =>
  doc && source?.inLibrary ? docSummary(doc) : doc;

export const inspectOptionsFor = ({ hides, images }: PreviewContext): Partial<InspectOptions> => ({
  hides,
  appended: true,
  image: (image) => attachImage(images, image),
  instance: (instance) => previewedInstance(instance, hides),
});

export function holdsFunctions(record: Record<string, unknown>, depth = 0): boolean {
  return Object.keys(record)
    .slice(0, MAX_MEMBERS)
    .map((key) => memberValue(record, key))
    .some((member) => typeof member === "function" || (depth === 0 && isNamespace(member)));
}

const isNamespace = (value: unknown): value is Record<string, unknown> =>
  isPlainObject(value) && descriptionOf(value) === undefined && !handleKind(value) && holdsFunctions(value, 1);

function addTypes(
  types: readonly string[] | undefined,
  source: FunctionSignature | undefined,
  context: PreviewContext,
) {
  for (const type of types ?? []) {
    context.types.add(type);
    if (source?.inLibrary) context.libraryTypes.add(type);
  }
}

function warnOfLosses(name: string, signatures: readonly FunctionSignature[], { isDescribed }: PreviewContext): void {
  for (const { loss } of signatures) if (loss && !isDescribed) warnOfSourceLoss(name, loss);
}

const shownFunction = ({ forms }: FunctionSignature, classDoc?: string, described?: string): ShownFunction => ({
  signature: forms.map(({ generics, parameters, result }) => `${generics}(${parameters})${result}`).join("\n"),
  doc: described ?? [...forms.map(({ doc }) => doc), classDoc].join("\n"),
});

/** Like `kindOf`, but gives the name that a minified class has in its source. */
export async function declaredKindOf(value: unknown, { readSources }: PreviewContext): Promise<string> {
  const kind = kindOf(value);
  if (!isObject(value) || isAgentMade(value) || (kind.length > MAX_MINIFIED_NAME_CHARS && kind !== "Object"))
    return kind;
  const ctor = isPlainObject(value) ? undefined : ownValue(Object.getPrototypeOf(value), "constructor");
  // Data such as a Map must not load what reads sources.
  const isOwnClass = typeof ctor === "function" && ctor !== Reflect.get(globalThis, kind);
  const signature = isOwnClass ? await signatureOf(ctor, readSources) : undefined;
  return (signature?.kind === "class" && signature.isRenamed && signature.owner?.name) || kind;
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
  const appended = indented(appendedTextOf(given) ?? appendedTextOf(fn));
  const declared = await declaredSignature(fn, context);
  if (declared) {
    const shown = { signature: declared, doc: described ?? "" };
    if (!hasBuiltInDescription(given)) context.functions.set(name, shown);
    if (HAD_NO_SOURCES) shownWithoutSource.set(shown, { ...shown, signature: (await declaredSignature(fn)) ?? "" });
    return [`${name}${declared}`, ...indented(described && withoutSharedStart(name, described, context)), ...appended];
  }

  const signature = await signatureOf(fn, context.readSources);
  const isClass = signature.kind === "class";
  const prototype = isClass && !isAgentMade(fn) ? ownValue(fn, "prototype") : undefined;
  const classes = isObject(prototype) ? await classesOf(prototype, context) : [];
  const source = [signature, ...classes].find(({ forms }) => forms.length > 0) ?? signature;
  const { forms, types } = source;
  addTypes(types, source, context);
  const shown = shownFunction(source, isClass ? signature.owner?.doc : "", described);
  context.functions.set(name, shown);
  if (HAD_NO_SOURCES || source.isRenamed) {
    const plain = { ...context, readSources: false };
    const all = [await signatureOf(fn, false), ...(isObject(prototype) ? await classesOf(prototype, plain) : [])];
    shownWithoutSource.set(shown, shownFunction(all.find(({ forms }) => forms.length > 0) ?? source, "", described));
  }
  if (described === undefined && appended.length === 0) warnOfLosses(name, [signature, ...classes], context);
  const lines = (forms.length > 0 ? forms : [NO_PARAMETERS]).flatMap(({ generics, parameters, result, doc }) => [
    `${PREFIXES[signature.kind]}${name}${generics}(${parameters.join(", ")})${result}`,
    ...indented(described === undefined ? shownDoc(doc, source) : undefined),
  ]);
  lines.push(...indented(described ?? (isClass ? shownDoc(signature.owner?.doc, signature) : undefined)), ...appended);
  if (described !== undefined || !isObject(prototype) || nested) return lines;

  const isHidden = hiddenKeyTest(classes, context);
  const statics = Object.getOwnPropertyNames(fn).filter((key) => typeof ownValue(fn, key) === "function");
  const methods: MemberLines[] = [];
  for (const key of statics.filter((key) => !isHidden(key)).slice(0, MAX_MEMBERS)) {
    methods.push(await methodLines(name + accessorText(key), ownValue(fn, key) as object, context));
  }
  lines.push(...withoutLongLibraryDocs(methods).flatMap((method) => method.lines));
  const fields = classes.flatMap(({ owner }) => [...(owner?.fields.keys() ?? [])]);
  const members = membersOf(prototype, isHidden);
  for (const key of fields) if (!members.has(key) && !isHidden(key)) members.set(key, GETTER);
  return [...lines, ...(await instanceLines("instance", members, classes, context))];
}

async function methodLines(path: string, method: object, context: PreviewContext): Promise<MemberLines> {
  const lines = await callableLines(path, method, context, true);
  const isDescribed = (descriptionOf(method) ?? appendedTextOf(method)) !== undefined;
  const inLibrary = !isDescribed && (await signatureOf(unwrapFunction(method), context.readSources)).inLibrary;
  return { lines, docFrom: isDescribed ? "describe" : inLibrary ? "library" : "user" };
}

const isDocLine = (line: string) => line.startsWith("  ");
const shortened = (line: string) => (isDocLine(line) ? `  ${firstSentence(line)}` : line);
const linesOf = (members: readonly MemberLines[], ...sources: MemberLines["docFrom"][]) =>
  members.flatMap(({ lines, docFrom }) => (sources.includes(docFrom) ? lines : []));

/** If a library's doc comments are long together, keeps only first sentences, the shortest of them first. */
function withoutLongLibraryDocs(members: readonly MemberLines[]): readonly MemberLines[] {
  const docs = linesOf(members, "library").filter(isDocLine);
  if (docs.join("").length <= MAX_LIBRARY_DOC_CHARS) return members;
  let room = MAX_LIBRARY_DOC_CHARS;
  const dropped = new Set<string>();
  for (const sentence of docs.map(shortened).sort((a, b) => a.length - b.length)) {
    room -= sentence.length;
    if (room < 0 || sentence.startsWith("  @")) dropped.add(sentence);
  }
  return members.map(({ lines, docFrom }) => ({
    lines: docFrom === "library" ? lines.map(shortened).filter((line) => !dropped.has(line)) : lines,
    docFrom,
  }));
}

/** A line for each method and field of an object. */
export async function objectLines(name: string, object: object, context: PreviewContext): Promise<string[]> {
  // On Bun, a module has a prototype.
  if (isPlainObject(object) || valueTypes.isModuleNamespaceObject(object))
    return recordLines(name, object, context, false);
  const classes = isAgentMade(object) ? [] : await classesOf(Object.getPrototypeOf(object), context);
  const lines = await instanceLines(name, membersOf(object, hiddenKeyTest(classes, context)), classes, context);
  warnOfLosses(name, classes, context);
  const value = previewedValue(object, context.hides);
  return [value ? `${name} = ${value}` : [], shownDoc(classes[0]?.owner?.doc, classes[0]) || [], lines].flat();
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
  const fieldLines = async (path: string, key: string, value: unknown): Promise<MemberLines> => {
    const declaring = classes.find(({ owner }) => owner?.fields.has(key));
    const field = declaring?.owner?.fields.get(key);
    if (field?.type) addTypes(declaring?.fieldTypes, declaring, context);
    const appended = appendedTextOf(value);
    const docs = [...indented(shownDoc(field?.doc, declaring)), ...indented(appended)];
    const docFrom = appended !== undefined ? "describe" : declaring?.inLibrary ? "library" : "user";
    return { lines: [path + (field?.type || `: ${await declaredKindOf(value, context)}`), ...docs], docFrom };
  };
  const all: MemberLines[] = [];
  for (const [key, value] of [...members].slice(0, MAX_MEMBERS)) {
    const path = name + accessorText(key);
    all.push(await (typeof value === "function" ? methodLines(path, value, context) : fieldLines(path, key, value)));
  }
  // What a class inherits from a library does not count against the user's own doc comments.
  const isLong = linesOf(all, "user", "describe").join("").length > MAX_INSTANCE_CHARS;
  const shown = withoutLongLibraryDocs(all).flatMap(({ lines, docFrom }) =>
    isLong && docFrom === "user" ? lines.map(shortened) : lines,
  );
  return [...shown, ...omittedLine(members)];
}

async function recordLines(name: string, record: object, context: PreviewContext, nested: boolean): Promise<string[]> {
  const { hides } = context;
  const inspectOptions = { ...FIELD_LIMITS, ...inspectOptionsFor(context) };
  const isPrivate = hiddenKeyTest([], context);
  // A tool is shown even if its name begins with an underscore, since it is meant to be called.
  const members = membersOf(record, (key) => isPrivate(key) && (!!hides?.(key) || !isTool(ownValue(record, key))));
  const valueLines = async (path: string, value: unknown) => {
    if (value === GETTER) return [`${path}: unknown`];
    const appended = appendedTextOf(value);
    if (nested || !isNamespace(value)) {
      const { text } = inspectBounded(value, inspectOptions);
      const isOpaque = isObject(value) && text === `${className(value)} {…}`;
      return [`${path} = ${isOpaque ? `${await declaredKindOf(value, context)} {…}` : text}`, ...indented(appended)];
    }
    if (!appended) return recordLines(path, value, context, true);
    return [path, ...indented(appended), ...(await recordLines(path, value, { ...context, isDescribed: true }, true))];
  };
  const all: MemberLines[] = [];
  for (const [key, value] of [...members].slice(0, MAX_MEMBERS)) {
    const path = name + accessorText(key);
    if (typeof value === "function") all.push(await methodLines(path, value, context));
    else all.push({ lines: await valueLines(path, value), docFrom: "user" });
  }
  const lines = withoutLongLibraryDocs(all).flatMap((member) => member.lines);
  return [...(await literalDoc(members, context)), ...lines, ...omittedLine(members)];
}

/** The doc comment of an object literal, found through the source of the functions that are defined in it. */
async function literalDoc(members: Map<string, unknown>, { readSources }: PreviewContext): Promise<string[]> {
  const functions = [...members.values()].filter((member) => typeof member === "function" && !isTool(member));
  const signatures = await Promise.all(functions.map((fn) => signatureOf(fn as object, readSources)));
  const owners = new Set(signatures.map(({ kind, owner }) => (kind === "class" ? undefined : owner)));
  const [owner] = owners;
  const doc = owners.size === 1 && shownDoc(owner?.doc, signatures[0]);
  return doc ? [doc] : [];
}
