// How an instance of a class is shown. Its methods are the user's code, and can read what agent code cannot.
import { inspect, types } from "node:util";
import { isAgentMade } from "./agent-code.js";
import { handleKind } from "./handles.js";
import { inspectBounded, keyText, ownValue, shownKeys, sizeOf } from "./inspect-short.js";
import { className, findProperty, isObject, isPlainObject } from "./kinds.js";
import type { PropertyFilter } from "./preview-context.js";
import { clip } from "./text.js";

/** The text for an instance, or the data to print under the name of its class. */
export type PrintedForm = string | object;

type InstanceMethod = (...args: unknown[]) => unknown;
type Hides = PropertyFilter | undefined;

const MAX_SCANNED_VALUES = 500;
const MAX_PRINTED_CHARS = 10_000;
const MAX_PREVIEW_CHARS = 120;
const MAX_FIELD_NAMES = 30;
const MAX_NESTING = 3;
const DATA_LIMITS = { chars: 2_000, items: 10, stringChars: 2_000, depth: 4 };
/** Listing the keys of these is slow, and many instances may share one. */
const largeObjects = new WeakSet<object>();
const URL_LOCATION = ["href", "origin", "protocol", "host", "hostname", "port", "pathname"];

/** Some libraries give each instance its constructor, and leave the prototype without one. */
function nameOf(instance: object): string {
  const [name, own] = [className(instance), ownValue(instance, "constructor")];
  const ownName = name === "Object" && typeof own === "function" && ownValue(own, "name");
  return (typeof ownName === "string" && ownName) || name;
}

/** The object and its prototypes, except the last of the chain, which is an `Object.prototype`. */
function* holdersOf(object: object): Generator<object> {
  for (let holder = object; holder === object || Object.getPrototypeOf(holder); ) {
    yield holder;
    holder = Object.getPrototypeOf(holder);
    if (!holder) return;
  }
}

function methodOf(instance: object, key: PropertyKey, hides?: Hides): InstanceMethod | undefined {
  if (typeof key === "string" && hides?.(key)) return undefined;
  const holder = [...holdersOf(instance)].find((one) => Object.hasOwn(one, key));
  const method = holder && ownValue(holder, key);
  return typeof method === "function" && !isAgentMade(method) ? (method as InstanceMethod) : undefined;
}

/** Undefined if the method is absent, throws or is async, since showing a value must neither fail nor wait. */
function resultOf(instance: object, method: InstanceMethod | undefined, ...args: unknown[]): unknown {
  try {
    const result = method && Reflect.apply(method, instance, args);
    return types.isPromise(result) ? void result.catch(() => {}) : result;
  } catch {
    return undefined;
  }
}

/** Whether all that an instance visibly holds is little, and has no hidden property, handle or proxy in it. */
function isSmallAndOpen(instance: object, hides: Hides): boolean {
  const objects = new Set([instance]);
  let left = MAX_SCANNED_VALUES;
  for (const object of objects) {
    if (types.isProxy(object) || largeObjects.has(object) || handleKind(object)) return false;
    const isMapOrSet = types.isMap(object) || types.isSet(object);
    const hasElements = isMapOrSet || Array.isArray(object) || types.isTypedArray(object);
    const size = hasElements ? sizeOf(object) : Reflect.ownKeys(object).length;
    if (!hasElements && size > 10 * MAX_SCANNED_VALUES) largeObjects.add(object);
    left -= size;
    if (left < 0) return false;
    const names = hasElements || !hides ? [] : [...holdersOf(object)].flatMap(Object.getOwnPropertyNames);
    if (names.some((name) => name !== "constructor" && hides?.(name))) return false;
    const members = Reflect.ownKeys(object).map((key) => ownValue(object, key));
    if (isMapOrSet) members.push(...(types.isMap(object) ? Map : Set).prototype.entries.call(object));
    for (const member of members) if (typeof member === "object" && member !== null) objects.add(member);
  }
  return true;
}

/** Writes data like a literal, with each instance in it as it would be printed. */
function dataText(data: unknown, hides: Hides, nesting: number): string {
  const instance = (inner: object) => (nesting < MAX_NESTING ? formText(inner, hides, nesting + 1) : undefined);
  return inspectBounded(data, { ...DATA_LIMITS, hides, instance }).text;
}

/** What `util.inspect.custom` gives. An object is written here, so that agent code gets no reference to it. */
function customText(instance: object, nesting: number): string | undefined {
  const write = (data: unknown) => dataText(data, undefined, nesting);
  const options = { ...inspect.defaultOptions, colors: false, showHidden: false, stylize: String };
  const result = resultOf(instance, methodOf(instance, inspect.custom), DATA_LIMITS.depth, options, write);
  if (result === undefined || result === instance) return undefined;
  return typeof result === "string" ? result : write(result);
}

/** `Name(value)` for a primitive, unless the class inspects itself without it, as one that guards a secret does. */
function valueText(instance: object, value: unknown): string | undefined {
  if (!/^(string|number|bigint|boolean)$/.test(typeof value)) return undefined;
  const inspects = findProperty(instance, inspect.custom) !== undefined;
  if (inspects && !customText(instance, MAX_NESTING)?.includes(String(value))) return undefined;
  return `${nameOf(instance)}(${typeof value === "string" ? JSON.stringify(clip(value, MAX_PRINTED_CHARS)) : value})`;
}

function withClassName(instance: object, text: string): string {
  const name = nameOf(instance);
  if (/^.[\w$ ]{0,100}/.exec(text)?.[0].includes(name)) return text;
  return /^[[{]/.test(text) ? `${name} ${text}` : `${name}(${text})`;
}

const isUrl = (object: object): object is URL => Object.getPrototypeOf(object) === URL.prototype;
const hidesLocation = (hides: Hides) => URL_LOCATION.some((key) => hides?.(key));

/** A URL without the parts that are hidden. */
function urlText(url: URL, hides: Hides): string {
  if (hidesLocation(hides)) return "URL {}";
  const shown = new URL(url.href);
  for (const key of ["username", "password", "search", "hash"] as const) if (hides?.(key)) shown[key] = "";
  return `URL { ${shown} }`;
}

/** Whether `printedForm` may run a method. */
export const hasPrintingMethod = (object: object): boolean =>
  !isAgentMade(object) &&
  !isPlainObject(object) &&
  !handleKind(object) &&
  [inspect.custom, "toJSON", "toString"].some((key) => methodOf(object, key));

/**
 * What an instance says of itself: by `util.inspect.custom`, else by `toJSON`, else by `toString` if it has no field to
 * show. Text cannot be filtered, so under a `properties` policy only `toJSON` is used, and only for an instance that
 * has nothing hidden. Undefined means that its fields are to be printed.
 */
export function printedForm(instance: object, hides: Hides, nesting = 0): PrintedForm | undefined {
  if (!hasPrintingMethod(instance)) return undefined;
  if (isUrl(instance)) return urlText(instance, hides);
  if (hides && !isSmallAndOpen(instance, hides)) return undefined;
  const custom = hides ? undefined : customText(instance, nesting);
  if (custom !== undefined) return withClassName(instance, clip(custom, MAX_PRINTED_CHARS));
  const json = resultOf(instance, methodOf(instance, "toJSON", hides), "");
  if (isPlainObject(json) || Array.isArray(json)) return findProperty(instance, inspect.custom) ? undefined : json;
  const byText = json === undefined && !hides && Object.keys(instance).length === 0;
  return valueText(instance, byText ? resultOf(instance, methodOf(instance, "toString")) : json);
}

/** The `toJSON` of a date, a decimal or a URL. Any other gives fields, which may hold secrets. */
export function jsonTextOf(instance: object, hides: Hides): string | undefined {
  if (types.isDate(instance)) return new Date(instance).toJSON() ?? undefined;
  if (!hasPrintingMethod(instance)) return undefined;
  if (hides && (isUrl(instance) || !isSmallAndOpen(instance, hides))) return undefined;
  const json = resultOf(instance, methodOf(instance, "toJSON", hides), "");
  return typeof json === "string" ? json : undefined;
}

function formText(instance: object, hides: Hides, nesting: number): string | undefined {
  const form = printedForm(instance, hides, nesting);
  return isObject(form) ? `${nameOf(instance)} ${dataText(form, hides, nesting)}` : form;
}

/** An instance as one text: its printed form, or else its public fields. */
export function instanceText(instance: object, hides: Hides): string {
  const form = formText(instance, hides, 0);
  if (form !== undefined) return form;
  // The fields of a sandbox's instance all look like getters.
  const read = isAgentMade(instance) ? Reflect.get : ownValue;
  const keys = shownKeys(instance, hides).filter((key) => !key.startsWith("_"));
  const fields = Object.fromEntries(keys.map((key) => [key, read(instance, key)]));
  return `${nameOf(instance)} ${dataText(fields, hides, 0)}`;
}

/** The names of an instance's public fields and getters. */
function fieldNames(instance: object, hides: Hides): { names: string[]; hasGetters: boolean } {
  const getters = [...holdersOf(instance)].flatMap((holder) =>
    Object.getOwnPropertyNames(holder).filter((name) => Object.getOwnPropertyDescriptor(holder, name)?.get),
  );
  const fields = Object.keys(instance).filter((key) => typeof ownValue(instance, key) !== "function");
  const names = [...new Set([...getters, ...fields])].filter((name) => !name.startsWith("_") && !hides?.(name));
  return { names, hasGetters: getters.length > 0 };
}

/**
 * For a preview: the value of a small instance such as an id or a decimal. A class that holds a secret keeps it out of
 * its JSON and its inspection, but not always out of `toString`, so that alone is not trusted.
 */
export function previewedValue(instance: object, hides: Hides): string | undefined {
  if (types.isProxy(instance)) return undefined;
  // Any other part of a URL may be a credential.
  if (isUrl(instance)) {
    return hidesLocation(hides) ? undefined : `URL { ${instance.protocol}${instance.host && `//${instance.host}/`}… }`;
  }
  const [toJson, toText] = [methodOf(instance, "toJSON", hides), methodOf(instance, "toString")];
  const inspects = !hides && methodOf(instance, inspect.custom);
  if (!(toJson || (toText && inspects)) || !isSmallAndOpen(instance, hides)) return undefined;
  // A class that has getters and no text is an ORM's row, whose `toJSON` would run them.
  if (!toText && fieldNames(instance, hides).hasGetters) return undefined;
  const json = resultOf(instance, toJson, "");
  const byText = inspects && (json === undefined || isObject(json));
  const value = byText ? resultOf(instance, toText) : json;
  if (typeof value === "string" && (value.length > MAX_PREVIEW_CHARS || /[{[]/.test(value))) return undefined;
  return valueText(instance, value);
}

/** For a preview of data: an instance's value, or for a row that has `toJSON`, the names of its fields. */
export function previewedInstance(instance: object, hides: Hides): string | undefined {
  const value = previewedValue(instance, hides);
  if (value !== undefined || types.isProxy(instance) || !methodOf(instance, "toJSON")) return value;
  const { names } = fieldNames(instance, hides);
  const shown = [...names.slice(0, MAX_FIELD_NAMES).map(keyText), ...(names.length > MAX_FIELD_NAMES ? ["…"] : [])];
  return names.length > 0 ? `${nameOf(instance)} {${shown.join(", ")}}` : undefined;
}
