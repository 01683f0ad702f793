// Evaluates scripts that the host supplies on first use, so that a REPL which needs none pays for none.
import { define } from "../../channel/wire.js";

const global = globalThis;

/** The value that each lazy global got when it was fetched, which tells it from one that agent code has assigned. */
export const fetchedGlobals = new Map<string, unknown>();
const lazyGetters = new WeakSet<object>();

export const isLazyGetter = (get: object): boolean => lazyGetters.has(get);

/** Defines a property that is fetched when it is first read. If that fails, the next read tries again. */
export function defineLazily(holder: object, name: string, fetch: () => unknown): void {
  const set = (value: unknown) => void define(holder, name, value);
  const get = () => {
    const value = fetch();
    set(value);
    if (holder === global) fetchedGlobals.set(name, value);
    return value;
  };
  lazyGetters.add(get);
  Reflect.defineProperty(holder, name, { get, set, configurable: true });
}

const evaluateGlobally = Reflect.get(globalThis, "eval") as (code: string) => (variables: object) => () => unknown;

/** The standard globals. Agent code may declare its own `Map` or `URL`, which a script must not see in their place. */
const standard: Record<string, unknown> = Object.create(null);
const lazyStandard: Record<string, unknown> = Object.create(null);

/** For a global that is cheap to fetch, since every script that mentions it does. */
export function defineLazyGlobal(name: string, fetch: () => unknown): void {
  defineLazily(lazyStandard, name, fetch);
  defineLazily(globalThis, name, () => lazyStandard[name]);
}

/** All of the standard globals, whatever agent code has declared. The lazy ones are inherited. */
export const standardGlobals = (): object => Object.setPrototypeOf({ ...standard }, lazyStandard);

/** Called once, when the runtime has installed its globals. */
export function rememberGlobals(): void {
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    // Strict code may not declare `eval`.
    if (name !== "eval" && Reflect.getOwnPropertyDescriptor(globalThis, name)?.writable) {
      standard[name] = Reflect.get(globalThis, name);
    }
  }
}

/**
 * Runs `body` as the body of a function, and returns its result. The properties of `given` are variables in it. It is
 * not compiled as a cell, so it takes no steps, and it is sloppy code unless it starts with "use strict".
 */
export function evaluateScript(body: string, given: Record<string, unknown> = {}): unknown {
  const variables = { ...standard, ...given };
  // Fetched now, since `with`, which could do that on use, makes QuickJS's compiler fail on some code.
  for (const name of Object.getOwnPropertyNames(lazyStandard)) {
    if (!(name in given) && body.includes(name)) variables[name] = lazyStandard[name];
  }
  return evaluateGlobally(`(({ ${Object.keys(variables).join()} }) => function () { ${body}\n})`)(variables)();
}
