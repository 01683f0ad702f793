import { types } from "node:util";
import { functionText, isAgentMade } from "../../values/agent-code.js";
import { handleKind } from "../../values/handles.js";
import { inspectShort, ownValue } from "../../values/inspect-short.js";
import { className, isObject, isThenable } from "../../values/kinds.js";
import { ABSENT, assign, lookUp } from "../membrane/reach.js";
import { readOnly } from "./collections.js";
import { withKeywords } from "./keywords.js";
import type { Operations, Scene } from "./scene.js";
import { keywordCallOf } from "./stand-ins.js";
import { Copied, NOTHING, Written } from "./to-python.js";

type Callable = (...args: unknown[]) => unknown;

const SHOWN_CHARS = 2000;
const constructs = new WeakMap<object, boolean>();

/** A model or a hook can only be passed on. */
const isOpaque = (value: unknown) => !isObject(value) || handleKind(value) !== undefined;

function kindName(value: unknown): string {
  if (!isObject(value)) return typeof value;
  const name = handleKind(value) ?? className(value);
  return { Array: "list", Object: "dict", Map: "dict", Set: "set" }[name] ?? name;
}

function get(scene: Scene, object: object, key: string | number): unknown {
  const name = String(key);
  // An array's `length` would be one more way in which it is not a list.
  const found = isOpaque(object) || (Array.isArray(object) && name === "length") ? undefined : lookUp(object, name);
  if (!found) return NOTHING;
  if (typeof object !== "function" || name !== "name") scene.checkProperty(object, name);
  const value = "value" in found ? found.value : scene.hostCode(() => found.get?.call(object));
  if (typeof value === "function") scene.refs.names.set(value, name);
  return value === ABSENT ? NOTHING : value;
}

function members(scene: Scene, object: object): string[] {
  const names = new Set<string>();
  for (let holder = isOpaque(object) ? null : object; holder; holder = Object.getPrototypeOf(holder)) {
    for (const name of Object.getOwnPropertyNames(holder)) names.add(name);
  }
  return [...names].filter((name) => lookUp(object, name) && !scene.refs.hides(object, name));
}

function show(scene: Scene, object: object): string {
  if (typeof object === "function") return `<function ${scene.refs.names.get(object) ?? object.name}>`;
  if (isOpaque(object) || types.isRegExp(object) || types.isDate(object)) return inspectShort(object);
  const hides = (key: string) => scene.refs.hides(object, key);
  const keys = Object.keys(object).filter((key) => !key.startsWith("_"));
  const fields = Object.fromEntries(keys.map((key) => [key, ownValue(object, key)]));
  return `${className(object)} ${inspectShort(fields, SHOWN_CHARS, hides)}`;
}

function isClass(fn: Callable): boolean {
  // Built-in classes such as URL have a prototype that cannot be replaced, as `class` gives.
  const verdict =
    constructs.get(fn) ??
    (isAgentMade(fn)
      ? /^class\b/.test(functionText(fn))
      : Object.getOwnPropertyDescriptor(fn, "prototype")?.writable === false &&
        !/^(BigInt|Symbol|Number|String|Boolean)$/.test(fn.name));
  constructs.set(fn, verdict);
  return verdict;
}

function call(scene: Scene, fn: Callable, self: unknown, keywords: object | null, ...given: unknown[]): unknown {
  const name = scene.refs.names.get(fn) ?? (fn.name || "function");
  const inPython = keywordCallOf(fn);
  const args = keywords && !inPython ? withKeywords(fn, name, given, keywords) : given;
  const result = scene.hostCode(() => {
    if (inPython) return inPython(args, keywords ?? {});
    return isClass(fn) ? Reflect.construct(fn, args) : Reflect.apply(fn, self ?? undefined, args);
  });
  scene.iterators.called(scene.task, fn, self, args, result);
  if (!types.isPromise(result)) return result;
  scene.watch(result);
  return new Written(["promise", scene.refs.idOf(result), name]);
}

function iteratorOf(scene: Scene, object: object, symbol: symbol): unknown {
  const start = isOpaque(object) ? undefined : Reflect.get(object, symbol);
  if (typeof start === "function") {
    const iterator = scene.hostCode(() => start.call(object));
    scene.iterators.looping(scene.task, iterator, object);
    return iterator;
  }
  const how = Symbol.asyncIterator in Object(object) ? "; use `async for`" : isThenable(object) ? "; await it" : "";
  throw new TypeError(`'${kindName(object)}' object cannot be looped over like this${how}`);
}

function itemOf(scene: Scene, iterator: object, { done, value }: IteratorResult<unknown>): unknown {
  if (done) scene.iterators.finished(iterator);
  return done ? NOTHING : value;
}

function changing(scene: Scene, object: object, key: string | number, change: (name: string) => boolean): true {
  scene.checkProperty(object, String(key));
  if (isOpaque(object) || !scene.hostCode(() => change(String(key)))) throw readOnly(String(key));
  return true;
}

/** What Python asks about the host's instances and functions. */
export const OBJECTS: Operations = {
  get,
  call,
  set: (scene, object: object, key: string | number, value: unknown) =>
    changing(scene, object, key, (name) => assign(object, name, value)),
  delete: (scene, object: object, key: string | number) =>
    Object.hasOwn(object, key) && changing(scene, object, key, (name) => Reflect.deleteProperty(object, name)),
  kind: (_, value: unknown) => kindName(value),
  members: (scene, object: object) => new Copied(members(scene, object)),
  contains(scene, object: object, sought: unknown) {
    const has = get(scene, object, "has");
    if (typeof has === "function") return Boolean(scene.hostCode(() => has.call(object, sought)));
    if (!(Symbol.iterator in Object(object))) return members(scene, object).includes(sought as string);
    return scene.hostCode(() => Array.from(object as Iterable<unknown>).includes(sought));
  },
  length(scene, object: object) {
    const size = ["length", "size"].map((name) => get(scene, object, name)).find(Number.isSafeInteger);
    if (size === undefined) throw new TypeError(`object of type '${kindName(object)}' has no len()`);
    return size;
  },
  iterator: (scene, object: object) => iteratorOf(scene, object, Symbol.iterator),
  asyncIterator: (scene, object: object) => iteratorOf(scene, object, Symbol.asyncIterator),
  next(scene, iterator: Iterator<unknown>) {
    if (typeof iterator.next !== "function") throw new TypeError(`'${kindName(iterator)}' object is not an iterator`);
    const step = scene.hostCode(() => iterator.next());
    return itemOf(scene, iterator, step);
  },
  nextAwaited: (scene, iterator: AsyncIterator<unknown>) =>
    scene.hostCode(async () => itemOf(scene, iterator, await iterator.next())),
  isInstance: (scene, type: Callable, value: unknown) => scene.hostCode(() => value instanceof type),
  show,
  text(scene, object: object) {
    const own = isOpaque(object) || typeof object === "function" ? undefined : lookUp(object, "toString");
    return own && !scene.refs.hides(object, "toString") ? scene.hostCode(() => String(object)) : show(scene, object);
  },
};
