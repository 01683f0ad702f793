import { types } from "node:util";
import { blankError } from "../journal/stored-errors.js";
import { decode, encode } from "../journal/stored-values.js";
import { JazError, messageOf, UsageError } from "../values/errors.js";
import { GETTER, keyText, ownValue } from "../values/inspect-short.js";
import { className, isIdentifier, isObject, isPlainObject } from "../values/kinds.js";
import { Prompt } from "../values/prompt.js";
import { ClusterError } from "./errors.js";

/** Fits wherever a model or a schema does, and says nothing of a result's type. */
type Opaque = string & { readonly named: unique symbol };

export class Named {
  constructor(readonly name: string) {}
}

/**
 * Stands for one of the `values` of the workers' module, such as a tool or a model, or for a member of one.
 *
 * @example
 * await client.start({ task: "Refund order 7", refund: named("refund") }, { model: named("cheap") });
 */
export function named<T = Opaque>(name: string): NoInfer<T> {
  if (typeof name !== "string" || name === "") throw new UsageError('named takes a name, as in named("refund").');
  return Object.freeze(new Named(name)) as T;
}

/** The values that each side has for itself. */
export interface Names {
  nameOf(value: unknown): string | undefined;
  lookUp(name: string): unknown;
}

/** A worker has none of its own to give a client, so it sends the data itself. */
export const CLIENT_NAMES: Names = {
  nameOf: (value) => (value instanceof Named ? value.name : undefined),
  lookUp: named,
};

/** A value that no other process can be given. */
export class Stuck extends Error {}

/** Why a copy of this would not do what it does, going by its surface alone. */
function livenessOf(value: unknown): string | undefined {
  if (typeof value === "function" || typeof value === "symbol") return `a ${typeof value}`;
  if (!isObject(value)) return undefined;
  if (types.isProxy(value)) return "a live object";
  if (!isPlainObject(value)) return undefined;
  const getter = Object.keys(value).find((key) => ownValue(value, key) === GETTER);
  if (getter !== undefined) return `an object with the getter ${keyText(getter)}`;
  return undefined;
}

/** A value as text. Throws `Stuck`, which names the part that cannot travel by its path from `path`. */
export function pack(root: unknown, path: string, names: Names): string {
  let last: unknown;
  const forms = {
    Named(value: unknown) {
      last = value;
      const name = names.nameOf(value);
      if (name === undefined && livenessOf(value)) throw new Stuck();
      return name;
    },
    Prompt: (value: unknown) => value instanceof Prompt && [value.text, value.values],
  };
  try {
    // The cause of an error can hold a request, with its key.
    return encode(root, (field) => !(field instanceof Error), forms);
  } catch (cause) {
    if (cause instanceof RangeError) throw new Stuck(`${path} is too large or nested too deeply`);
    if (/^it takes more/.test(messageOf(cause))) throw new Stuck(messageOf(cause).replace("it", path));
    throw new Stuck(`${path}${pathTo(last, root)} is ${kindOf(last) ?? `not plain data (${messageOf(cause)})`}`);
  }
}

function kindOf(value: unknown): string | undefined {
  const instance = isObject(value) && !isPlainObject(value) && !Array.isArray(value);
  return livenessOf(value) ?? (instance ? `an instance of ${className(value)}` : undefined);
}

function pathTo(part: unknown, root: unknown): string {
  const paths = new Map<unknown, string>([[root, ""]]);
  for (const [value, path] of paths) {
    if (Object.is(value, part)) return path;
    if (!isObject(value) || types.isProxy(value) || ArrayBuffer.isView(value)) continue;
    for (const [step, held] of stepsFrom(value)) {
      if ((isObject(held) || Object.is(held, part)) && !paths.has(held)) paths.set(held, path + step);
    }
  }
  return "";
}

function stepsFrom(value: object): (readonly [step: string, held: unknown])[] {
  if (types.isSet(value)) return [...value].map((held, at) => [`.values()[${at}]`, held]);
  if (types.isMap(value)) {
    return [...value].flatMap(([key, held], at) => [
      [`.keys()[${at}]`, key] as const,
      [typeof key === "string" ? `.get(${JSON.stringify(key)})` : `.values()[${at}]`, held] as const,
    ]);
  }
  const step = (key: string) => (isIdentifier(key) ? `.${key}` : `[${Array.isArray(value) ? key : keyText(key)}]`);
  return Object.keys(value).map((key) => [step(key), ownValue(value, key)]);
}

export function unpack(text: string, names: Names): unknown {
  const ours = new Set<unknown>();
  const value = decode(text, {
    Named(name: string) {
      const found = names.lookUp(name);
      ours.add(found);
      return found;
    },
    Prompt: ([words, values]: [string, Record<string, unknown>]) => new Prompt(words, values),
  });
  if (text.includes('"ClusterError"')) restoreClusterErrors(value, ours);
  return value;
}

/**
 * A `ClusterError` is stored as a `JazError` of that name, since the layer that stores errors does not know the class.
 * It is mended on reading, because the stored text goes into the ids of child workflows and so cannot change.
 */
function restoreClusterErrors(root: unknown, skipped: ReadonlySet<unknown>): void {
  const found = new Set([root]);
  for (const value of found) {
    if (!isObject(value) || skipped.has(value) || ArrayBuffer.isView(value)) continue;
    if (Object.getPrototypeOf(value) === JazError.prototype && ownValue(value, "name") === "ClusterError") {
      Object.setPrototypeOf(value, ClusterError.prototype);
    }
    for (const [, held] of stepsFrom(value)) found.add(held);
    if (value instanceof Error) found.add(ownValue(value, "errors"));
  }
}

/** For an error of which only the name and the message travelled. */
export const errorNamed = ({ name, message }: { name: string; message: string }): Error =>
  name === "ClusterError" ? new ClusterError(message) : Object.assign(blankError(name), { name, message });
