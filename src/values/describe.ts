import { UsageError } from "./errors.js";
import { type DescribeOptions, type DescriptionEntry, invokeDescriptionsOf } from "./invoke-descriptions.js";
import { isObject } from "./kinds.js";
import { checkKeys } from "./options.js";
import { newPreviewContext, type PreviewContext } from "./preview-context.js";
import { dataOf } from "./readonly-view.js";
import { sharedState } from "./shared-state.js";

const descriptions = sharedState("descriptions", () => new WeakMap<object, string>());
const appendedTexts = sharedState("appendedTexts", () => new WeakMap<object, string>());
const runtimeNotes = sharedState("runtimeNotes", () => new WeakMap<object, string>());
const originals = sharedState("describedOriginals", () => new WeakMap<object, object>());
const localSignatures = new WeakMap<object, (context: PreviewContext) => Promise<string>>();
/** For other copies of the package, whose `PreviewContext` may differ. `types` collects the declarations used. */
const sharedSignatures = sharedState(
  "signatures",
  () => new WeakMap<object, (readSources: boolean, types: Set<string>) => Promise<string>>(),
);
const tools = sharedState("tools", () => new WeakSet<object>());

/** What the model reads about an object: `text` in place of its preview, and `appended` after that. */
interface Description {
  readonly text?: string | undefined;
  readonly appended?: string | undefined;
}

const NONE: Description = {};

export function checkDescription([object, text, options = {}]: DescriptionEntry): void {
  if (!isObject(object)) {
    throw new UsageError("Only objects and functions can be described; explain a string or a number in the task.");
  }
  if (typeof text !== "string") throw new UsageError("A description must be a string.");
  checkKeys("describe", options, ["append"]);
  if (typeof (options.append ?? false) !== "boolean") throw new UsageError("append must be true or false.");
}

/**
 * Sets what the model reads about an object or a function, in place of its preview or, with `append`, beside it. This
 * holds in every invoke, unlike the `descriptions` option. Returns the object.
 */
export function describe<T extends object>(object: T, text: string, options?: DescribeOptions): T {
  checkDescription([object, text, options]);
  if (options?.append) appendedTexts.set(object, text);
  else {
    descriptions.set(object, text);
    appendedTexts.delete(object);
  }
  return object;
}

/** The text that replaces a value's preview in every invoke. Only this may be kept from one invoke to the next. */
export const globalDescriptionOf = (value: object): string | undefined =>
  descriptions.get(value) ?? descriptions.get(dataOf(value));

/** Has an object that the runtime passes in place of another be described as that is. Returns the substitute. */
export function describeLike<T extends object>(substitute: T, original: object): T {
  const text = globalDescriptionOf(original);
  if (text !== undefined && !descriptions.has(substitute)) descriptions.set(substitute, text);
  originals.set(substitute, original);
  return substitute;
}

/** A value's description in the running invoke. */
function currentDescription(value: unknown): Description {
  if (!isObject(value)) return NONE;
  const original = originals.get(value) ?? dataOf(value);
  let text = globalDescriptionOf(value);
  let appended = appendedTexts.get(value) ?? appendedTexts.get(original);
  for (const [, entryText, options] of invokeDescriptionsOf(value, original)) {
    if (!options?.append) [text, appended] = [entryText, undefined];
    else appended = appended === undefined ? entryText : `${appended}\n${entryText}`;
  }
  return { text, appended };
}

/** The text that replaces a value's preview in the running invoke. */
export const descriptionOf = (value: unknown): string | undefined => currentDescription(value).text;

/**
 * Has text of the runtime's follow an object's preview, ahead of what `describe` appends. A description that replaces
 * the preview hides it too. It is wording, so a journal still replays after it has changed.
 */
export function setRuntimeNote(object: object, text: string): void {
  runtimeNotes.set(object, text);
}

export function runtimeNoteOf(value: unknown): string | undefined {
  const note = isObject(value) ? runtimeNotes.get(originals.get(value) ?? dataOf(value)) : undefined;
  return note !== undefined && descriptionOf(value) === undefined ? note : undefined;
}

/** What the caller has appended to a value's preview or description in the running invoke. */
export const userAppendedTextOf = (value: unknown): string | undefined => currentDescription(value).appended;

/** The text that follows a value's preview or description in the running invoke. */
export function appendedTextOf(value: unknown): string | undefined {
  const [note, appended] = [runtimeNoteOf(value), userAppendedTextOf(value)];
  return note === undefined || appended === undefined ? (note ?? appended) : `${note}\n${appended}`;
}

/** Sets the signature that is shown for a function whose source does not reveal its parameters. */
export function declareSignature(fn: object, signature: (context: PreviewContext) => Promise<string>): void {
  localSignatures.set(fn, signature);
  sharedSignatures.set(fn, (readSources, types) => signature({ ...newPreviewContext({ readSources }), types }));
}

export const declaredSignature = (
  fn: object,
  context = newPreviewContext({ readSources: false }),
): Promise<string> | undefined =>
  localSignatures.get(fn)?.(context) ?? sharedSignatures.get(fn)?.(context.readSources, context.types);

export function registerTool(fn: object): void {
  tools.add(fn);
}

export const isTool = (value: unknown): value is object => tools.has(value as object);
