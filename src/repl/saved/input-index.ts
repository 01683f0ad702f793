import { types } from "node:util";
import { isObject, isPlainObject } from "../../values/kinds.js";
import { isCollection } from "../../values/plain-data.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { dataOf, isView } from "../../values/readonly-view.js";
import { ownValue } from "./built-ins.js";

/** Where the objects in the inputs are. */
export interface InputIndex {
  /** The inputs themselves, and the functions and instances that a path of property names leads to. */
  readonly paths: ReadonlyMap<object, readonly string[]>;
  /** All that was found. A position in a list or a map is no lasting name, so most of these have no path. */
  readonly all: ReadonlySet<object>;
}

/** Keeps a save from taking time in proportion to a large input. */
const MAX_MEMBERS = 200_000;
const MAX_PATH = 4;

const isData = (object: object) =>
  !types.isProxy(object) && (isCollection(object) || isPlainObject(object) || types.isDate(object));

/** A subclass may have its own `values`. */
const valuesOf = (object: object): Iterable<unknown> =>
  Reflect.apply((Array.isArray(object) ? Array : types.isMap(object) ? Map : Set).prototype.values, object, []);

/** Runs neither a getter nor a proxy's trap. */
export const dataProperty = (object: object, key: string): unknown =>
  types.isProxy(object) ? undefined : ownValue(object, key);

/** Searches breadth first, and runs no getter. */
export function indexInputs(inputs: ReadonlyMap<string, unknown>, hides?: PropertyFilter): InputIndex {
  const paths = new Map<object, readonly string[]>();
  const queue = new Map<object, readonly string[] | undefined>();
  let membersLeft = MAX_MEMBERS;
  const visit = (value: unknown, path?: readonly string[]) => {
    membersLeft--;
    if (!isObject(value) || queue.has(value)) return;
    queue.set(value, path).set(dataOf(value), path);
    if (path && (path.length === 1 || !isData(value))) paths.set(value, path).set(dataOf(value), path);
  };
  for (const [name, value] of inputs) visit(value, [name]);
  for (const [object, path] of queue) {
    if (membersLeft <= 0) break;
    if (isView(object) || types.isProxy(object) || ArrayBuffer.isView(object)) continue;
    if (isCollection(object)) {
      for (const member of valuesOf(object))
        if (membersLeft > 0) visit(member);
        else break;
      continue;
    }
    const isNamed = path && path.length < MAX_PATH;
    for (const key of Object.keys(object)) {
      if (membersLeft > 0 && !hides?.(key)) visit(dataProperty(object, key), isNamed ? [...path, key] : undefined);
    }
  }
  return { paths, all: new Set(queue.keys()) };
}
