// Top-level constants, which are read-only properties of the REPL's variables. This file also runs inside the sandbox.
import { define } from "../channel/wire.js";

const { defineProperty, getOwnPropertyDescriptor, set } = Reflect;

/** How QuickJS and V8 word an assignment to such a property. */
const READ_ONLY = /^'(.+)' is read-only$|^Cannot assign to read only property '(.+)' of object /;

export const constantMessage = (name: string): string =>
  `Assignment to constant variable. Declare ${name} with let; a later reply may declare it again.`;

export function constantsIn(variables: object) {
  /** The variables that some cell assigns. A property of a frozen object may have a constant's name too. */
  const assigned = new Set<string>();
  const isConstant = (name: string) => {
    const found = getOwnPropertyDescriptor(variables, name);
    return found?.writable === false && found.configurable;
  };
  function declare(_: object, name: string, value: unknown): boolean {
    // A global such as `NaN` cannot be redefined, and assigning it throws the engine's own error.
    if (!defineProperty(variables, name, { value, writable: false, enumerable: true, configurable: true })) {
      (variables as Record<string, unknown>)[name] = value;
    }
    return true;
  }
  function unlock(name: string): void {
    if (isConstant(name)) defineProperty(variables, name, { writable: true });
  }
  const unlocking = new Proxy(variables, {
    set(_, name: string, value) {
      unlock(name);
      return set(variables, name, value);
    },
  });
  return {
    constants: new Proxy({}, { set: declare }),
    unlock(names: readonly string[]): void {
      for (const name of names) unlock(name);
    },
    assignable: (object: unknown): unknown => (object === variables ? unlocking : object),
    assigns(names: readonly string[]): void {
      for (const name of names) assigned.add(name);
    },
    explainConstant(thrown: unknown): void {
      const message = thrown instanceof TypeError && getOwnPropertyDescriptor(thrown, "message")?.value;
      const found = typeof message === "string" && message.length < 300 ? READ_ONLY.exec(message) : null;
      const name = found?.[1] ?? found?.[2];
      if (name === undefined || !assigned.has(name) || !isConstant(name)) return;
      define(thrown as object, "message", constantMessage(name), false);
    },
  };
}
