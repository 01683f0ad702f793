import { define } from "../../channel/wire.js";

export const builtIns = new WeakSet<object>();

/** Installs functions of the runtime's as a standard method is: not enumerable, and with no source to show. */
export function defineBuiltIns(holder: object, methods: object): void {
  for (const [name, method] of Object.entries(methods)) {
    builtIns.add(method);
    define(holder, name, method, false);
  }
}
