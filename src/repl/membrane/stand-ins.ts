import { inspect } from "node:util";
import { type CellSource, markAgentMade, registerBuiltIn, registerFunctionProxy } from "../../values/agent-code.js";
import { ReplError } from "../../values/errors.js";
import { className } from "../../values/kinds.js";
import { callSiteOf } from "../call-site.js";
import type { CallbackGuard } from "../callbacks.js";
import { define, encodeKey, encodeLeaf, type Wire } from "../wire.js";

/** What a stand-in needs of its REPL. */
export interface Lender {
  readonly callbacks: CallbackGuard;
  /** Has the guest do something with one of its own objects, under a fresh time limit. */
  call(operation: string, values: unknown[]): unknown;
  /** Whether the guest has, or made, this host object. */
  knows(value: unknown): boolean;
  owns(source: CellSource): boolean;
  /** The host no longer holds it. */
  released(id: number): void;
}

interface Deferred {
  resolve(value: unknown): void;
  reject(reason: unknown): void;
}

const builtIns = new Map<unknown, object>();
const builtInWires = new WeakMap<object, Wire>();

/** The agent's `Number` or `Object` on the host: it acts as the real one, which must stay out of reach. */
export function builtInStandIn(real: unknown): unknown {
  if (typeof real !== "function" || builtIns.has(real)) return builtIns.get(real);
  const standIn = function (...args: unknown[]) {
    return new.target ? Reflect.construct(real, args) : real(...args);
  }.bind(undefined);
  define(standIn, "name", real.name, false);
  define(standIn, Symbol.hasInstance, (value: unknown) => value instanceof real, false);
  registerBuiltIn(Object.freeze(standIn), real);
  builtInWires.set(standIn, encodeLeaf(real) as Wire);
  builtIns.set(real, standIn);
  return standIn;
}

/** Host objects that stand for the agent's functions, instances, symbols and promises. They keep the REPL alive. */
export class StandIns {
  /** Whether the host was ever given one. */
  any = false;
  /** Told of each promise, with the means to reject it if the code that would settle it is stopped. */
  onPromise: (abandon: (reason: Error) => void) => void = () => {};
  readonly #byId = new Map<number, WeakRef<object>>();
  readonly #ids = new WeakMap<object, number>();
  readonly #symbols = new Map<number | symbol, number | symbol>();
  readonly #promises = new Map<number, Deferred>();
  #registry: FinalizationRegistry<number> | undefined;
  #highestId = 0;
  #highestInSnapshot = 0;

  constructor(private readonly lender: Lender) {}

  wireOf(value: object | symbol): Wire | undefined {
    const id = typeof value === "symbol" ? this.#symbols.get(value) : this.#ids.get(value);
    return id === undefined ? builtInWires.get(value as object) : ["own", id as number];
  }

  standFor(id: number, [kind, name, length]: readonly Wire[]): unknown {
    this.#highestId = Math.max(this.#highestId, id);
    if (kind === "symbol") {
      const symbol = this.#symbols.get(id) ?? Symbol(String(name));
      this.#symbols.set(id, symbol).set(symbol, id);
      return symbol;
    }
    const existing = this.#byId.get(id)?.deref();
    if (existing) return existing;
    const standIn = this.#proxy(kind === "function" ? blankFunction(String(name), Number(length)) : {});
    this.any = true;
    this.#byId.set(id, new WeakRef(standIn));
    this.#ids.set(standIn, id);
    this.#registry ??= new FinalizationRegistry((gone) => this.#collected(gone));
    this.#registry.register(standIn, id);
    markAgentMade(standIn);
    return standIn;
  }

  promiseFor(id: number): Promise<unknown> {
    this.any = true;
    const promise = new Promise((resolve, reject) => this.#promises.set(id, { resolve, reject }));
    // Agent code must not be able to end the process with a rejection that the host never looks at.
    promise.catch(() => {});
    this.onPromise((reason) => this.settle(id, false, reason));
    return promise;
  }

  settle(id: number, fulfilled: boolean, value: unknown): void {
    this.#promises.get(id)?.[fulfilled ? "resolve" : "reject"](value);
    this.#promises.delete(id);
  }

  snapshotTaken(): void {
    this.#highestInSnapshot = this.#highestId;
  }

  rolledBack(reason: Error): void {
    for (const id of this.#promises.keys()) this.settle(id, false, reason);
    for (const [id, weak] of this.#byId) {
      if (id <= this.#highestInSnapshot) continue;
      this.#ids.delete(weak.deref() as object);
      this.#byId.delete(id);
    }
    for (const [id, symbol] of this.#symbols) {
      if (typeof id === "number" && id > this.#highestInSnapshot)
        for (const key of [id, symbol]) this.#symbols.delete(key);
    }
    this.#highestId = this.#highestInSnapshot;
  }

  #collected(id: number): void {
    if (this.#byId.get(id)?.deref()) return;
    this.#byId.delete(id);
    this.lender.released(id);
  }

  #proxy(target: object): object {
    const ask = (operation: string, ...values: unknown[]) => {
      if (this.#ids.has(proxy)) return this.lender.call(operation, [proxy, ...values]);
      throw new ReplError("The agent made this in a turn that was undone, so it no longer exists.");
    };
    const callable = typeof target === "function";
    const crosses = (key: PropertyKey) => encodeKey(key) !== undefined;
    const staysHere = (key: PropertyKey) => !crosses(key) || (callable && (key === "then" || key in target));
    const { callbacks } = this.lender;
    // The host often calls with a `this` that it never meant to hand over, such as a timer.
    const apply = (_: object, self: unknown, args: unknown[]): unknown =>
      callbacks.call(apply, () => ask("apply", this.lender.knows(self) ? self : undefined, ...args));
    const get = (_: object, key: PropertyKey): unknown => {
      try {
        const value = staysHere(key) ? undefined : ask("get", key);
        return value === undefined ? Reflect.get(target, key) : value;
      } catch (thrown) {
        // Node reads properties of a listener too, and a getter may throw.
        return callbacks.failed(thrown, callSiteOf(get));
      }
    };
    const proxy: object = new Proxy(target, {
      apply,
      construct: (_, args) => ask("construct", ...args) as object,
      get,
      set: (_, key, value) => crosses(key) && ask("set", key, value) === true,
      has: (_, key) => crosses(key) && ask("has", key) === true,
      deleteProperty: (_, key) => !crosses(key) || ask("delete", key) === true,
      ownKeys: () => ask("keys") as string[],
      getOwnPropertyDescriptor(_, key) {
        if (staysHere(key)) return callable ? Reflect.getOwnPropertyDescriptor(target, key) : undefined;
        const [enumerable, method] = (ask("describe", key) ?? []) as [boolean?, object?];
        if (enumerable === undefined) return undefined;
        const access = method ? { value: method, writable: true } : { get: () => ask("get", key) };
        return { ...access, enumerable, configurable: true };
      },
      getPrototypeOf: () => (callable ? Function.prototype : ((ask("prototype") as object) ?? Object.prototype)),
      defineProperty: (_, key, { value }) => crosses(key) && ask("set", key, value) === true,
      setPrototypeOf: () => false,
      preventExtensions: () => false,
    });
    if (callable) registerFunctionProxy(proxy, () => String(ask("source")), this.lender.owns);
    else define(target, inspect.custom, showInstance, false);
    return proxy;
  }
}

/** Node's formatter looks past a proxy at its target, which here is empty. */
function showInstance(this: object, _depth: number, options: object): string {
  return `${className(this)} ${inspect({ ...this }, { ...options, depth: 1 })}`;
}

function blankFunction(name: string, length: number): object {
  const fn = blankFunction.bind(undefined);
  define(fn, "name", name, false);
  define(fn, "length", length, false);
  return fn;
}
