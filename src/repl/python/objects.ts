// The requests that Python makes about host instances and functions, mapped onto the membrane's operations.
import { types } from "node:util";
import { usesLanguageV1 } from "../../core/repl.js";
import { functionText, isAgentMade } from "../../values/agent-code.js";
import { inspectShort, ownValue } from "../../values/inspect-short.js";
import { instanceText } from "../../values/instances.js";
import { className, isThenable } from "../../values/kinds.js";
import { cached } from "../../values/once.js";
import { opaqueKind } from "../membrane/access-policy.js";
import type { HostFunction } from "../membrane/language.js";
import { ObjectAccess } from "../membrane/operations.js";
import { ABSENT, lookUp } from "../membrane/reflection.js";
import { hiddenBy } from "../policy/hidden.js";
import { CopiedList, RawWire } from "./encoding.js";
import { withKeywords } from "./keywords.js";
import { keywordCallOf } from "./proxies.js";
import type { PythonRequestContext as Context, PythonRequests } from "./request-context.js";

const MAX_REPR_CHARS = 2000;
const classVerdicts = new WeakMap<object, boolean>();

function typeName(value: unknown): string {
  const name = opaqueKind(value) ?? className(value as object);
  return { Array: "list", Object: "dict", Map: "dict", Set: "set" }[name] ?? name;
}

function get(context: Context, object: object, key: string | number): unknown {
  const name = String(key);
  // A Python list has no `length`.
  if (Array.isArray(object) && name === "length") return ABSENT;
  // A function's name is its `__name__`, which is read as the runtime's own so that no policy hides it.
  const origin = typeof object === "function" && name === "name" ? "service" : undefined;
  const [value] = new ObjectAccess(context, object, origin).get(name);
  if (typeof value === "function") context.realm.encoder.functionNames.set(value, name);
  return value;
}

function repr(context: Context, object: object): string {
  const { realm, membrane, job } = context;
  if (typeof object === "function") return `<function ${realm.encoder.functionNames.get(object) ?? object.name}>`;
  if (opaqueKind(object) || types.isRegExp(object) || types.isDate(object)) return inspectShort(object);
  if (job && !usesLanguageV1(job.task.caller.chance) && !realm.encoder.isRuntimeObject(object)) {
    return context.runUserCode(() => instanceText(object, hiddenBy(membrane.policy.properties)));
  }
  const hides = (key: string) => membrane.policy.hides(object, key);
  const keys = Object.keys(object).filter((key) => !key.startsWith("_"));
  const fields = Object.fromEntries(keys.map((key) => [key, ownValue(object, key)]));
  return `${className(object)} ${inspectShort(fields, MAX_REPR_CHARS, hides)}`;
}

/** Python has no `new`, so calling a class constructs it. */
function isClass(fn: HostFunction): boolean {
  // Built-in classes such as URL have a prototype that cannot be replaced, as `class` gives.
  return cached(classVerdicts, fn, () =>
    isAgentMade(fn)
      ? /^class\b/.test(functionText(fn))
      : Object.getOwnPropertyDescriptor(fn, "prototype")?.writable === false &&
        !/^(BigInt|Symbol|Number|String|Boolean)$/.test(fn.name),
  );
}

function call(context: Context, fn: HostFunction, self: unknown, keywords: object | null, ...given: unknown[]) {
  const name = context.realm.encoder.functionNames.get(fn) ?? (fn.name || "function");
  const callInPython = keywordCallOf(fn);
  const args = keywords && !callInPython ? withKeywords(fn, name, given, keywords) : given;
  const access = new ObjectAccess(context, fn);
  let result: unknown;
  if (callInPython) result = access.runCall(self, args, () => callInPython(args, keywords ?? {}));
  else result = isClass(fn) ? access.construct(args) : access.apply(self ?? undefined, args);
  if (!types.isPromise(result)) return result;
  context.job?.watch(result);
  // The name is for the error that Python raises if the agent forgets to await the result.
  return new RawWire(["promise", context.membrane.exports.idOf(result), name]);
}

function startLoop(context: Context, object: object, symbol: symbol): unknown {
  const start = opaqueKind(object) ? undefined : Reflect.get(object, symbol);
  if (typeof start === "function") {
    const iterator = context.runUserCode(() => start.call(object));
    context.realm.iterators.onLoopStart(context.task, iterator, object);
    return iterator;
  }
  const hint = Symbol.asyncIterator in Object(object) ? "; use `async for`" : isThenable(object) ? "; await it" : "";
  throw new TypeError(`'${typeName(object)}' object cannot be looped over like this${hint}`);
}

function itemOf({ realm }: Context, iterator: object, { done, value }: IteratorResult<unknown>): unknown {
  if (done) realm.iterators.onFinished(iterator);
  return done ? ABSENT : value;
}

export const OBJECT_REQUESTS: PythonRequests = {
  get,
  call,
  repr,
  set: (context, object: object, key: string | number, value: unknown) =>
    new ObjectAccess(context, object).set(String(key), value, true),
  delete(context, object: object, key: string | number) {
    if (!Object.hasOwn(object, key)) return false;
    new ObjectAccess(context, object).delete(String(key), true);
    return true;
  },
  typeName: (_, value: unknown) => typeName(value),
  members: (context, object: object) => new CopiedList(new ObjectAccess(context, object).memberNames()),
  isInstance: (context, type: object, value: unknown) => new ObjectAccess(context, type).hasInstance(value),
  contains(context, object: object, sought: string) {
    const has = get(context, object, "has");
    if (typeof has === "function") return Boolean(context.runUserCode(() => has.call(object, sought)));
    if (!(Symbol.iterator in Object(object))) return new ObjectAccess(context, object).memberNames().includes(sought);
    return context.runUserCode(() => Array.from(object as Iterable<unknown>).includes(sought));
  },
  length(context, object: object) {
    const size = ["length", "size"].map((name) => get(context, object, name)).find(Number.isSafeInteger);
    if (size === undefined) throw new TypeError(`object of type '${typeName(object)}' has no len()`);
    return size;
  },
  iterator: (context, object: object) => startLoop(context, object, Symbol.iterator),
  asyncIterator: (context, object: object) => startLoop(context, object, Symbol.asyncIterator),
  next(context, iterator: Iterator<unknown>) {
    if (typeof iterator.next !== "function") throw new TypeError(`'${typeName(iterator)}' object is not an iterator`);
    const step = context.runUserCode(() => iterator.next());
    return itemOf(context, iterator, step);
  },
  asyncNext: (context, iterator: AsyncIterator<unknown>) =>
    context.runUserCode(async () => itemOf(context, iterator, await iterator.next())),
  str(context, object: object) {
    const hasToString = !opaqueKind(object) && typeof object !== "function" && lookUp(object, "toString");
    const usable = hasToString && !context.membrane.policy.hides(object, "toString");
    return usable ? context.runUserCode(() => String(object)) : repr(context, object);
  },
};
