// A list as plain JSON, for a library that is about to copy it anyway. Nothing is exported, so no row needs a proxy.
import { types } from "node:util";
import { isObject } from "../../values/kinds.js";
import { define, isJsonPrimitive, type Wire } from "../channel/wire.js";
import { ObjectAccess } from "../membrane/operations.js";
import { ABSENT } from "../membrane/reflection.js";
import { kindOf } from "./encoding.js";
import type { PythonRequestContext } from "./request-context.js";

/** About as many values as take the host a few milliseconds. A string counts for more, by its length. */
const VALUES_PER_PAGE = 20_000;
const CHARS_PER_VALUE = 64;
/** Shared parts are copied each time, so an item could be far larger as a tree. Beyond this its parts stay live. */
const MAX_VALUES_PER_ITEM = 1_000_000;
const MAX_DEPTH = 32;

/**
 * Returns the list's length, some items from `start` on, and patches. A patch is the path of a value that JSON cannot
 * hold or that stays live, followed by its wire. `guest/process/libraries.py` reads this.
 */
export function copyPage(context: PythonRequestContext, list: readonly unknown[], start: number): Wire {
  const { membrane, realm } = context;
  const patches: Wire[] = [];
  const path: (string | number)[] = [];
  const ancestors: unknown[] = [list];
  let count = 0;

  function copyRecord(record: object): Wire {
    const fields: Record<string, Wire> = {};
    for (const key of Object.keys(record)) {
      if (membrane.policy.hides(record, key)) continue;
      const known = membrane.policy.prefetchField(record, key);
      const wire = copy(key, known === ABSENT ? new ObjectAccess(context, record).getField(key) : known);
      if (key in fields) define(fields, key, wire);
      else fields[key] = wire;
    }
    return fields;
  }

  function copy(key: string | number, value: unknown): Wire {
    count += typeof value === "string" ? 1 + value.length / CHARS_PER_VALUE : 1;
    if (value === undefined) return null;
    if (isJsonPrimitive(value) && !(typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER))
      return value;
    const fits = count < MAX_VALUES_PER_ITEM && path.length < MAX_DEPTH && !ancestors.includes(value);
    const kind = fits && isPlain(value) ? kindOf(value) : undefined;
    if (kind !== "list" && kind !== "dict") {
      patches.push([...path, key, realm.encoder.encode(value)]);
      return null;
    }
    path.push(key);
    ancestors.push(value);
    const wire =
      kind === "dict" ? copyRecord(value as object) : Array.from(value as unknown[], (item, at) => copy(at, item));
    path.pop();
    ancestors.pop();
    return wire;
  }

  const isPlain = (value: unknown) =>
    isObject(value) &&
    !types.isProxy(value) &&
    !types.isMap(value) &&
    !types.isUint8Array(value) &&
    !realm.encoder.isRuntimeObject(value);

  const items: Wire[] = [];
  membrane.noteReadInParts(list);
  const elements = membrane.elementsOf(list);
  new ObjectAccess(context, list).runMaybeUserCode(() => {
    for (let at = start; at < elements.length && count < VALUES_PER_PAGE; at++)
      items.push(copy(at - start, elements[at]));
  });
  return ["json", [elements.length, items, patches]];
}
