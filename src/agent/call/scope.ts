// The scope of a call that may be compared with another. Its data is read-only and its functions are wrapped, so every
// effect is a call that can be recorded.
import { types } from "node:util";
import { isLegacyTool } from "../../core/legacy-tool.js";
import { isSdkTool } from "../../core/sdk-tool.js";
import { describeLike, isTool } from "../../values/describe.js";
import { handleKind } from "../../values/handles.js";
import { accessorText, GETTER } from "../../values/inspect-short.js";
import { className, isObject, isPlainObject } from "../../values/kinds.js";
import { memberValue } from "../../values/own-members.js";
import { holdsAny, isContainer } from "../../values/plain-data.js";
import { Prompt } from "../../values/prompt.js";
import { isView, viewOf } from "../../values/readonly-view.js";
import { registerWrapper } from "../../values/schema/function-wrappers.js";

export type NamedData = Readonly<Record<string, unknown>>;

/** Stands between agent code and a function. `run` calls the function. */
export type FunctionCaller = (name: string, args: unknown[], run: () => unknown) => unknown;

/** Its message names the part of the scope whose effects could not be recorded. */
export class UnwatchableError extends Error {}

const MAX_WRAPPED = 2_000;
const originals = new WeakMap<object, object>();

const originalOf = (value: unknown) => originals.get(value as object) ?? value;
const isLeaf = (value: object) => types.isDate(value) || types.isRegExp(value) || ArrayBuffer.isView(value);
const isLive = (value: object) => !(isView(value) || isContainer(value) || isLeaf(value) || types.isArrayBuffer(value));
const isWatched = (value: object) => isTool(value) || isSdkTool(value) || isLegacyTool(value) || handleKind(value);

export const isData = (value: unknown): boolean => !holdsAny(value, isLive, isView);

/** The scope as its owner gave it, when an agent is called by another. */
export const unwrapScope = (scope: object): NamedData =>
  Object.fromEntries(Object.entries(scope).map(([name, value]) => [name, originalOf(value)]));

/** An object's members and those of its classes. A name with an underscore is private, as it is in prompts. */
function membersOf(object: object): Map<string, PropertyDescriptor> {
  const members = new Map<string, PropertyDescriptor>();
  const holders = [object];
  // The last of the chain is `Object.prototype`, of whichever realm.
  for (
    let above = Object.getPrototypeOf(object);
    above && Object.getPrototypeOf(above);
    above = Object.getPrototypeOf(above)
  ) {
    holders.push(above);
  }
  for (const holder of holders) {
    for (const [key, found] of Object.entries(Object.getOwnPropertyDescriptors(holder))) {
      const isPrivate = key === "constructor" || (key.startsWith("_") && !isPlainObject(object));
      if (!members.has(key) && !isPrivate) members.set(key, found);
    }
  }
  return members;
}

/** Throws an `UnwatchableError` if some part cannot be wrapped. */
export function wrapScope(scope: NamedData, call: FunctionCaller): NamedData {
  const wrapped = new Map<object, object>();
  const refreshers: (() => void)[] = [];
  let left = MAX_WRAPPED;
  /** A function may have changed fields, which the wrappers hold as copies. */
  const refresh = () => refreshers.forEach((refreshField) => void refreshField());

  function wrapFunction(path: string, fn: (...args: unknown[]) => unknown, self: unknown) {
    return (...args: unknown[]) =>
      call(path, args, () => {
        const result = Reflect.apply(fn, self, args.map(originalOf));
        refresh();
        return types.isPromise(result) ? result.finally(refresh) : result;
      });
  }

  function wrapObject(path: string, object: object): object {
    const wrapper = describeLike(Object.create(Object.getPrototypeOf(object)), object);
    wrapped.set(object, wrapper);
    for (const [key, { get, enumerable }] of membersOf(object)) {
      const at = path + accessorText(key);
      // A module's exports are getters too, and stand for plain members.
      if (get && (!Object.hasOwn(object, key) || memberValue(object, key) === GETTER)) {
        const read = wrapFunction(at, get, object);
        Object.defineProperty(wrapper, key, { get: () => viewOf(read()), enumerable });
        continue;
      }
      const field = (): unknown => Reflect.get(object, key);
      let value = field();
      const define = () =>
        Object.defineProperty(wrapper, key, { value: wrap(at, value, object), enumerable, configurable: true });
      define();
      if (typeof value === "function") continue;
      refreshers.push(() => {
        if (Object.is(value, field()) || !isData(field())) return;
        value = field();
        define();
      });
    }
    return Object.preventExtensions(wrapper);
  }

  function wrap(path: string, value: unknown, self?: object): unknown {
    if (!isObject(value) || isWatched(value)) return value;
    if (isData(value)) return viewOf(value);
    const known = wrapped.get(value);
    if (known) return known;
    if (--left < 0) throw new UnwatchableError(`${path.split(/[.[]/)[0]} has too many functions and objects in it`);
    const isClass = typeof value === "function" && /^class\b/.test(Function.prototype.toString.call(value));
    const isOpaque = types.isMap(value) || types.isSet(value) || types.isPromise(value) || value instanceof Prompt;
    if (types.isProxy(value)) throw new UnwatchableError(`${path} is a proxy`);
    if (isClass || isOpaque) throw new UnwatchableError(`${path} is a ${isClass ? "class" : className(value)}`);
    let wrapper: object;
    if (typeof value === "function") {
      wrapper = describeLike(wrapFunction(path, value as never, self), value);
      registerWrapper(wrapper, value);
    } else if (Array.isArray(value)) wrapper = Object.freeze(value.map((item, at) => wrap(`${path}[${at}]`, item)));
    else wrapper = wrapObject(path, value);
    originals.set(wrapper, value);
    return wrapper;
  }

  return Object.fromEntries(Object.entries(scope).map(([name, value]) => [name, wrap(name, value)]));
}
