// The host's proxies for Python functions and instances. Each keeps its REPL alive.
import { inspect } from "node:util";
import { declareSignature, describe } from "../../values/describe.js";
import { clip } from "../../values/text.js";
import type { CallbackGuard } from "../callbacks.js";
import { define, type Wire } from "../channel/wire.js";
import { CopiedList, type PythonEncoder } from "./encoding.js";

/** What the proxies and the adapter need from their REPL. */
export interface PythonGuest {
  readonly encoder: PythonEncoder;
  readonly callbacks: CallbackGuard;
  /** Runs one of the operations in `guest/exports.py`, under a fresh time limit. */
  callGuest(operation: string, ...values: unknown[]): unknown;
  /** The same without blocking, for a caller that can wait while other agents compute. */
  askGuest(operation: string, ...values: unknown[]): Promise<unknown>;
  releaseImport(id: number): void;
}

type KeywordCall = (args: readonly unknown[], keywords: object | null) => unknown;

const keywordCalls = new WeakMap<object, KeywordCall>();

/** For a function that a Python agent wrote, the way to call it with real keyword arguments. */
export const keywordCallOf = (fn: object): KeywordCall | undefined => keywordCalls.get(fn);

export function createProxy(guest: PythonGuest, [kind, name, detail]: readonly Wire[]): object {
  if (kind === "function") return functionProxy(guest, String(name), String(detail));
  return instanceProxy(guest, String(name), detail);
}

function functionProxy(guest: PythonGuest, name: string, doc: string): object {
  const call: KeywordCall = (args, keywords) => guest.callGuest("call", fn, new CopiedList(args), keywords);
  // Not an arrow, so that a class can be called with `new` too.
  function fn(...args: unknown[]): unknown {
    return guest.callbacks.call(fn, () => call(args, null));
  }
  define(fn, "name", name, false);
  keywordCalls.set(fn, call);
  declareSignature(fn, async () => clip(String(await guest.askGuest("signature", fn)), 1000));
  return describe(fn, doc.trim().replaceAll("\n", "\n  ") || "A Python function.");
}

function instanceProxy(guest: PythonGuest, name: string, iterates: Wire | undefined): object {
  const ask = (operation: string, ...values: unknown[]) => guest.callGuest(operation, proxy, ...values);
  const prototype = {
    constructor: Object.defineProperty(() => {}, "name", { value: name }),
    [Symbol.toPrimitive]: () => ask("str"),
    [inspect.custom]: () => ask("repr"),
  };
  // Python answers "next" with a list that holds the next item, or with an empty list at the end.
  function* items() {
    const iterator = ask("iterator");
    for (;;) {
      const next = guest.callGuest("next", iterator) as unknown[];
      if (next.length === 0) return;
      yield next[0];
    }
  }
  async function* awaitedItems() {
    const iterator = ask("asyncIterator");
    for (;;) {
      const next = (await guest.callGuest("asyncNext", iterator)) as unknown[];
      if (next.length === 0) return;
      yield next[0];
    }
  }
  if (iterates === "sync") define(prototype, Symbol.iterator, items);
  if (iterates === "async") define(prototype, Symbol.asyncIterator, awaitedItems);

  const crosses = (key: PropertyKey): key is string => typeof key === "string" && key !== "then" && !(key in prototype);
  const read = (key: string) => (ask("get", key) as unknown[])[0];
  const write = (key: PropertyKey, value: unknown) => crosses(key) && ask("set", key, value) === null;
  const proxy: object = new Proxy(Object.create(prototype), {
    get: (target, key) => (crosses(key) ? read(key) : Reflect.get(target, key)),
    set: (_, key, value) => write(key, value),
    defineProperty: (_, key, { value }) => write(key, value),
    deleteProperty: (_, key) => !crosses(key) || ask("delete", key) === null,
    has: (target, key) => (crosses(key) ? ask("member", key) !== null : key in target),
    ownKeys: () => ask("names") as string[],
    getOwnPropertyDescriptor(_, key) {
      const member = crosses(key) ? ask("member", key) : null;
      if (member === null) return undefined;
      const access =
        member === "property" ? { get: () => read(key as string) } : { value: read(key as string), writable: true };
      return { ...access, enumerable: member !== "method", configurable: true };
    },
    setPrototypeOf: () => false,
    preventExtensions: () => false,
  });
  return proxy;
}
