// The requests that a JavaScript guest's proxy traps make about a host object, mapped onto the membrane's operations.
import { types } from "node:util";
import { isArrayKey, isObject } from "../../values/kinds.js";
import { MAX_BLOCKS_PER_CHECK } from "../channel/messages.js";
import { encodeKey, type Wire } from "../channel/wire.js";
import { ObjectAccess } from "../membrane/operations.js";
import { isList, lookUp } from "../membrane/reflection.js";
import { CollectionCursor } from "./cursors.js";
import type { PrefetchLevel } from "./encoding.js";
import { blockUpdate, pageOf } from "./pages.js";
import { shadowsOf } from "./shadows.js";

type JavaScriptAccess = ObjectAccess<PrefetchLevel>;

const METHODS = {
  // `overwriteElements` is ours. The guest uses it to store a whole array that it has sorted.
  array: /^(push|pop|shift|unshift|splice|reverse|overwriteElements)$/,
  collection: /^(get|set|add|has|delete|clear|size)$/,
};

function checkedKey(key: unknown): string | symbol {
  if ((typeof key === "string" || typeof key === "symbol") && encodeKey(key) !== undefined) return key;
  throw new TypeError("This is no property key.");
}

/** The language itself reads `then` and `toJSON`, which any proxy might have, so hiding them must not throw. */
function isHiddenProbe(access: JavaScriptAccess, key: PropertyKey): boolean {
  const found = (key === "then" || key === "toJSON") && lookUp(access.object, key);
  return !!found && !("value" in found) && !access.isVisible(key);
}

/** A list's length and elements may have to come from its pinned copy. */
function forReading(access: JavaScriptAccess, key: PropertyKey): JavaScriptAccess {
  const { object, context, origin, membrane } = access;
  if (!Array.isArray(object) || !isArrayKey(key)) return access;
  membrane.noteReadInParts(object);
  const elements = membrane.elementsOf(object);
  return elements === object ? access : new ObjectAccess(context, elements, origin);
}

function arrayMethod(array: unknown[], name: string, args: unknown[]): unknown {
  if (name !== "overwriteElements") return Reflect.apply(Reflect.get(Array.prototype, name), array, args);
  const items = args[0] as unknown[];
  for (const at of Array.prototype.keys.call(items)) {
    if (at in items) array[at] = items[at];
    else delete array[at];
  }
  return array;
}

/** A service's result is a service too, but the result of a module's function is the agent's to change. */
const encodeResult = ({ membrane, origin }: JavaScriptAccess, result: unknown) =>
  membrane.encode(result, origin === "service" ? origin : undefined);

/** The guest makes a write in its own copy too. */
const forgetShadow = ({ object, membrane: { exports } }: JavaScriptAccess) =>
  shadowsOf(exports).forget(exports.idOf(object));

/** The requests that change none of the user's objects. */
export const PLAIN_READS: readonly string[] = ["contents", "page", "blocks", "keys", "has", "enumerable"];

export const OBJECT_REQUESTS: Record<string, (access: JavaScriptAccess, ...args: never[]) => Wire> = {
  contents: ({ object, membrane }, all: boolean) => membrane.encode(object, undefined, all ? "all" : "elements"),

  page({ object, origin, membrane }, start: number, size: number, applied: unknown) {
    if (!isList(object) || !(Number.isInteger(start) && start >= 0)) throw new TypeError("This is no list.");
    membrane.noteReadInParts(object);
    return pageOf(membrane.elementsOf(object), { start, size, origin, applied }, membrane);
  },

  blocks({ membrane }, applied: unknown, ...blocks: number[]) {
    const isValid = blocks.length <= MAX_BLOCKS_PER_CHECK && blocks.every((block) => block === block >>> 0);
    if (!isValid) throw new TypeError("These are no blocks.");
    return blockUpdate(blocks, applied, membrane);
  },

  /** Returns the value, and whether the guest may cache it. */
  get(access, key: PropertyKey) {
    if (isHiddenProbe(access, checkedKey(key))) return [["absent"], true];
    const [value, cacheable] = forReading(access, key).get(key);
    // An element is often passed on or read once, and more of a list comes in pages anyway.
    return [access.membrane.encode(value, access.origin, Array.isArray(access.object) ? "none" : "shallow"), cacheable];
  },

  has: (access, key: unknown) => access.has(checkedKey(key)),
  keys: (access) => ["values", access.ownKeys().map((key) => encodeKey(key) as Wire)],

  enumerable(access, key: PropertyKey) {
    if (!access.isVisible(checkedKey(key))) return [];
    return access.runMaybeUserCode(() => Object.getOwnPropertyDescriptor(access.object, key))?.enumerable ?? [];
  },

  /** Returns the host's copy of the value, if the guest's own does not become its replica. */
  set(access, key: unknown, value: unknown) {
    forgetShadow(access);
    access.set(checkedKey(key), value);
    const { membrane, origin } = access;
    return isObject(value) && !membrane.replicas.enabled ? membrane.encode(value, origin, "none") : [];
  },

  delete(access, key: unknown) {
    forgetShadow(access);
    access.delete(checkedKey(key));
    return true;
  },

  apply: (access, self: unknown, ...args: unknown[]) => encodeResult(access, access.apply(self, args)),
  construct: (access, ...args: unknown[]) => encodeResult(access, access.construct(args)),
  instanceOf: (access, value: unknown) => access.hasInstance(value),

  /** A built-in method of an array, a map or a set. */
  method(access, name: string, ...args: unknown[]) {
    const { object, origin, membrane } = access;
    const prototype = types.isMap(object) ? Map.prototype : types.isSet(object) ? Set.prototype : undefined;
    const allowed = Array.isArray(object) ? METHODS.array : prototype && METHODS.collection;
    if (typeof name !== "string" || !allowed?.test(name))
      throw new TypeError("This method was called on the wrong object.");
    if (name === "size") return Reflect.get(prototype as object, name, object);
    if (name !== "get" && name !== "has") access.checkWritable(name);
    if (prototype) return membrane.encode(Reflect.apply(Reflect.get(prototype, name), object, args), origin);
    const run = () => arrayMethod(object as unknown[], name, args);
    const result = isList(object) ? run() : access.context.runUserCode(run);
    if (name !== "splice") return membrane.encode(result, origin, result === object ? "none" : "shallow");
    return ["values", Array.from(result as unknown[], (item) => membrane.encode(item, origin))];
  },

  iterate: ({ object, origin, membrane }) => membrane.encode(new CollectionCursor(object), origin),

  next({ object, origin, membrane }, used: number, size: number, withValues: boolean, applied: unknown) {
    if (types.isProxy(object) || !(object instanceof CollectionCursor)) return [];
    const request = { used: Number(used), size: Number(size) || 1, withValues, origin, applied };
    return object.nextBatch(request, membrane) ?? [];
  },
};
