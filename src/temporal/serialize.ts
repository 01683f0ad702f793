import { types } from "node:util";
import { blankError } from "../journal/stored-errors.js";
import { decode, encode, ValueTooLargeError } from "../journal/stored-values.js";
import { JazError, messageOf, UsageError } from "../values/errors.js";
import { accessorText, GETTER, keyText, ownValue } from "../values/inspect-short.js";
import { className, isIdentifier, isObject, isPlainObject } from "../values/kinds.js";
import { Prompt } from "../values/prompt.js";
import { dataOf, isView } from "../values/readonly-view.js";
import { ClusterError } from "./errors.js";

/** Assignable wherever a model or a schema is expected, without affecting the inferred result type. */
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

/** Translates between a worker module's values, which are sent by name, and their names. */
export interface NameTable {
  nameOf(value: unknown): string | undefined;
  lookUp(name: string): unknown;
}

/** For messages to or from a client. A client has no module values, so a worker sends it copies, not names. */
export const CLIENT_NAMES: NameTable = {
  nameOf: (value) => (value instanceof Named ? value.name : undefined),
  lookUp: named,
};

/** A value cannot be sent to another process. */
export class NotSerializableError extends Error {}

/** Describes a value if a copy of it would behave differently. Nested values are not checked. */
function describeLive(value: unknown): string | undefined {
  if (typeof value === "function" || typeof value === "symbol") return `a ${typeof value}`;
  if (!isObject(value) || isView(value)) return undefined;
  if (types.isProxy(value)) return "a live object";
  if (!isPlainObject(value)) return undefined;
  const getter = Object.keys(value).find((key) => ownValue(value, key) === GETTER);
  if (getter !== undefined) return `an object with the getter ${keyText(getter)}`;
  return undefined;
}

/** Throws `NotSerializableError` with the path of the offending part. `path` is the name of `root` in that message. */
export function serialize(root: unknown, path: string, names: NameTable): string {
  let last: unknown;
  const forms = {
    Named(value: unknown) {
      last = value;
      const name = names.nameOf(value);
      if (name === undefined && describeLive(value)) throw new NotSerializableError();
      return name;
    },
    Prompt: (value: unknown) => value instanceof Prompt && [value.text, value.values],
  };
  try {
    // Leaves out an error's cause, which can contain a request with its API key.
    return encode(root, (field) => !(field instanceof Error), forms);
  } catch (cause) {
    if (cause instanceof RangeError) throw new NotSerializableError(`${path} is too large or nested too deeply`);
    if (cause instanceof ValueTooLargeError) throw new NotSerializableError(path + cause.message.slice(2));
    throw new NotSerializableError(
      `${path}${pathTo(last, root)} is ${kindOf(last) ?? `not plain data (${messageOf(cause)})`}`,
    );
  }
}

function kindOf(value: unknown): string | undefined {
  const instance = isObject(value) && !isPlainObject(value) && !Array.isArray(value);
  return describeLive(value) ?? (instance ? `an instance of ${className(value)}` : undefined);
}

function pathTo(part: unknown, root: unknown): string {
  const paths = new Map<unknown, string>([[root, ""]]);
  for (const [given, path] of paths) {
    const value = dataOf(given);
    if (Object.is(value, part)) return path;
    if (!isObject(value) || types.isProxy(value) || ArrayBuffer.isView(value)) continue;
    for (const [step, member] of membersOf(value)) {
      if ((isObject(member) || Object.is(member, part)) && !paths.has(member)) paths.set(member, path + step);
    }
  }
  return "";
}

function membersOf(value: object): (readonly [step: string, member: unknown])[] {
  if (types.isSet(value)) return [...value].map((member, at) => [`.values()[${at}]`, member]);
  if (types.isMap(value)) {
    return [...value].flatMap(([key, member], at) => [
      [`.keys()[${at}]`, key] as const,
      [typeof key === "string" ? `.get(${JSON.stringify(key)})` : `.values()[${at}]`, member] as const,
    ]);
  }
  const step = (key: string) => (Array.isArray(value) && !isIdentifier(key) ? `[${key}]` : accessorText(key, 80));
  return Object.keys(value).map((key) => [step(key), ownValue(value, key)]);
}

export function deserialize(text: string, names: NameTable): unknown {
  const namedValues = new Set<unknown>();
  const value = decode(text, {
    Named(name: string) {
      const found = names.lookUp(name);
      namedValues.add(found);
      return found;
    },
    Prompt: ([words, values]: [string, Record<string, unknown>]) => new Prompt(words, values),
  });
  if (text.includes('"ClusterError"')) restoreClusterErrors(value, namedValues);
  return value;
}

/**
 * A `ClusterError` is stored as a `JazError` of that name, since the layer that stores errors does not know the class.
 * The class is restored on reading, because child workflow ids hash the stored text, which therefore cannot change.
 */
function restoreClusterErrors(root: unknown, skipped: ReadonlySet<unknown>): void {
  const found = new Set([root]);
  for (const value of found) {
    if (!isObject(value) || skipped.has(value) || ArrayBuffer.isView(value)) continue;
    if (Object.getPrototypeOf(value) === JazError.prototype && ownValue(value, "name") === "ClusterError") {
      Object.setPrototypeOf(value, ClusterError.prototype);
    }
    for (const [, member] of membersOf(value)) found.add(member);
    if (value instanceof Error) found.add(ownValue(value, "errors"));
  }
}

/** Rebuilds an error of which only the name and the message were sent. */
export const errorFromSummary = ({ name, message }: { name: string; message: string }): Error =>
  name === "ClusterError" ? new ClusterError(message) : Object.assign(blankError(name), { name, message });
