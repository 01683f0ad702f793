// The runtime shares the built-ins with agent code, which may delete or replace them. This puts back what the runtime
// needs. It must work however they are damaged, so it calls only functions that it captured, and uses no iterator.
import { takeGlobal } from "./channel.js";
import { resumptions } from "./tasks.js";

const { apply, defineProperty, deleteProperty, getOwnPropertyDescriptor, getPrototypeOf, ownKeys, setPrototypeOf } =
  Reflect;
const { hasOwn } = Object;
const { includes, slice } = String.prototype;
const toText = String;
const OBJECT = Object.prototype;
const ARRAY = Array.prototype;

/** What the language itself looks up in results, iterators, property descriptors and the handlers of proxies. */
const IMPLICIT_NAMES = `constructor toString valueOf toJSON then next return done exec flags source global unicode
  value writable enumerable configurable get set has apply construct ownKeys getPrototypeOf setPrototypeOf isExtensible
  preventExtensions defineProperty deleteProperty getOwnPropertyDescriptor`;
/** The build lists every property name in the runtime's code. */
const USED_NAMES = ` ${takeGlobal<string>("propertyNames")} ${IMPLICIT_NAMES.replace(/\s+/g, " ")} `;

const isUsed = (key: PropertyKey) =>
  typeof key === "symbol" || +key >= 0 || apply(includes, USED_NAMES, [` ${key} `]) === true;

/** The members of one built-in object that the runtime may use. A polyfill or a mock of any other is left alone. */
interface BuiltInRecord {
  readonly name: string;
  readonly object: Record<PropertyKey, unknown>;
  readonly parent: object | null;
  /** Its data properties. */
  readonly keys: PropertyKey[];
  readonly values: unknown[];
  readonly accessors: { readonly key: PropertyKey; readonly descriptor: PropertyDescriptor }[];
}

let records: BuiltInRecord[] = [];
/** Additions that would change how the runtime's own values behave. */
let forbidden: { readonly name: string; readonly object: object; readonly key: PropertyKey }[] = [];
const objectKeys: Record<PropertyKey, true> = Object.create(null);

function recordOf(name: string, object: object): BuiltInRecord {
  const keys: PropertyKey[] = [];
  const values: unknown[] = [];
  const accessors: BuiltInRecord["accessors"] = [];
  for (const key of ownKeys(object).filter(isUsed)) {
    // Programs replace this one to choose a format, and the runtime turns no date into JSON.
    if (object === Date.prototype && key === "toJSON") continue;
    const descriptor = getOwnPropertyDescriptor(object, key) as PropertyDescriptor;
    if (descriptor.get) accessors.push({ key, descriptor: bare(descriptor) });
    else if (descriptor.writable && descriptor.configurable) values[keys.push(key) - 1] = descriptor.value;
  }
  return { name, object: object as BuiltInRecord["object"], parent: getPrototypeOf(object), keys, values, accessors };
}

/** Called once, when the runtime has made its own changes to them. */
export function rememberBuiltIns(): void {
  const types = { Object, Function, Array, String, Number, RegExp, Map, Set, WeakMap, WeakSet, WeakRef, Promise, Date };
  const iterators = { Array: [].values(), Map: new Map().values(), Set: new Set().values() };
  const arrayIterator = getPrototypeOf(iterators.Array) as object;
  const objects = {
    ...{ Object, Array, String, Number, Promise, Symbol, Reflect, JSON, Math, ArrayBuffer, Uint8Array },
    "BigInt.prototype": BigInt.prototype,
    "Symbol.prototype": Symbol.prototype,
    "Error.prototype": Error.prototype,
    "Iterator.prototype": getPrototypeOf(arrayIterator) as object,
    "Generator.prototype": Object.getPrototypeOf(function* () {}).prototype,
    "TypedArray.prototype": getPrototypeOf(Uint8Array.prototype) as object,
    "Uint8Array.prototype": Uint8Array.prototype,
  };
  records = [
    ...Object.entries(types).map(([name, { prototype }]) => recordOf(`${name}.prototype`, prototype)),
    ...Object.entries(iterators).map(([name, one]) => recordOf(`${name} Iterator`, getPrototypeOf(one) as object)),
    ...Object.entries(objects).map(([name, object]) => recordOf(name, object)),
  ];
  const tested = Object.entries({ Map, Set, Date, RegExp, Promise, ArrayBuffer, Error, TypeError });
  forbidden = [
    ...tested.map(([name, object]) => ({ name, object, key: Symbol.hasInstance })),
    ...["toJSON", "then"].map((key) => ({ name: "Array.prototype", object: ARRAY, key })),
    { name: "Array Iterator", object: arrayIterator, key: "return" },
  ];
  for (const key of ownKeys(OBJECT)) objectKeys[key] = true;
}

/** What has been put back since the model was last told, with commas between. */
let restored = "";
let isBeyondRepair = false;

function note(name: string, key: PropertyKey | undefined, succeeded: boolean): void {
  const member =
    key === undefined ? "" : typeof key === "symbol" ? `[${apply(slice, toText(key), [7, -1])}]` : `.${key}`;
  if (restored.length < 200) restored += `${restored && ", "}${name}${member}`;
  isBeyondRepair ||= !succeeded;
}

/** A descriptor that inherits nothing, since `Object.prototype` may have been given a `get`. */
function bare(descriptor: PropertyDescriptor): PropertyDescriptor {
  setPrototypeOf(descriptor, null);
  return descriptor;
}

function restoreObject({ name, object, parent, keys, values, accessors }: BuiltInRecord): void {
  if (getPrototypeOf(object) !== parent) note(name, undefined, setPrototypeOf(object, parent));
  for (let at = 0, count = keys.length; at < count; at++) {
    try {
      if (object[keys[at] as PropertyKey] === values[at]) continue;
    } catch {
      // It has become a getter that throws.
    }
    const key = keys[at] as PropertyKey;
    const value = values[at];
    const isFixed = getOwnPropertyDescriptor(object, key)?.configurable === false;
    note(
      name,
      key,
      defineProperty(object, key, bare(isFixed ? { value } : { value, writable: true, configurable: true })),
    );
  }
  for (let at = 0; at < accessors.length; at++) {
    const { key, descriptor } = accessors[at] as BuiltInRecord["accessors"][number];
    const found = getOwnPropertyDescriptor(object, key);
    if (found?.get !== descriptor.get) note(name, key, defineProperty(object, key, descriptor));
  }
}

/** Returns false if the runtime cannot work any more, as when a built-in was damaged and then frozen. */
export function repairBuiltIns(): boolean {
  const keys = ownKeys(OBJECT);
  for (let at = 0; at < keys.length; at++) {
    const key = keys[at] as PropertyKey;
    if (!objectKeys[key] && isUsed(key)) note("Object.prototype", key, deleteProperty(OBJECT, key));
  }
  if (ARRAY.length > 0) note("Array.prototype", undefined, defineProperty(ARRAY, "length", bare({ value: 0 })));
  for (let at = 0; at < forbidden.length; at++) {
    const { name, object, key } = forbidden[at] as (typeof forbidden)[number];
    if (hasOwn(object, key)) note(name, key, deleteProperty(object, key));
  }
  for (let at = 0; at < records.length; at++) restoreObject(records[at] as BuiltInRecord);
  return !isBeyondRepair;
}

let checkedAt = -1;

/** Called when a cell has ended, having been checked. */
export function markChecked(): void {
  checkedAt = resumptions;
}

/** Between turns, skips the check if no code can have run since the last. */
export function repairIfCodeRan(): void {
  if (checkedAt !== resumptions) repairBuiltIns();
  markChecked();
}

export const isDamaged = (): boolean => isBeyondRepair;

export function takeRestored(): string {
  const names = restored;
  restored = "";
  return names;
}
