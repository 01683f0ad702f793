// Evaluates scripts that the host supplies on first use, so that a REPL which needs none pays for none.
import { define } from "../../channel/wire.js";

/** Defines a property that is fetched when it is first read. If that fails, the next read tries again. */
export function defineLazily(holder: object, name: string, fetch: () => unknown): void {
  const set = (value: unknown) => void define(holder, name, value);
  const get = () => {
    const value = fetch();
    set(value);
    return value;
  };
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
