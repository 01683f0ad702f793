import { types } from "node:util";
import { UsageError } from "./errors.js";
import { accessorText, GETTER } from "./inspect-short.js";
import { className, isObject } from "./kinds.js";
import { isContainer, membersOf } from "./plain-data.js";
import { dataOf, viewOf } from "./readonly-view.js";

/** The type of `T` when nothing in it can be changed. */
export type DeepReadonly<T> = T extends Date | RegExp | ArrayBuffer | ArrayBufferView
  ? T
  : T extends ReadonlyMap<infer Key, infer Value>
    ? ReadonlyMap<DeepReadonly<Key>, DeepReadonly<Value>>
    : T extends ReadonlySet<infer Member>
      ? ReadonlySet<DeepReadonly<Member>>
      : T extends object
        ? { readonly [Key in keyof T]: DeepReadonly<T[Key]> }
        : T;

/** The check is bounded, so that `readonly` is quick for any size. The REPLs refuse writes to what it misses. */
const MAX_CHECKED = { values: 20_000, members: 1_000 };

const isCopied = (value: object) =>
  types.isDate(value) || types.isRegExp(value) || types.isAnyArrayBuffer(value) || ArrayBuffer.isView(value);

function faultOf(value: unknown): string | undefined {
  if (value === GETTER) return "a getter";
  if (!isObject(value) || isContainer(value) || isCopied(value)) return undefined;
  if (typeof value === "function") return "a function";
  return types.isProxy(value) ? "a proxy" : `an instance of ${className(value)}`;
}

/** Such as ".rows[3].send is a function", if a quick look finds something that is no plain data. */
export function faultInData(root: object): string | undefined {
  const paths = new Map<unknown, string>([[root, ""]]);
  let left = MAX_CHECKED.values;
  for (const [value, path] of paths) {
    const fault = faultOf(value);
    if (fault) return `${path} is ${fault}`;
    if (!isContainer(value)) continue;
    const step = (key: string | number) =>
      types.isMap(value) || types.isSet(value) ? `${path}.${key}` : path + accessorText(key, 80);
    for (const [key, given] of membersOf(value, Math.min(left, MAX_CHECKED.members))) {
      const member = dataOf(given);
      left--;
      if ((isObject(member) || member === GETTER) && !paths.has(member)) paths.set(member, step(key));
    }
  }
  return undefined;
}

/**
 * Gives data to an agent that cannot change it at any depth. Pass the result in place of the data, and do not change
 * the data during the run. A part of it that comes back, as a result or an argument, is your own object.
 *
 * @example
 * const best = await invoke({ task: "Find the largest order", orders: readonly(orders) });
 */
export function readonly<T extends object>(data: T): DeepReadonly<T> {
  const root: unknown = dataOf(data);
  if (!isObject(root) || isCopied(root)) {
    const given = isObject(root) ? `an instance of ${className(root)}` : root === null ? "null" : typeof root;
    throw new UsageError(`readonly takes a plain object, an array, a map or a set, but was given ${given}.`);
  }
  const fault = faultInData(root);
  if (fault) {
    const advice = "Pass that as an input of its own, or turn it into plain data.";
    throw new UsageError(`readonly takes plain data, arrays, maps and sets, but data${fault}. ${advice}`);
  }
  return viewOf(root) as DeepReadonly<T>;
}
