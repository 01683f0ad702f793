// The native REPL shares `Function.prototype` with the host, and must not change it. So a function of the agent's gets
// a `toString` of its own when it is about to be turned into text, or to reach the host.
import { types } from "node:util";
import { functionText, originOf, writtenSource } from "../../values/agent-code.js";
import { isContainer, membersOf } from "../../values/plain-data.js";
import { define } from "../channel/wire.js";

export const ENGINE_TO_STRING = Function.prototype.toString;

const { toString: writtenToString } = {
  toString(this: object) {
    return writtenSource(this);
  },
};

const checked = new WeakSet<object>();

export function withWrittenSource<T>(value: T): T {
  if (typeof value !== "function" || checked.has(value)) return value;
  checked.add(value);
  if (!types.isProxy(value) && originOf(value, functionText(value)) && value.toString === ENGINE_TO_STRING) {
    define(value, "toString", writtenToString, false);
  }
  return value;
}

const MAX_MEMBERS = 1000;

/** Applies `withWrittenSource` to a result, and to the first members of the plain data in it. */
export function showSourcesIn(result: unknown): void {
  const found = new Set([result]);
  for (const value of found) {
    withWrittenSource(value);
    if (found.size >= MAX_MEMBERS || !isContainer(value)) continue;
    for (const [, member] of membersOf(value, MAX_MEMBERS - found.size)) found.add(member);
  }
}
