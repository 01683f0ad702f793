import { inspect } from "node:util";
import { markAgentMade } from "../../values/agent-code.js";
import { declareSignature, describe } from "../../values/describe.js";
import { clip } from "../../values/text.js";
import type { CallbackGuard } from "../callbacks.js";
import { define, type Wire } from "../wire.js";
import { Copied } from "./to-python.js";

/** What a stand-in needs of its REPL. */
export interface Lender {
  readonly callbacks: CallbackGuard;
  /** Has Python do something with one of its own objects, under a fresh time limit. */
  use(operation: string, ...values: unknown[]): unknown;
  /** The host no longer holds it. */
  released(id: number): void;
}

type KeywordCall = (args: readonly unknown[], keywords: object | null) => unknown;

const keywordCalls = new WeakMap<object, KeywordCall>();

/** For a function that a Python agent wrote, the way to call it as Python does. */
export const keywordCallOf = (fn: object): KeywordCall | undefined => keywordCalls.get(fn);

/** Host objects that stand for the agent's functions, instances and errors. All but errors keep the REPL alive. */
export class StandIns {
  /** Whether the host was ever given one that needs the REPL. */
  any = false;
  readonly #byId = new Map<number, WeakRef<object>>();
  readonly #ids = new WeakMap<object, number>();
  readonly #self = new WeakRef(this);
  /** One for all, since V8 cleans one registry at a time. It holds no REPL, or no cycle through one could be freed. */
  static readonly #registry = new FinalizationRegistry<[WeakRef<StandIns>, number]>(([owner, id]) => {
    const standIns = owner.deref();
    if (standIns && !standIns.#byId.get(id)?.deref() && standIns.#byId.delete(id)) standIns.lender.released(id);
  });

  constructor(private readonly lender: Lender) {}

  idOf(value: object): number | undefined {
    return this.#ids.get(value);
  }

  errorFor(id: number, make: () => Error): object {
    return this.#byId.get(id)?.deref() ?? this.#keep(id, make());
  }

  standFor(kind: string, id: number, [name, detail]: readonly Wire[]): object {
    const existing = this.#byId.get(id)?.deref();
    if (existing) return existing;
    const made =
      kind === "function" ? this.#function(String(name), String(detail)) : this.#instance(String(name), detail);
    this.any = true;
    markAgentMade(made);
    return this.#keep(id, made);
  }

  #keep(id: number, standIn: object): object {
    this.#byId.set(id, new WeakRef(standIn));
    this.#ids.set(standIn, id);
    StandIns.#registry.register(standIn, [this.#self, id]);
    return standIn;
  }

  #function(name: string, doc: string): object {
    const call: KeywordCall = (args, keywords) => this.lender.use("call", fn, new Copied(args), keywords);
    const { callbacks } = this.lender;
    // Not an arrow, so that a class can be called with `new` too.
    function fn(...args: unknown[]): unknown {
      return callbacks.call(fn, () => call(args, null));
    }
    define(fn, "name", name, false);
    keywordCalls.set(fn, call);
    declareSignature(fn, async () => clip(String(this.lender.use("signature", fn)), 1000));
    return describe(fn, doc.trim().replaceAll("\n", "\n  ") || "A Python function.");
  }

  #instance(name: string, iterates: Wire | undefined): object {
    const { lender } = this;
    const use = (operation: string, ...values: unknown[]) => lender.use(operation, proxy, ...values);
    const prototype = {
      constructor: Object.defineProperty(() => {}, "name", { value: name }),
      [Symbol.toPrimitive]: () => use("str"),
      [inspect.custom]: () => use("repr"),
    };
    // A step is a list of the next item, or an empty one at the end.
    function* items() {
      const iterator = use("iterator");
      for (;;) {
        const step = lender.use("step", iterator) as unknown[];
        if (step.length === 0) return;
        yield step[0];
      }
    }
    async function* awaitedItems() {
      const iterator = use("asyncIterator");
      for (;;) {
        const step = (await lender.use("asyncStep", iterator)) as unknown[];
        if (step.length === 0) return;
        yield step[0];
      }
    }
    if (iterates === "sync") define(prototype, Symbol.iterator, items);
    if (iterates === "async") define(prototype, Symbol.asyncIterator, awaitedItems);

    const crosses = (key: PropertyKey): key is string =>
      typeof key === "string" && key !== "then" && !(key in prototype);
    const read = (key: string) => (use("get", key) as unknown[])[0];
    const write = (key: PropertyKey, value: unknown) => crosses(key) && use("set", key, value) === null;
    const proxy: object = new Proxy(Object.create(prototype), {
      get: (target, key) => (crosses(key) ? read(key) : Reflect.get(target, key)),
      set: (_, key, value) => write(key, value),
      defineProperty: (_, key, { value }) => write(key, value),
      deleteProperty: (_, key) => !crosses(key) || use("delete", key) === null,
      has: (target, key) => (crosses(key) ? use("member", key) !== null : key in target),
      ownKeys: () => use("names") as string[],
      getOwnPropertyDescriptor(_, key) {
        const member = crosses(key) ? use("member", key) : null;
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
}
